"""What steps that have not ended have written, and failed at, so far."""

from typing import Any

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.failures import Failure
from agentsandbox.engine.frames import Frame
from agentsandbox.engine.steps import Holder, LiveStep, Loop, Nest


def row_so_far(step: LiveStep) -> dict[str, Any] | None:
    """The keys that a row of a batch has written, whether or not it has finished."""
    if step.batch and step.batch.of_rows and isinstance(step, Nest) and step.inner:
        return written_so_far(step.inner, own=True)
    return None


def written_so_far(frame: Frame, own: bool = False) -> dict[str, Any]:
    """The context of a frame that has not succeeded, with the writes of its unfinished loops."""
    context = frame.scope.listing(frame.final_view(), strict=False, own=own)
    for step in _in_graph_order(frame):
        if isinstance(step, Loop) and step.inner:
            context |= written_so_far(step.inner, own=True)
    return context


def failures_inside(step: LiveStep) -> list[Failure]:
    """The failures that a step would report once all inside it had ended."""
    if isinstance(step, Batch) and not step.winners:
        failures = dict(step.failures)
        for index, item in step.live.items():
            if inside := failures_inside(item):
                failures[index] = Failure.together(inside)
        return [failures[index].under(step.item_name(index)) for index in sorted(failures)]
    if not isinstance(step, Holder) or not step.inner:
        return []
    found = [step.inner.failures[rank] for rank in sorted(step.inner.failures)]
    for child in _in_graph_order(step.inner):
        found += [named(child, failure) for failure in failures_inside(child)]
    return found


def named(step: LiveStep, failure: Failure) -> Failure:
    """The failure as its frame reports it. Users never wrote a node for a loop or for the rows."""
    unnamed = isinstance(step, Loop) or (isinstance(step, Batch) and step.of_rows)
    return failure if unnamed else failure.under(step.node.id)


def _in_graph_order(frame: Frame) -> list[LiveStep]:
    return sorted(frame.steps.values(), key=lambda step: step.node.rank)
