"""A step's time, as a chain of moments that each know what they had to wait for."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

from agentsandbox.engine.frames import Frame
from agentsandbox.engine.graph import Edge, Node
from agentsandbox.engine.steps import LiveStep
from agentsandbox.profiling.reports import State


@dataclass(slots=True, eq=False)
class Moment:
    """The end of a stretch of a step's time. Following `cause` back gives the critical path."""

    span: Span
    state: State
    since: float
    at: float
    cause: Moment | None
    order: int
    """The place of its event in the journal, since times may be equal."""
    behind: bool = False
    """Whether its cause freed a place under a limit."""


class Span:
    """What is kept of a step once the machine has let go of it."""

    __slots__ = (
        "due",
        "frame",
        "frames",
        "items",
        "mark",
        "moments",
        "name",
        "nests",
        "node",
        "parent",
        "path",
        "rested",
        "retries",
        "state",
        "status",
        "sure",
        "winners",
        "won",
    )

    mark: Moment
    """What last moved it on: its own last moment, or the one that made it ready."""

    def __init__(self, step: LiveStep, name: str, parent: Span | None) -> None:
        self.path, self.node, self.name, self.parent = step.path, step.node, name, parent
        self.nests = type(step) is not LiveStep
        self.state: State = "queued"
        self.status = "unfinished"
        self.due = inf
        """When its wait, or its delay before a retry, is over."""
        self.moments: list[Moment] = []
        self.retries = 0
        self.rested = False
        """Whether it, or a step in it, waited, and so gave up its place under a limit."""
        self.sure = True
        """Whether the journal has all that it read."""
        self.won: frozenset[Edge] | None = None
        """For a race, the edges that decided it."""
        self.winners: Sequence[int] = ()
        """For a `for_each` that went on before its end, the items that it waited for."""
        self.frame: Frame | None = None
        self.frames: list[dict[Node, Span]] | None = None
        """Its passes, or the attempts of its graph."""
        self.items: list[Span] | None = None

    def seconds(self, *states: State) -> float:
        return sum([each.at - each.since for each in self.moments if each.state in states])

    def and_outer(self) -> Iterator[Span]:
        span: Span | None = self
        while span:
            yield span
            span = span.parent


class Timeline:
    """The run's clock, which never goes back, and the times in which it had no process."""

    def __init__(self) -> None:
        self.now, self.order = 0.0, 0
        self._gaps: list[float] = []

    def add_gap(self, start: float, end: float) -> None:
        if self._gaps and self._gaps[-1] >= start:
            self._gaps[-1] = end
        else:
            self._gaps += (start, end)

    def advance(self, span: Span, at: float, freed: Moment | None = None) -> Moment:
        """Accounts for the span's time up to `at`. `freed` last made room under its limits."""
        mark, state = span.mark, span.state
        if state == "waiting" or state == "retrying":
            self._extend(span, state, max(mark.at, min(span.due, at)))
            state = "queued"
        if freed and (freed.order <= mark.order or freed.at < span.mark.at):
            freed = None
        gaps = self._gaps
        for place in range(bisect(gaps, span.mark.at), len(gaps)):
            if gaps[place] >= at:
                state = "interrupted" if place & 1 else state
                break
            freed = self._extend(span, "interrupted" if place & 1 else state, gaps[place], freed)
        self._extend(span, state, at, freed)
        return span.mark

    def _extend(
        self, span: Span, state: State, at: float, freed: Moment | None = None
    ) -> Moment | None:
        """Gives `freed` back if it comes later than this stretch."""
        mark = span.mark
        span.mark = moment = Moment(span, state, mark.at, at, mark, self.order)
        span.moments.append(moment)
        if freed and freed.at <= at:
            moment.cause, moment.behind = freed, True
            return None
        return freed
