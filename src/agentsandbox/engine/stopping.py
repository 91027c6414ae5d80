"""How steps end early: dropped at once, or in a frame that lets nothing new start."""

from agentsandbox.engine.frames import Frame
from agentsandbox.engine.starting import Starting
from agentsandbox.engine.steps import (
    BACKOFF,
    CLOSING,
    CUT_OFF,
    ENDED,
    RUNNING,
    Holder,
    LiveStep,
)
from agentsandbox.engine.unfinished import row_so_far


class Stopping(Starting):
    def drop(self, step: LiveStep) -> None:
        """Ends a step and all inside it at once, with no outcome and nothing to follow."""
        if step.batch:
            del step.batch.live[step.index]
            step.batch.results[step.index] = row_so_far(step)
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
