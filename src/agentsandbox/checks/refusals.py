"""Follows the data through a pipeline that does not compile, so that all is reported at once."""

from agentsandbox.checks.analysis import Analysis, Report
from agentsandbox.definition import Definition, is_router
from agentsandbox.definition.document import Document, private_copy
from agentsandbox.definition.loading import define
from agentsandbox.errors import PipelineError
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.program import refusal
from agentsandbox.runtime.resolving import walk

_RACES = ("join", "cancel_rest", "first", "finish_rest", "end")
_FLOW = ("id", "next", "when", "for_each", "as", "on_error", *_RACES)
# A pipeline that is chosen during the run may write anything, so nothing is refused on its account.
_UNKNOWN = {"type": "pipeline", "config": {"file": "{{ file | default('') | string }}"}}


def report_despite(error: PipelineError, definition: Definition, variables: bool = True) -> Report:
    """The problems of compiling it, with those that show once the faulty nodes are set aside."""
    try:
        if rest := _without_faulty_nodes(error, definition):
            errors, warnings = Analysis(Library.compile(rest)).report(variables)
            return Report(refusal([*error.problems, *errors]).problems, warnings)
    except PipelineError:
        pass
    return Report(error.problems)


def _without_faulty_nodes(error: PipelineError, definition: Definition) -> Definition | None:
    """None if no node can be set aside. One that routes cannot, since its edges would go too."""
    old = definition.document
    faulty = {it.cause.split('"')[1] for it in error.problems if it.cause.startswith('node "')}
    nodes = [(spec, where) for spec, where in walk(definition.spec.modules) if spec.id in faulty]
    if not nodes or any(not it.type or is_router(it.type) or it.routes for it, _ in nodes):
        return None
    new = Document(private_copy(old.value), old.name, old.lines, old.spellings)
    for spec, where in nodes:
        written = new.at(where)
        node = {key: written[key] for key in _FLOW if key in written} | private_copy(_UNKNOWN)
        if spec.output_to_context:
            node["output_to_context"] = spec.output_to_context
        new.at(where[:-1])[where[-1]] = node
    return define(new, definition.file, definition.folder, definition.provenance)
