"""The checks of one pipeline: on loading, for `check`, and at the start of each run."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from agentsandbox.checks import secrets
from agentsandbox.checks.collisions import collisions
from agentsandbox.checks.demands import Fault, Initial, judge
from agentsandbox.checks.explaining import Explainer
from agentsandbox.checks.races import misleading
from agentsandbox.checks.shapes import ANY, NONE, Shapes, either, of_class, of_value
from agentsandbox.checks.survey import Survey
from agentsandbox.checks.walk import Walk
from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.graph import Node
from agentsandbox.errors import InputError, PipelineError, Problem
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.program import Program

_Finding = tuple[Problem, bool]
_ABSENT = NotImplemented
_MAX_REMEMBERED = 256


class Report(NamedTuple):
    """Each in the order of the file."""

    errors: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()


class Analysis:
    """Follows the data through a library's pipelines, once. It runs none of their code."""

    def __init__(self, library: Library) -> None:
        with collector_paused():
            walk = Walk(library)
            self._survey = survey = walk.pipeline()
            self._found = self._explained(survey.faults, Explainer(survey))
            self._found += [*collisions(survey), *_of_tools(walk)]
            for program in (library.main, *library.nested.values()):
                doubts = [*secrets.typed_in(program.plan), *misleading(program.plan)]
                self._found += [(problem, False) for problem in doubts]
        self.errors, self.warnings = _report(self._found)
        """Those that hold whatever the input and the environment."""
        names = (str(source.path[0]) for demand in survey.pending for source in demand.sources)
        self._needed = tuple(name for name in dict.fromkeys(names) if survey.is_open(name))
        self._context = {
            name: of_value(survey.spec.context[name])
            for name in self._needed
            if name in survey.spec.context
        }
        self._passed: set[tuple[type, ...]] = set()
        self._demanding = list(secrets.demanding_nodes(library))
        self._uses_machine = bool(survey.variables or self._demanding)
        self.depends_on_start = bool(self._needed) or self._uses_machine
        """Whether `check_run` can find anything."""

    def may_read(self) -> set[str]:
        """The keys that templates and parameters may take from a run's input."""
        return {*self._needed, *self._survey.provided_for}

    def columns(self) -> dict[str, bool]:
        """The undeclared keys that only a row can give, each with whether it must be there.

        A column `Score` must keep its name beside a `score` that some step may write.
        """
        survey, spec = self._survey, self._survey.spec
        sources = [source for demand in survey.pending for source in demand.sources]
        needed = {str(source.path[0]) for source in sources if source.initial and not source.doubt}
        tested = () if survey.opaque else survey.provided_for.difference(survey.writers)
        names = needed.union(tested).difference(spec.inputs, spec.context)
        return {name: name not in survey.provided_for for name in sorted(names)}

    def excuse(self, nodes: Collection[Node]) -> None:
        """From now on it asks for none of the variables or extras that these nodes need."""
        survey = self._survey
        survey.variables = [each for each in survey.variables if each.site.node not in nodes]
        self._demanding = [each for each in self._demanding if each[1] not in nodes]

    def raise_errors(self, variables: bool = True) -> None:
        """Raises `PipelineError` if no input can make a run succeed.

        With `variables`, it then also lists what the machine lacks, to spare a second round.
        """
        if self.errors:
            raise PipelineError(*self.report(variables).errors)

    def report(self, variables: bool = True) -> Report:
        """All that can be said with no input at hand: `inputs` is taken to list all there is."""
        survey, spec = self._survey, self._survey.spec

        def given(name: str) -> Shapes:
            anything = not spec.has_inputs or name in spec.context or name in spec.inputs
            return survey.declared(name) if anything else ()

        def by_default(name: str) -> Shapes:
            # A null under `context` is there to be overridden.
            shapes = self._context.get(name, NONE)
            return given(name) if shapes == NONE else shapes

        faults = []
        for demand in survey.pending:
            if fault := judge(demand, given):
                faults.append(fault)
            elif self._context and (fault := judge(demand, by_default)):
                faults.append(fault._replace(certain=False))
        unset = self._lacking() if variables else ()
        return _report([*self._found, *self._explained(faults, Explainer(survey)), *unset])

    def check_run(self, given: Mapping[str, Any]) -> Sequence[Problem]:
        """Raises `InputError` if a run with this input must fail.

        Returns the warnings that the input adds, the first time that one of its kind is seen.
        """
        kinds = tuple([type(given.get(name, _ABSENT)) for name in self._needed])
        if kinds in self._passed:
            if self._uses_machine:
                _verdict(self._lacking())
            return ()
        warnings = self._start(self._initial(given, {}), Explainer(self._survey, given))
        if len(self._passed) < _MAX_REMEMBERED:
            self._passed.add(kinds)
        return warnings

    def check_rows(
        self,
        shared: Mapping[str, Any],
        columns: Collection[str],
        rows: Callable[[], Iterable[Mapping[str, Any]]],
    ) -> Sequence[Problem]:
        """As `check_run`, for a batch. It raises only for what fails every row.

        `rows` gives the rows as they were read, and is called only if their types matter.
        """
        spec = self._survey.spec
        if not columns:
            return ()
        # A column overrides a value under `context` only if `inputs` lists it.
        names = [name for name in self._needed if name in spec.inputs or name not in spec.context]
        cells = {name: ANY for name in names if name in columns}
        typed = {
            str(source.path[0])
            for demand in self._survey.pending
            for source in demand.sources
            if demand.rule or len(source.path) > 1
        }
        if seen := {name: set[type]() for name in cells if name in typed}:
            for row in rows():
                for name, kinds in seen.items():
                    kinds.add(type(row.get(name, _ABSENT)))
            cells |= {name: either(map(of_class, kinds)) for name, kinds in seen.items()}
        explainer = Explainer(self._survey, [*shared, *columns], rows=True)
        return self._start(self._initial(shared, cells), explainer)

    def _initial(self, given: Mapping[str, Any], cells: Mapping[str, Shapes]) -> Initial:
        survey = self._survey

        def initial(name: str) -> Shapes:
            if not survey.is_open(name):
                return survey.declared(name)
            if name in given:
                return of_class(type(given[name])) + cells.get(name, ())
            if name in survey.spec.inputs and name in cells:
                return ANY
            unlisted = ANY if name in survey.spec.inputs else ()
            return cells.get(name) or self._context.get(name, unlisted)

        return initial

    def _start(self, initial: Initial, explainer: Explainer) -> Sequence[Problem]:
        survey = self._survey
        faults = [fault for demand in survey.pending if (fault := judge(demand, initial))]
        return _verdict([*self._explained(faults, explainer), *self._lacking()])

    def _lacking(self) -> list[_Finding]:
        return [*secrets.unset(self._survey.variables), *secrets.lacking(self._demanding)]

    def _explained(self, faults: Iterable[Fault], explainer: Explainer) -> list[_Finding]:
        """A node that may not run is often behind a test for the very name that it lacks."""
        tested = self._survey.provided_for
        return [
            (explainer.problem(fault), fault.certain)
            for fault in faults
            if fault.certain or fault.demand.rule or fault.demand.sources[0].path[0] not in tested
        ]


