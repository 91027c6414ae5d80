"""Stops a run that would otherwise go on until the disk or the memory is full."""

from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.recorder import Recorder

MAX_STEPS = 100_000_000
"""Since the run was last started or taken up, so that a retry can go on."""
MAX_OPEN_STEPS = 3_000_000


def excess(recorder: Recorder) -> str | None:
    """What the run has too much of, and the remedy."""
    if recorder.steps_done > MAX_STEPS:
        return (
            f"the run has done more than {MAX_STEPS:,} steps without a stop. "
            "Look for a loop or nesting that does not end. If it is meant, retry the run to go on"
        )
    if len(recorder.machine.steps) > MAX_OPEN_STEPS:
        return (
            f"the run has more than {MAX_OPEN_STEPS:,} steps open at once. Look for a pipeline "
            'that nests itself, lower "concurrency", or split the work between runs'
        )
    return None


def stop(recorder: Recorder) -> None:
    """Fails the whole run, as its timeout would, so that no `on_error` can keep it going."""
    if not recorder.machine.ending and (cause := excess(recorder)):
        recorder.fail(recorder.machine.root, Fault("RunTooLarge", cause, permanent=True))
