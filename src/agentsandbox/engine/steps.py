"""The steps of a run that have not ended."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Final

from agentsandbox.engine.failures import Failure
from agentsandbox.engine.graph import Edge, Node, Plan
from agentsandbox.engine.scope import Scope
from agentsandbox.engine.views import View

if TYPE_CHECKING:
    from agentsandbox.engine.batches import Batch
    from agentsandbox.engine.frames import Frame


class State(Enum):
    """Where a step stands, which is also what the runner is to do about it."""

    READY = auto()
    """Start it, or pass it by."""
    RUNNING = auto()
    CUT_OFF = auto()
    """It was running when its process ended: start it again."""
    BACKOFF = auto()
    """Start it again at `wake_at`."""
    WAITING = auto()
    """Look out for what its `wait` names."""
    HELD = auto()
    """It is to be redone, once its batch has opened the items that were never tried."""
    OPEN = auto()
    """It has steps inside it. A batch may want more items opened."""
    CLOSING = auto()
    """Its graph has succeeded: render its `output`."""
    FAILING = auto()
    """It has a `failure`: retry it or give up."""
    ENDED = auto()
    """Stop whatever is still being done for it."""


READY: Final = State.READY
RUNNING: Final = State.RUNNING
CUT_OFF: Final = State.CUT_OFF
BACKOFF: Final = State.BACKOFF
WAITING: Final = State.WAITING
HELD: Final = State.HELD
OPEN: Final = State.OPEN
CLOSING: Final = State.CLOSING
FAILING: Final = State.FAILING
ENDED: Final = State.ENDED


class LiveStep:
    """One execution of a node, or of one item of it."""

    __slots__ = (
        "attempts",
        "batch",
        "crashes",
        "failure",
        "frame",
        "index",
        "input",
        "node",
        "past_return",
        "path",
        "retries",
        "scope",
        "state",
        "view",
        "wait",
        "wake_at",
    )

    wait: dict[str, Any]
    """Set when it begins to wait."""
    gone_on = False
    """Whether its node has succeeded, and it stays only for the items that may finish."""

    def __init__(
        self, node: Node, frame: Frame, path: str, scope: Scope, view: View, given: Any
    ) -> None:
        self.node, self.frame, self.path = node, frame, path
        self.scope, self.view, self.input = scope, view, given
        self.state = READY
        self.attempts = self.retries = self.crashes = self.index = 0
        self.wake_at, self.past_return = 0.0, False
        self.failure: Failure | None = None
        self.batch: Batch | None = None
        """For an item, its `for_each`."""

    def __repr__(self) -> str:
        return f"<{self.path} {self.state.name.lower()}>"

    def get(self, key: str) -> Any:
        """A value of the context as this step sees it, or KeyError."""
        return self.scope.get(key, self.view)

    @property
    def contends(self) -> bool:
        """Whether it may be in a race: to a `join`, to an `end`, or among its own items."""
        undecided = self.node.first and not (self.batch or self).gone_on
        return bool(self.node.contends or undecided or self.frame.graph.ends)

    def children(self) -> Collection[LiveStep]:
        return ()

    def and_outer(self) -> Iterator[LiveStep]:
        """This step, and then each that holds it."""
        step: LiveStep | None = self
        while step:
            yield step
            step = step.batch or step.frame.owner

    def batches(self) -> Iterator[Batch]:
        """Each `for_each` that this step is an item of, or is inside an item of."""
        step: LiveStep | None = self
        while step:
            if step.batch:
                yield step.batch
            step = step.frame.owner


class Holder(LiveStep):
    """A step that runs a frame."""

    __slots__ = ("inner",)

    inner: Frame | None

    def children(self) -> Collection[LiveStep]:
        return self.inner.steps.values() if self.inner else ()


class Nest(Holder):
    """A nested graph or pipeline, a row of a batch, or the run itself."""

    __slots__ = ("entered_at", "plan")

    def __init__(
        self, node: Node, frame: Frame, path: str, scope: Scope, view: View, given: Any
    ) -> None:
        super().__init__(node, frame, path, scope, view, given)
        self.inner = None
        self.plan: Plan | None = None
        self.entered_at = 0.0

    @property
    def timeout(self) -> float | None:
        """The node's, or that of the pipeline which it runs if that is shorter."""
        own, inner = self.node.policy.timeout, self.plan.root.policy.timeout if self.plan else None
        return min(own, inner) if own and inner else own or inner


class Loop(Holder):
    __slots__ = ("passes", "taken")

    def __init__(
        self, node: Node, frame: Frame, path: str, scope: Scope, view: View, given: Any
    ) -> None:
        super().__init__(node, frame, path, scope, view, given)
        self.inner = None
        self.passes = 0
        self.taken: dict[Edge, Any] = {}
        """The edges out of the loop that have been live in any pass."""

    def too_long(self) -> Failure:
        cause = (
            f"{self.node.id}: the loop needs more than {self.passes} passes. "
            'Check the condition that ends it, or raise "max_passes".'
        )
        return Failure("LoopError", [cause])
