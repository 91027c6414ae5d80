"""Every write made in one frame, and the value that a view shows for a key."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Mapping
from typing import Any, Self

from agentsandbox.engine.collisions import reconcile, still_standing
from agentsandbox.engine.graph import Graph
from agentsandbox.engine.history import (
    LONG,
    UNPLACED,
    History,
    Slices,
    depth_of,
    last_word,
    recent_last_word,
    size,
    slices_seen,
    writes_in,
)
from agentsandbox.engine.merges import Merge
from agentsandbox.engine.reducers import fold
from agentsandbox.engine.views import View
from agentsandbox.engine.writes import MISSING, UNFOLDED, Write

_NONE: dict[str, Any] = {}
"""Never written to. Most scopes have no forked key, and each row that waits holds two scopes."""


class Versions:
    """A read looks at this frame's writes, then at `base`, then at what the frame's owner sees.

    Committed values are shared and never changed, with one exception: the list of an `append`
    key grows in place. Whoever keeps a value beyond the next event must copy it.
    """

    __slots__ = (
        "base",
        "carried",
        "doubtful",
        "earlier",
        "forked",
        "graph",
        "histories",
        "outputs",
        "parent",
        "parent_view",
        "reducers",
    )

    def __init__(
        self,
        parent: Self | None,
        parent_view: View,
        base: dict[str, Any],
        reducers: Mapping[str, str],
        graph: Graph | None = None,
    ) -> None:
        self.parent: Self | None = parent
        self.parent_view, self.base, self.reducers, self.graph = parent_view, base, reducers, graph
        self.histories: dict[str, History] = {}
        self.outputs: dict[str, Any] = {}
        """The result of each node that has ended."""
        self.forked: dict[str, Merge] = _NONE
        """The keys that parallel steps have written."""
        self.doubtful: dict[str, None] = _NONE
        """Those among them whose collision could fail the run, and not just be ambiguous."""
        self.carried: dict[str, Write] | None = None
        """In a loop, what the passes so far have written."""
        self.earlier: dict[str, Any] | None = None
        """In a loop, after its first pass: the latest result of each node."""

    def commit(self, label: int, view: View, writes: dict[str, Write]) -> None:
        order = 0
        for key, write in writes.items():
            write.label, write.view, write.order = label, view, order
            order += 1
            history = self.histories.get(key)
            if history is None:
                write.depth = 1
                self.histories[key] = [write]
                continue
            last = history[-1]
            if last.depth == len(history) and bisect(view, last.label) & 1:
                write.depth = last.depth + 1
            else:
                write.depth = UNPLACED
                if key not in self.forked:
                    if self.forked is _NONE:
                        self.forked, self.doubtful = {}, {}
                    self.forked[key] = Merge()
                    self._doubt(key, history)
            history.append(write)
            if key in self.forked:
                self._doubt(key, [write])

    def find(self, key: str, view: View) -> Any:
        """The key's value, which may be indirect."""
        scope = self
        while True:
            if key in scope.histories:
                history = scope.histories[key]
                last = history[-1]
                if last.depth == len(history) and bisect(view, last.label) & 1:
                    if last.value is not UNFOLDED:
                        return last.value
                    if last.depth > 1:
                        return scope._folded(key, history, [(0, len(history))])
                    last.value = fold(scope.reducers[key], key, scope.beneath(key), [last.given])
                    return last.value
                if len(view) > LONG and (recent := scope._recent(key, history, view)):
                    return recent.value
                if slices := slices_seen(history, view):
                    return scope._worked_out(key, history, slices)
            if key in scope.base:
                return scope.base[key]
            if scope.parent is None:
                return MISSING
            view = scope.parent_view
            scope = scope.parent

    def check(self, view: View) -> None:
        """Raises if writes that meet in this view collide."""
        for key in sorted(self.doubtful, key=str):
            self.find(key, view)

    def forget_merge(self, key: str) -> None:
        if key in self.forked:
            self.forked[key] = Merge()

    def beneath(self, key: str) -> Any:
        """The key's value before this frame wrote to it."""
        if key in self.base:
            return self.base[key]
        return self.parent.find(key, self.parent_view) if self.parent else MISSING

    def fold(self, key: str, value: Any, writes: list[Write]) -> Any:
        """`value` with what these writes give to a reducer key folded in, in graph order."""
        if len(writes) > 1:
            assert self.graph
            nodes = self.graph.nodes
            writes = sorted(writes, key=lambda write: nodes[write.label].rank)
        return fold(self.reducers[key], key, value, [write.given for write in writes])

    def _doubt(self, key: str, writes: list[Write]) -> None:
        if key not in self.reducers and key not in self.doubtful:
            for write in writes:
                if write.parts or not write.author.returned:
                    self.doubtful[key] = None

    def _recent(self, key: str, history: History, view: View) -> Write | None:
        """The write that holds the key's value, if the end of a long view is enough to tell."""
        last = recent_last_word(history, view)
        if last and last.value is UNFOLDED:
            before = last.view and recent_last_word(history, last.view)
            if not before or before.value is UNFOLDED:
                return None
            last.value = self.fold(key, before.value, [last])
        return last

    def _worked_out(self, key: str, history: History, slices: Slices) -> Any:
        if key in self.reducers:
            return self._folded(key, history, slices)
        last = last_word(history, slices)
        return last.value if last else self._merged(key, history, slices)

    def _folded(self, key: str, history: History, slices: Slices) -> Any:
        """Folds on from the last known value, where the writes since then were made in a line."""
        depth = size(slices)
        unfolded: list[Write] = []
        for at in (at for start, stop in reversed(slices) for at in range(stop - 1, start - 1, -1)):
            write = history[at]
            if depth_of(history, write) != depth - len(unfolded):
                value = self._merged(key, history, slices)
                break
            if write.value is not UNFOLDED:
                value = self.fold(key, write.value, unfolded) if unfolded else write.value
                break
            unfolded.append(write)
        else:
            value = self.fold(key, self.beneath(key), unfolded)
        if unfolded:
            unfolded[0].value = value
        return value

    def _merged(self, key: str, history: History, slices: Slices) -> Any:
        merge = self.forked[key]
        if merge.is_of(history, slices):
            return merge.value
        added = merge.added(history, slices)
        if key not in self.reducers:
            # Or each join in a chain of diamonds would go through the writes of all before it.
            known = still_standing(merge.writes) if added else []
            merge.writes = known + (added or writes_in(history, slices))
            merge.value = reconcile(key, self.beneath(key), merge.writes).value
        elif added and all(merge.begins(slices_seen(history, write.view)) for write in added):
            merge.value = self.fold(key, merge.value, added)
        else:
            merge.value = self.fold(key, self.beneath(key), writes_in(history, slices))
        merge.note(history, slices)
        return merge.value
