"""From a revision to an orchestrator. All of it may block, since it runs the user's imports."""

from collections.abc import Callable, Mapping
from pathlib import Path

from agentsandbox.checks import Analysis, Report, report_despite
from agentsandbox.checks.secrets import has_token, typed_in
from agentsandbox.definition import Definition
from agentsandbox.definition.loading import define
from agentsandbox.definition.provenance import Grants, Provenance
from agentsandbox.definition.reading import parse
from agentsandbox.definition.shape import holds_names
from agentsandbox.errors import PipelineError, Problem, did_you_mean
from agentsandbox.modules.code import code
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runs import Runs
from agentsandbox.runtime import served
from agentsandbox.runtime.keys import MissingKey
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.references import as_typed
from agentsandbox.server.catalog.policy import Policy
from agentsandbox.server.catalog.shelf import Head, Revision


class Compiler:
    def __init__(self, runs: Runs, folder: Path, policy: Policy) -> None:
        self._runs, self._folder, self._imports = runs, folder, policy.entries()
        self._allowed = policy.grants(runs.store)
        self.heads: Mapping[str, Head] = {}
        """As they were last read. They are replaced, never changed."""
        self.inherited: Mapping[Path, Grants] = {}
        """What each of the folder's files reaches."""

    def find(self, name: str) -> Definition:
        """For a node that nests a pipeline by name."""
        if (head := self.heads.get(name)) and not head.deleted:
            try:
                return self.definition(head.revision())
            except MissingKey as error:
                # As a store's error it would stop the server's start, and every schedule.
                raise PipelineError(Problem(str(error))) from None
        names = [each.name for each in self.heads.values() if not each.deleted]
        remedy = did_you_mean(name, names, "Save that one first.")
        raise PipelineError(Problem(f'no stored pipeline is named "{name}".', remedy))

    def label(self, revision: Revision) -> str:
        """What errors call its text."""
        if revision.file:
            return str(as_typed(self._folder / revision.file))
        return f"{revision.name}.yaml"

    def definition(self, revision: Revision, drafts: Mapping[str, Revision] = {}) -> Definition:
        """`drafts` go before the stored definitions of their names."""
        document = parse(revision.text, self.label(revision), holds_names)
        file = self._folder / revision.file if revision.file else None
        if not file and isinstance(document.value, dict) and revision.name:
            document.value.setdefault("name", revision.name)
        grants = None if revision.origin == "folder" else self._grants()
        find = self._finder(drafts) if drafts else self.find
        provenance = Provenance(str(self._folder), revision.revision, self._imports, grants, find)
        definition = define(document, file, self._folder, provenance)
        if revision.name and definition.spec.name != revision.name:
            cause = f'its name is "{definition.spec.name}", but it is saved as "{revision.name}".'
            remedy = "Make them the same. To rename a pipeline, save a new one and delete this."
            raise PipelineError(definition.problem(("name",), cause, remedy))
        return definition

    def orchestrator(self, revision: Revision) -> Orchestrator:
        orchestrator = Orchestrator(self.definition(revision), self._runs.store, self._runs.broker)
        orchestrator.runs, library = self._runs, orchestrator.library
        # A run that has begun must find the very library that is kept for it.
        key = served.identity(library.sources)
        orchestrator.library = served.libraries.setdefault(key, library)
        return orchestrator

    def examine(
        self, revision: Revision, drafts: Mapping[str, Revision] = {}
    ) -> tuple[Report, Library | None]:
        """A variable that is not set is no error yet, since it is asked for before each run."""
        try:
            definition = self.definition(revision, {**drafts, revision.name: revision})
        except PipelineError as error:
            return Report(error.problems), None
        try:
            analysis = Analysis(library := Library.compile(definition))
        except PipelineError as error:
            return report_despite(error, definition, variables=False), None
        errors, (lacking, warnings) = analysis.report(False).errors, analysis.report()
        return Report(errors, [*(it for it in lacking if it not in errors), *warnings]), library

    def _finder(self, drafts: Mapping[str, Revision]) -> Callable[[str], Definition]:
        return lambda it: self.definition(drafts[it], drafts) if it in drafts else self.find(it)

    def _grants(self) -> Grants:
        grants = self._allowed | Grants.of(fixed=code.files)
        for each in self.inherited.values():
            grants |= each
        return grants


def may_hold_secret(text: str, library: Library) -> bool:
    """The text is searched as well, for its comments."""
    return has_token(text) or any(next(typed_in(plan), None) for plan in library.all_plans)
