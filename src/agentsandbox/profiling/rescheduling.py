"""Runs the recorded durations again, on paper, with an edge left out.

Every step takes what it took, and routers and races go the way they went. Steps get their places
under limits in the order in which they become ready.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from typing import Any

from agentsandbox.engine.graph import Edge, Graph, Node
from agentsandbox.profiling.places import Lane
from agentsandbox.profiling.recording import Recording
from agentsandbox.profiling.spans import Span

Link = tuple[Edge | None, Node]
"""An edge, or None for an order that data or routing needs, and the node that it leads to."""


@dataclass(slots=True)
class _Layout:
    graph: Graph
    following: list[list[Link]]
    incoming: list[int]


@dataclass(slots=True)
class _Open:
    """A step with others inside it."""

    span: Span
    outer: "_Open | None"
    begun: int = 0
    """How many of its items or frames."""
    left: int = 0
    pending: list[int] | None = None
    awaited: set[Span] | None = None
    """The items that have yet to end before a `for_each` goes on without the rest."""


class Schedule:
    """`after` has, for a node, the nodes that it must follow whatever edge is removed."""

    def __init__(
        self, recording: Recording, graphs: Mapping[Node, Graph], after: Mapping[Node, set[Node]]
    ) -> None:
        self._root, self._lanes = recording.root, recording.places.of_attempts
        self._graphs, self._after = graphs, after
        self._layouts: dict[Graph, _Layout] = {}
        self._times = {span: _times(span) for span in recording.spans if not span.nests}
        self.binding: set[Edge] = set()
        """The edges that have ever been the last to reach their target."""
        self.effort = 0
        """How many steps and edges all runs so far have visited."""

    def duration(self, without: Edge | None = None) -> float:
        self._without, self._now, self._order = without, 0.0, count()
        self._agenda: list[tuple[float, int, Callable[[Any, Any], None], Any, Any]] = []
        self._free: dict[Lane, list[float]] = {}
        self._due: dict[Lane, float] = {}
        self._begin(self._root, None)
        while self._agenda:
            self._now, _, act, subject, outer = heappop(self._agenda)
            act(subject, outer)
        return self._now

    def _at(self, time: float, act: Callable[[Any, Any], None], subject: Any, outer: Any) -> None:
        self.effort += 1
        heappush(self._agenda, (time, next(self._order), act, subject, outer))

    def _begin(self, span: Span, outer: _Open | None) -> None:
        busy, idle = self._times.get(span, (0, 0))
        start, lanes = self._now, self._lanes.get(span, ())
        for lane in lanes:
            start = max(start, self._due.get(lane, 0))
            if lane.limit and len(free := self._free.setdefault(lane, [])) >= lane.limit:
                start = max(start, heappop(free))
        for lane in lanes:
            self._due[lane] = start + lane.interval if lane.interval else 0
            if lane.limit:
                heappush(self._free[lane], start + busy)
        if span.nests:
            self._at(start, self._go_on, _Open(span, outer), None)
        else:
            self._at(start + busy + idle, self._end, span, outer)

    def _go_on(self, holder: _Open, _: None = None) -> None:
        """Begins its items or its next frame, or ends it."""
        span = holder.span
        if span.items and not holder.begun:
            holder.awaited = {span.items[index] for index in span.winners}
            for _place in range(min(span.node.policy.concurrency or 1, len(span.items))):
                self._open_item(holder)
        elif span.frames and holder.begun < len(span.frames):
            holder.begun += 1
            self._open_frame(holder, span.frames[holder.begun - 1])
        elif holder.outer:
            self._at(self._now, self._end, span, holder.outer)

    def _open_item(self, batch: _Open) -> None:
        """An item that waited held no place meanwhile, so it is not counted against the limit."""
        items = batch.span.items or []
        while batch.begun < len(items):
            item = items[batch.begun]
            batch.begun, batch.left = batch.begun + 1, batch.left + 1
            self._begin(item, batch)
            if not item.rested:
                return

    def _open_frame(self, holder: _Open, frame: dict[Node, Span]) -> None:
        layout = self._layout(next(iter(frame)))
        holder.pending = pending = layout.incoming.copy()
        holder.left = len(pending)
        for node, span in frame.items():
            if span.won is not None:
                pending[node.label] = sum(node.sources[edge] is not None for edge in span.won)
        for node in layout.graph.nodes:
            if self._without and node.sources.get(self._without):
                pending[node.label] -= 1
            if not pending[node.label]:
                self._reach(node, frame, holder)

    def _reach(self, node: Node, frame: dict[Node, Span], holder: _Open) -> None:
        if span := frame.get(node):
            self._begin(span, holder)
        else:
            # A node that was skipped takes no time, but what follows it still waits its turn.
            self._at(self._now, self._leave, node, holder)

    def _end(self, span: Span, outer: _Open) -> None:
        if not outer.span.items:
            return self._count_off(outer) if span.winners else self._leave(span.node, outer)
        if outer.awaited and span in outer.awaited:
            outer.awaited.remove(span)
            if not outer.awaited and outer.outer:
                self._follow(outer.span.node, outer.outer)
        outer.left -= 1
        if not span.rested:
            self._open_item(outer)
        return None if outer.left else self._go_on(outer)

    def _leave(self, node: Node, holder: _Open) -> None:
        self._follow(node, holder)
        self._count_off(holder)

    def _count_off(self, holder: _Open) -> None:
        holder.left -= 1
        if not holder.left:
            self._go_on(holder)

    def _follow(self, node: Node, holder: _Open) -> None:
        assert holder.span.frames and holder.pending
        frame, pending = holder.span.frames[holder.begun - 1], holder.pending
        links = self._layout(next(iter(frame))).following[node.label]
        self.effort += len(links)
        for edge, target in links:
            won = frame[target].won if target.join and target in frame else None
            if (edge and edge is self._without) or (won is not None and edge not in won):
                continue
            pending[target.label] -= 1
            if not pending[target.label]:
                if edge:
                    self.binding.add(edge)
                self._reach(target, frame, holder)

    def _layout(self, member: Node) -> _Layout:
        graph = self._graphs[member]
        if graph not in self._layouts:
            layout = _Layout(graph, [[] for _ in graph.nodes], [0] * len(graph.nodes))
            for node in graph.nodes:
                # Edges come last, so that one which only repeats such an order is found binding.
                before: list[tuple[Edge | None, Node | None]]
                before = [(None, each) for each in self._after.get(node, ()) if not node.join]
                for edge, source in [*before, *node.sources.items()]:
                    if source:
                        layout.following[source.label].append((edge, node))
                        layout.incoming[node.label] += 1
            self._layouts[graph] = layout
        return self._layouts[graph]


def _is_race(node: Node) -> bool:
    return bool(node.racing or node.first or (node.body and node.body.ends))


def _times(span: Span) -> tuple[float, float]:
    """The seconds for which it needed a place, and those for which it did not."""
    if span.status == "stopped" and any(_is_race(each.node) for each in span.and_outer()):
        # It would be cancelled whenever its race was won.
        return 0, 0
    return span.seconds("running"), span.seconds("retrying", "waiting") if span.moments else 0
