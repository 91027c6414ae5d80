"""The path that a case's run took, read from its journal."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from agentsandbox.engine import events as on
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.graph import PIPELINE
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import PermanentError
from agentsandbox.runtime.history import History, Replay
from agentsandbox.runtime.inputs import input_of
from agentsandbox.runtime.inspection.names import node_of, within_row
from agentsandbox.runtime.library import Library
from agentsandbox.testing.standins import arguments
from agentsandbox.values import snapshot

_BEGINNINGS = (on.Started, on.Entered)
# A router has no start of its own, and any step may fail before it has one.
_ENDINGS = (on.Succeeded, on.Failed, on.Retrying)


@dataclass(slots=True)
class TakenStep:
    """A step that began. One that `when` passed by is not among them."""

    path: str
    node: str
    """Its path with no row, item or pass."""
    type: str | None
    attempts: int = 0
    input: Any = None
    config: dict[str, Any] = field(default_factory=dict)
    """Rendered, with the arguments that its module takes from the context."""


def node_path(step: LiveStep, batch: bool) -> str:
    """Empty for the run itself and for a row."""
    return node_of(within_row(step.path) if batch else step.path)


def is_beginning(step: LiveStep, event: on.Event) -> bool:
    """A `for_each` counts by its items, unless it fails to get them."""
    if type(step) is Batch:
        return type(event) is on.Failed and not step.results
    return type(event) in _BEGINNINGS or (type(event) in _ENDINGS and not step.path.endswith("#"))


def steps_taken(history: History, library: Library) -> list[TakenStep]:
    """In the order in which they began."""
    replay, taken = Replay(history, library), dict[LiveStep, TakenStep]()
    for event in history.events():
        if not (step := replay.step_of(event)):
            continue
        if is_beginning(step, event) and (node := node_path(step, bool(replay.run.batch))):
            if step not in taken:
                taken[step] = _look(step, node)
            counted = taken[step]
            counted.attempts += type(event) in _BEGINNINGS or not counted.attempts
        replay.apply(event)
    return list(taken.values())


def _look(step: LiveStep, node: str) -> TakenStep:
    """The journal has no inputs, but it has the context that they come from."""
    taken, binding = TakenStep(step.path, node, step.node.spec.type), step.node.binding
    with suppress(PermanentError):
        taken.input = snapshot(input_of(step))
    with suppress(PermanentError):
        config = binding.rendered_config(step)
        signature = None if step.node.kind is PIPELINE else binding.signature
        taken.config = arguments(signature, config, step.get)
    return taken
