"""The context of one frame, as a step reads it and as the frame hands it on."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Final

from agentsandbox.engine.collisions import reconcile
from agentsandbox.engine.history import History, last_word, slices_seen, writes_in
from agentsandbox.engine.reducers import fold
from agentsandbox.engine.versions import Versions
from agentsandbox.engine.views import View, sees
from agentsandbox.engine.writes import MISSING, UNFOLDED, Ambiguous, Author, Indirect, Write
from agentsandbox.errors import DataError

ERRORS: Final = "\0errors"
"""The run's errors are an `append` key with a name that no user can write."""


class Scope(Versions):
    __slots__ = ()

    def get(self, key: str, view: View) -> Any:
        """The value of a key, an `<id>_output` or `errors`; KeyError if there is none."""
        value = self.find(key, view)
        if not isinstance(value, Indirect):
            return value
        if value is not MISSING:
            return value.resolve(key)
        if key == "errors":
            return self.errors(view)
        if isinstance(key, str) and key.endswith("_output"):
            with suppress(KeyError):
                return self.output(key.removesuffix("_output"), view)
        raise KeyError(key)

    def errors(self, view: View) -> list[str]:
        found = self.find(ERRORS, view)
        return [] if found is MISSING else list(found.resolve(ERRORS))

    def output(self, node_id: str, view: View) -> Any:
        """The result of an earlier node, None if it gave none; KeyError if it is not earlier."""
        earlier = False
        for scope, seen in self.lineage(view):
            if holder := scope.graph and scope.graph.holders.get(node_id):
                visible = sees(seen, holder.label)
                if visible and node_id in scope.outputs:
                    return scope.outputs[node_id]
                if scope.earlier and node_id in scope.earlier:
                    return scope.earlier[node_id]
                earlier = earlier or visible or holder.contends or scope.earlier is not None
                earlier = earlier or bool(scope.graph and sees(seen, scope.graph.end_label))
                if earlier and scope.carried is None:
                    return None
        raise KeyError(node_id)

    def latest(self, key: str, view: View) -> Write | None:
        """The last write to the key that the view sees."""
        for scope, seen in self.lineage(view):
            if (history := scope.histories.get(key)) and (slices := slices_seen(history, seen)):
                return history[slices[-1][1] - 1]
            if key in scope.base:
                return scope.carried.get(key) if scope.carried else None
        return None

    def override(self, key: str, view: View, value: Any) -> None:
        """Rewrites the past, as if the value that the view sees had always been this one."""
        for scope, seen in self.lineage(view):
            history = scope.histories.get(key)
            writes = writes_in(history, slices_seen(history, seen)) if history else []
            scope.forget_merge(key)
            if not writes and (key in scope.base or not scope.parent):
                scope.base[key] = value
                writes = [scope.carried[key]] if scope.carried and key in scope.carried else []
            for write in writes:
                if isinstance(source := write.author.source, dict):
                    source = {**source, key: value}
                write.author = replace(write.author, read=(), source=source)
                write.value, write.parts = value, None
            if writes or key in scope.base:
                return

    def in_loops(self, view: View) -> dict[str, Write]:
        """For each key that an earlier pass wrote, one write that stands for all since then."""
        found: dict[str, Write] = {}
        for scope, seen in reversed(list(self.lineage(view))):
            for key, write in (scope.carried or {}).items():
                found[key] = write.after(found[key]) if key in found else write
            for key in found:
                if history := scope.histories.get(key):
                    for write in writes_in(history, slices_seen(history, seen)):
                        found[key] = write.after(found[key])
        return found

    def lineage(self, view: View) -> Iterator[tuple[Scope, View]]:
        scope: Scope | None = self
        while scope:
            yield scope, view
            view = scope.parent_view
            scope = scope.parent

    def listing(self, view: View, strict: bool = True, own: bool = False) -> dict[str, Any]:
        """The whole context, or with `own` just the keys written in this frame.

        Unless `strict`, a key whose writes cannot be merged is left out.
        """
        keys = [*(self.carried or ()), *self._written(view)] if own else self._keys(view)
        found: dict[str, Any] = dict.fromkeys(keys)
        for key in found:
            try:
                found[key] = self.find(key, view)
            except DataError:
                if strict:
                    raise
                found[key] = MISSING
        context = plain(found)
        if ERRORS in context:
            context.setdefault("errors", context.pop(ERRORS))
        return context

    def changes(self, view: View, strict: bool = True) -> dict[str, Write]:
        """All that the view sees written in a frame that has ended, as the writes of one step."""
        changes = {}
        for key in self._written(view):
            try:
                changes[key] = self._change(key, self.histories[key], view)
            except DataError:
                if strict:
                    raise
        return changes

    def end_pass(self, view: View, strict: bool = True) -> None:
        """Folds the pass that has ended into `base`, so that a long loop's memory stays flat."""
        carried = self.carried
        assert self.graph and carried is not None
        changes = self.changes(view, strict)
        for key, write in changes.items():
            if key not in self.reducers:
                self.base[key] = write.value
                whole = write.parts is None or key not in carried
                carried[key] = write if whole else write.after(carried[key])
                continue
            try:
                value = self.find(key, view)
                if key in carried:
                    write.given = fold(self.reducers[key], key, carried[key].given, [write.given])
            except DataError:
                if strict:
                    raise
            else:
                self.base[key], carried[key] = value, write
            # A second try, after a later key has raised, must not fold this one in again.
            del self.histories[key]
        results = self.outputs
        if self.graph.final is None:
            holders = self.graph.holders
            results = {name: results[name] for name in results if sees(view, holders[name].label)}
        if self.earlier is None:
            self.earlier = {}
        self.earlier |= results
        self.histories, self.outputs = {}, {}
        if self.forked:
            self.forked, self.doubtful = {}, {}

    def _change(self, key: str, history: History, view: View) -> Write:
        last = history[-1]
        reduced = key in self.reducers
        if last.depth == len(history) and sees(view, last.label):
            if not reduced and (last.depth == 1 or last.parts is None):
                return last
            if last.depth == 1:
                return Write(UNFOLDED, last.author, None, last.given)
            slices = [(0, len(history))]
        else:
            slices = slices_seen(history, view)
        writes = writes_in(history, slices)
        if reduced:
            return Write(UNFOLDED, writes[-1].author, None, self.fold(key, MISSING, writes))
        change = reconcile(key, self.beneath(key), writes)
        if seen_all := last_word(history, slices):
            # The same value, but with its keys in the order that the steps saw.
            change.value = seen_all.value
        return change

    def _keys(self, view: View) -> list[str]:
        keys = self.parent._keys(self.parent_view) if self.parent else []
        keys += self.base
        if self.histories:
            keys += self._written(view)
        return keys

    def _written(self, view: View) -> Collection[str]:
        """This frame's keys that the view sees, in an order that timing cannot change."""
        if self.graph and view is self.graph.line:
            # It sees them all, and they came in that order.
            return self.histories.keys()
        places = {}
        for key, history in self.histories.items():
            first = history[0]
            if key in self.forked or not sees(view, first.label):
                if not (slices := slices_seen(history, view)):
                    continue
                first = history[slices[0][0]]
            assert self.graph
            places[key] = (self.graph.nodes[first.label].rank, first.order)
        return sorted(places, key=places.__getitem__) if len(places) > 1 else places


def plain(found: dict[str, Any]) -> dict[str, Any]:
    """Without deleted keys, and with each ambiguous key replaced by its authors' results."""
    context = {}
    authors: list[Author] = []
    for key, value in found.items():
        if not isinstance(value, Indirect):
            context[key] = value
        elif isinstance(value, Ambiguous):
            authors += value.authors
        elif value is not MISSING:
            context[key] = list(value.resolve(key))
    if authors:
        for author in sorted(authors, key=lambda author: author.node.position):
            context[author.node.output_key] = author.result
    return context
