"""A `for_each` that has not ended, and what has become of its items."""

from collections.abc import Collection, Sequence
from typing import Any

from agentsandbox.engine.failures import Failure
from agentsandbox.engine.frames import Frame
from agentsandbox.engine.graph import Node
from agentsandbox.engine.scope import Scope
from agentsandbox.engine.steps import LiveStep
from agentsandbox.engine.views import View
from agentsandbox.engine.writes import Write


class Batch(LiveStep):
    """A `for_each`. The runner opens its items one by one, as it has room for them."""

    __slots__ = (
        "abandoned",
        "closed",
        "failures",
        "given",
        "gone_on",
        "held",
        "items",
        "live",
        "of_rows",
        "proven",
        "resting",
        "results",
        "streaks",
        "winners",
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
        self.streaks: dict[int, int] = {}
        """For each end of a stretch of items that have failed, its other end."""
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
        self.winners: list[int] = []
        """Empty until as many items have succeeded as `first` asks for."""
        self.gone_on = False

    def children(self) -> Collection[LiveStep]:
        return self.live.values()

    @property
    def exhausted(self) -> bool:
        return self.closed or self.frame.stopping or len(self.results) == len(self.items)

    @property
    def successes(self) -> int:
        return len(self.results) - len(self.live) - len(self.failures) - len(self.abandoned)

    @property
    def output(self) -> list[Any]:
        """With `first`, only the winners have an entry, or short of that the successes."""
        if not self.node.first:
            return self.results
        return [self.results[index] for index in self.winners or self.succeeded()]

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

    def succeeded(self) -> list[int]:
        others = {*self.failures, *self.abandoned, *self.live}
        return [index for index in range(len(self.results)) if index not in others]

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
            first, last = self.streaks.pop(index - 1, index), self.streaks.pop(index + 1, index)
            self.streaks[first], self.streaks[last] = last, first
            self.closed = self.closed or last - first + 1 >= limit
