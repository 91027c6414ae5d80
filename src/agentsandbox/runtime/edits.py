"""Moves a run to an edited definition, unless that would misread what has already happened."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentsandbox.definition import Definition, check_input, load
from agentsandbox.engine.events import (
    PATCH,
    Blocked,
    Entered,
    Event,
    Failed,
    Retrying,
    Started,
    Succeeded,
)
from agentsandbox.engine.outcomes import visible
from agentsandbox.engine.restoring import replaced, seen_at
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import AgentSandboxError, InputError, Problem
from agentsandbox.runtime.history import History, Replay
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.records import Revision, pack_revision
from agentsandbox.runtime.references import as_typed
from agentsandbox.runtime.run import Run
from agentsandbox.runtime.sealing import seal
from agentsandbox.values import encode, same

_logger = logging.getLogger("agentsandbox.run")


def compile_edit(history: History, definition: Definition) -> Library:
    """The run keeps the versions of the module types that it has."""
    pins = [source["versions"] for source in history.sources.values()]
    return Library.compile(definition, {name: to for each in pins for name, to in each.items()})


def edited_in_place(history: History, old: Library) -> Definition | None:
    """What the run's own file holds now, provided that its graph is the same."""
    file = history.sources[""]["file"]
    # A server's run keeps its revision, which may no longer be what the file holds.
    if not file or "provenance" in history.sources[""] or not Path(file).is_file():
        return None
    new = compile_edit(history, load(as_typed(Path(file))))
    if _graph(new) == _graph(old):
        return new.main.plan.definition
    _logger.warning(
        "The graph in %s has changed, so the run keeps its own definition. "
        "To move it to the new one, give that file as the pipeline.",
        file,
    )
    return None


def revision_for(history: History, new: Library) -> list[bytes]:
    """The record that moves the run to `new`, if it differs. Raises `InputError` if it cannot."""
    if new.sources == history.sources:
        return []
    before, spec = Replay(history, bound=False), new.main.plan.definition.spec
    given = before.run.input
    if before.run.rows is None:
        # What the old definition took and the new one does not is still part of the history.
        given = given | check_input(spec, {key: given[key] for key in given if key in spec.inputs})
    record = pack_revision(Revision([], new.sources, seal(encode(given))))
    after = Replay(History(history.run_id, [*history.records, record]), new)
    for index in range(len(after.run.rows or ())):
        _check_row(after.run, index)
    for event in history.events(strict=False):
        old = before.step_of(event)
        if cause := _misreading(event, old, after):
            node = old.node.id if old else event.path
            raise _refusal(new, history.run_id, node, cause)
        if old:
            before.apply(event)
    return [record]


def _check_row(run: Run, index: int) -> None:
    assert run.rows
    try:
        run.rows[index]
    except InputError as error:
        problems = (Problem(f"row {index + 1}: {p.cause}", p.remedy) for p in error.problems)
        raise InputError(*problems) from None


def _misreading(event: Event, old: LiveStep | None, after: Replay) -> str | None:
    """Applies the event to the new definition, or says why that would be wrong."""
    new = after.step_of(event)
    in_vain = isinstance(event, Started | Blocked | Retrying)
    if in_vain and not (old and new) and not _leaves_mark(old):
        # An attempt that came to nothing has left nothing to misread, so its node may move or go.
        if new:
            after.apply(event)
        return None
    if not new:
        if not old or not event.path:
            return None
        return "has already begun, but now it is gone, moved, or after a step that has not run"
    if not old or new.state is not old.state:
        return "would have come to a different point"
    if (new.node.kind, new.node.for_each) != (old.node.kind, old.node.for_each):
        return "has already begun, and is now a different kind of node"
    if isinstance(event, Failed) and new.node.policy.on_error != old.node.policy.on_error:
        return 'has already failed, under another "on_error"'
    for _, source in event.borrowed if isinstance(event, Entered) else ():
        if not same(seen_at(old, source), seen_at(new, source)):
            return f'has already been given "{source[0]}", which would now be a different value'
    if isinstance(event, Succeeded):
        if added := _predecessors(new) - _predecessors(old):
            return f'has already run, and did not see what "{min(added)}" wrote'
        if (new.node.ends, new.node.first) != (old.node.ends, old.node.first):
            return 'has already run, and its "end" or "first" has changed'
        if _finishing(new) != _finishing(old):
            return 'has already run, in a "for_each" whose "finish_rest" has changed'
        if bool(new.node.routes) != bool(old.node.routes):
            return "has already run, and whether it routes has changed"
        if not all(map(same, _changed_values(old, event), _changed_values(new, event))):
            return "has already changed a value that would now be a different one"
    try:
        after.apply(event)
    except AgentSandboxError as error:
        return f"has already run, and its result no longer fits ({str(error).rstrip('.')})"
    return None


def _predecessors(step: LiveStep) -> set[str]:
    return {edge.source.id for edge in step.node.sources if edge.follows and edge.source}


def _finishing(step: LiveStep) -> list[bool]:
    return [batch.node.finish_rest for batch in step.batches()]


def _leaves_mark(step: LiveStep | None) -> bool:
    return step is not None and (step.node.policy.at_most_once or type(step) is not LiveStep)


def _changed_values(step: LiveStep, event: Succeeded) -> Iterator[Any]:
    """What the journal holds only the changes to."""
    yield from (replaced(step, field) for field in event.patches or ())
    yield from (visible(step, key) for key, how, _ in event.edits if how == PATCH)


def _refusal(new: Library, run_id: str, node_id: str, cause: str) -> InputError:
    plan = new.main.plan
    where = next((node.where for node in plan.nodes if node.id == node_id), ())
    return InputError(
        plan.definition.problem(
            where,
            f'run "{run_id}" cannot move to this definition: node "{node_id}" {cause}.',
            "Undo that part of the edit, fork the run from an earlier step, or start a new run.",
        )
    )


def _graph(library: Library) -> dict[str, list[Any]]:
    return {
        key: [
            (node.id, node.where[:-1], node.kind, node.for_each, [e.target.id for e in node.edges])
            for node in program.plan.nodes
        ]
        for key, program in {"": library.main, **library.nested}.items()
    }
