"""What runs say as they go, and the subscription to it."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, Self

from agentsandbox.observe.redaction import mask_record

if TYPE_CHECKING:
    from agentsandbox.modules.usage import Spending, Usage

About = Literal["run", "nest", "attempt", "wait"]

_logger = logging.getLogger("agentsandbox.subscribers")
_logger.addFilter(mask_record)


# Not frozen, which would triple the time to make one. A step has two.
@dataclass(slots=True, unsafe_hash=True)
class RunEvent:
    """One thing that has happened in a run, with secrets and personal data masked.

    All subscribers get the same object, so do not change it.
    """

    kind: str
    """Of the run: `run_started`, `run_resumed` or `run_stopped`. Of a step: `started`, `emitted`,
    `spent`, `blocked`, `waiting`, `answered`, `succeeded`, `retrying`, `failed`, `cancelled` or
    `passed`. A nest begins with `entered`, and is `left` if the run stops before it has ended."""
    run_id: str
    step: str
    """The step's path; empty for the run."""
    at: float
    """Seconds since the epoch."""
    data: Any = None
    """What the step emitted, its question, its result, or its error's message."""
    pipeline: str = ""
    """The name of the run's pipeline."""
    about: About = "attempt"
    """A `nest` is a step with steps inside it: a nested graph or pipeline, a `for_each`, a row."""
    status: str = "running"
    """How the run, nest, attempt or wait now stands."""
    node_id: str | None = None
    module_type: str | None = None
    computed: bool = False
    """Whether the node is in a pipeline that is confined by `allow`, as a computed one is."""
    attempt: int | None = None
    """Counts from 1."""
    duration: float | None = None
    """In seconds, of what has just ended; for `blocked`, of the block."""
    error: str | None = None
    error_type: str | None = None
    traceback: str | None = None
    trace_id: str = ""
    """32 hexadecimal digits, the same in every process that takes the run up."""
    span_id: str = ""
    """16 hexadecimal digits, the same in all events about one attempt, wait or nest."""
    parent_span_id: str = ""
    usage: "Usage | None" = None
    """For `spent`: the call."""
    spent: "Spending | None" = None
    """When a step or the run ends: what it has spent so far, with all inside it, if anything."""
    agent: str | None = None
    """In the events of an agent: its name."""
    tool: tuple[str, str] | None = None
    """When an agent's tool call begins: the tool's name and the call's id."""


class Subscription:
    """Ends with `close()`, or with its `with` block."""

    def __init__(self, callback: Callable[[RunEvent], object], data: bool) -> None:
        self._callback, self.wants_data = callback, data
        self._has_raised = False
        self.on_close: list[Callable[[], object]] = []

    def close(self) -> None:
        with _closing:
            if self not in subscriptions:
                return
            subscriptions.remove(self)
        for action in self.on_close:
            action()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def deliver(self, event: RunEvent) -> None:
        try:
            self._callback(event)
        except KeyboardInterrupt:
            raise
        except BaseException:
            if not self._has_raised:
                self._has_raised = True
                message = "The subscriber %r has raised. Its later errors are not logged."
                _logger.exception(message, self._callback)


subscriptions: list[Subscription] = []
"""Only ever changed in place: each run holds this list, and tests it for every event."""

_closing = threading.Lock()


def subscribe(callback: Callable[[RunEvent], object], *, data: bool = True) -> Subscription:
    """Calls `callback` with each event of every run in this process, from now on.

    It is called on the run's event loop, so it must be quick. With `data=False`, results are not
    copied for its sake, and the `data` of `succeeded` may be None.
    """
    if not callable(callback) or iscoroutinefunction(callback):
        raise TypeError(
            "A subscriber must be a plain function. To await something for each event, "
            "subscribe the put_nowait of an asyncio.Queue, and read that queue in a task."
        )
    subscriptions.append(subscription := Subscription(callback, data))
    return subscription


def publish(event: RunEvent) -> None:
    # A copy, since a subscriber may close its subscription.
    for subscription in subscriptions.copy():
        subscription.deliver(event)