def check_plan(key: str, program: Program, given: Mapping[str, Any]) -> None:
    """For a pipeline that a model wrote. Raises `PipelineError` if a run of it must fail."""
    library = Library(program, {})
    library.complete(key)
    analysis = Analysis(library)
    analysis.raise_errors(variables=False)
    analysis.check_run(given)


def _of_tools(main: Walk) -> Iterator[_Finding]:
    """A pipeline that is a tool sees only what it is given, so each has a walk of its own."""
    tools = list(main.apart.items())
    for plan, given in tools:
        survey = (walk := Walk(main.library, plan)).pipeline()
        initial = partial(_among, {*given, *survey.spec.context, *survey.spec.inputs}, survey)
        faults = [*survey.faults, *filter(None, (judge(it, initial) for it in survey.pending))]
        explainer = Explainer(survey, given)
        yield from ((explainer.problem(fault), True) for fault in faults if fault.certain)
        yield from collisions(survey)
        main.survey.variables += survey.variables
        tools += [it for it in walk.apart.items() if all(it[0] is not seen for seen, _ in tools)]


def _among(known: Collection[str], survey: Survey, name: str) -> Shapes:
    return survey.declared(name) if name in known else ()


def _verdict(findings: Iterable[_Finding]) -> Sequence[Problem]:
    errors, warnings = _report(findings)
    if errors:
        raise InputError(*errors)
    return warnings


def _report(findings: Iterable[_Finding]) -> Report:
    certain: dict[Problem, bool] = {}
    for problem, sure in findings:
        certain[problem] = sure or certain.get(problem, False)
    ordered = sorted(certain, key=lambda problem: (problem.file or "", problem.line or 0))
    return Report([p for p in ordered if certain[p]], [p for p in ordered if not certain[p]])
