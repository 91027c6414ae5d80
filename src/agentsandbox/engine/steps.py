"""The steps of a run that have not ended."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Final

from agentsandbox.engine.graph import Edge, Node, Plan
from agentsandbox.engine.scope import Scope
from agentsandbox.engine.views import View
from agentsandbox.engine.writes import Write

if TYPE_CHECKING:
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


@dataclass(frozen=True, slots=True, eq=False)
class Failure:
    type: str
    messages: Sequence[str]
    """One for each error of the run that it stands for."""
    traceback: str = ""
    origins: Sequence[tuple[str, float]] = ()
    """The path and time of each `Failed` event behind it."""

    @property
    def message(self) -> str:
        more = len(self.messages) - 1
        return f"{self.messages[0]} (and {more} more)" if more else self.messages[0]

    def under(self, name: str) -> Failure:
        messages = [f"{name}: {text}" for text in self.messages]
        return Failure(self.type, messages, self.traceback, self.origins)

    @staticmethod
    def of(error: Exception) -> Failure:
        return Failure(type(error).__name__, [str(error)])

    @staticmethod
    def together(failures: Sequence[Failure]) -> Failure:
        # One failure on a racing branch, or one collision, can reach several joins.
        messages = list({text: None for failure in failures for text in failure.messages})
        origins = list({origin: None for failure in failures for origin in failure.origins})
        return Failure(failures[0].type, messages, failures[0].traceback, origins)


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
        return bool(self.node.contends or self.node.first or self.frame.graph.ends)

    def children(self) -> Collection[LiveStep]:
        return ()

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


class Batch(LiveStep):
    """A `for_each`. The runner opens its items one by one, as it has room for them."""

    __slots__ = (
        "abandoned",
        "closed",
        "failures",
        "given",
        "held",
        "items",
        "live",
        "of_rows",
        "proven",
        "resting",
        "results",
    )

    def __init__(
        self, node: Node, frame: Frame, path: str, scope: Scope, view: View, given: Any
    ) -> None:
        super().__init__(node, frame, path, scope, view, given)
        self.expand(())

    def expand(self, items: Sequence[Any], of_rows: bool = False) -> None:
        """Begins afresh, with no item opened."""
        self.items, self.of_rows = items, of_rows
        self.results: list[Any] = []
        """One entry for each item opened so far."""
        self.live: dict[int, LiveStep] = {}
        self.failures: dict[int, Failure] = {}
        self.abandoned: set[int] = set()
        """The items that were stopped before they ended."""
        self.given: dict[str, dict[int, Write]] = {}
        """What each item has contributed to each reducer key."""
        self.resting: set[LiveStep] = set()
        """The steps in backoff, at any depth."""
        self.held: list[LiveStep] = []
        self.proven = 0
        """One past the last item that has succeeded."""
        self.closed = False
        """Whether too many items in a row have failed."""

    def children(self) -> Collection[LiveStep]:
        return self.live.values()

    @property
    def exhausted(self) -> bool:
        return self.closed or self.frame.stopping or len(self.results) == len(self.items)

    @property
    def successes(self) -> int:
        return len(self.results) - len(self.live) - len(self.failures) - len(self.abandoned)

    @property
    def won(self) -> bool:
        """Whether it has the results that `first` asks for."""
        return 0 < self.node.first <= self.successes

    @property
    def output(self) -> list[Any]:
        """With `first`, only the items that have succeeded have an entry."""
        if not self.node.first:
            return self.results
        lost = {*self.failures, *self.abandoned, *self.live}
        return [result for index, result in enumerate(self.results) if index not in lost]

    @property
    def wants_item(self) -> bool:
        if self.exhausted:
            return False
        policy = self.node.policy
        if not self.resting or policy.max_failures is None:
            return True
        # An item in backoff holds no slot, so without this bound an outage would open every
        # item before the first had used up its retries and could count towards `max_failures`.
        # Items that wait for a person hold none either, but they must not block the others.
        troubled = len(self.resting) + len(self.failures)
        unproven = len(self.results) - self.proven
        limit = policy.max_failures
        return troubled < limit or unproven < limit + (policy.concurrency or 0)

    def item_name(self, index: int) -> str:
        return f"row {index + 1}" if self.of_rows else f"item {index}"

    def too_many(self) -> Failure:
        cause = f'{self.node.policy.max_failures} in a row failed ("max_failures")'
        if untried := len(self.items) - len(self.results):
            cause += f", so {untried} {'was' if untried == 1 else 'were'} not tried"
        return Failure("TooManyFailures", [cause])

    def too_few(self) -> Failure:
        cause = f'{self.successes} of {len(self.items)} succeeded, and "first" needs '
        return Failure("JoinError", [f"{cause}{self.node.first}"])

    def note_failure(self, index: int, failure: Failure) -> None:
        self.failures[index] = failure
        if limit := self.node.policy.max_failures:
            first = last = index
            while first - 1 in self.failures and last - first < limit:
                first -= 1
            while last + 1 in self.failures and last - first < limit:
                last += 1
            self.closed = self.closed or last - first + 1 >= limit
