"""How steps end early, and what they have written and failed at by then."""

from typing import Any

from agentsandbox.engine.frames import Frame
from agentsandbox.engine.starting import Starting
from agentsandbox.engine.steps import (
    BACKOFF,
    CLOSING,
    CUT_OFF,
    ENDED,
    RUNNING,
    Batch,
    Failure,
    Holder,
    LiveStep,
    Loop,
    Nest,
)


class Stopping(Starting):
    def drop(self, step: LiveStep) -> None:
        """Ends a step and all inside it at once, with no outcome and nothing to follow."""
        if step.batch:
            del step.batch.live[step.index]
            step.batch.results[step.index] = self.row_so_far(step)
            step.batch.abandoned.add(step.index)
        else:
            del step.frame.steps[step.node]
        self.drop_children(step)
        if step.state is BACKOFF:
            self.wake(step)
        del self.steps[step.path]
        step.state = ENDED
        self.commands.append(step)

    def drop_children(self, step: LiveStep) -> None:
        if isinstance(step, Holder) and step.inner:
            step.inner.stopping = True
        for child in list(step.children()):
            self.drop(child)

    def end_early(self, step: LiveStep) -> None:
        """Leaves the step as the last of its frame, unless a failure has come first."""
        frame = step.frame
        if not frame.stopping:
            frame.end_after(step)
            for other in list(frame.steps.values()):
                if other is not step:
                    self.drop(other)

    def wake(self, step: LiveStep) -> None:
        """Notes that a step's backoff is over, which may let the batches around it open more."""
        for batch in step.batches():
            batch.resting.discard(step)
            self.commands.append(batch)

    def row_so_far(self, step: LiveStep) -> dict[str, Any] | None:
        """The keys that a row of a batch has written, whether or not it has finished."""
        if step.batch and step.batch.of_rows and isinstance(step, Nest) and step.inner:
            return written_so_far(step.inner, own=True)
        return None


def stop(frame: Frame) -> list[LiveStep]:
    """Lets nothing new start in the frame, nor in those that its failure is sure to abort.

    Returns the steps in them that are only waiting, for the caller to end.
    """
    idle: list[LiveStep] = []
    if not frame.stopping:
        while (owner := frame.owner) and _aborts(owner):
            frame = owner.frame
        frame.stopping = True
        for step in frame.steps.values():
            _halt(step, idle)
    return idle


def written_so_far(frame: Frame, own: bool = False) -> dict[str, Any]:
    """The context of a frame that has not succeeded, with the writes of its unfinished loops."""
    context = frame.scope.listing(frame.final_view(), strict=False, own=own)
    for step in _in_graph_order(frame):
        if isinstance(step, Loop) and step.inner:
            context |= written_so_far(step.inner, own=True)
    return context


def failures_inside(step: LiveStep) -> list[Failure]:
    """The failures that a step would report once all inside it had ended."""
    if isinstance(step, Batch):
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


def _aborts(step: LiveStep) -> bool:
    """Whether the step's failure would at once stop the frame around it."""
    policy = step.node.policy
    spared = step.batch or step.node.racing or policy.retry or not step.frame.owner
    return policy.on_error == "abort" and not spared


def _halt(step: LiveStep, idle: list[LiveStep]) -> None:
    if step.state in (RUNNING, CUT_OFF, CLOSING):
        return
    if isinstance(step, Holder) and step.inner:
        step.inner.stopping = True
    for child in step.children():
        _halt(child, idle)
    if not step.children():
        idle.append(step)


def _in_graph_order(frame: Frame) -> list[LiveStep]:
    return sorted(frame.steps.values(), key=lambda step: step.node.rank)
