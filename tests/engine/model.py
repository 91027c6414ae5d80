"""A slow, sequential reading of the rules, which shares no code with the machine.

It runs all that could run, cancelled or not, and asks the times only who has won a race.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count
from math import inf

from tests.engine.changes import GONE, Aborted, Change, context_of, standing
from tests.engine.graphs import REDUCERS


class Ended(Exception):
    """A node with `end` has succeeded, and this is all that its graph keeps."""

    def __init__(self, at, view):
        self.at, self.view = at, view


@dataclass
class Place:
    """Where a graph runs: how its steps are named and ordered, and the names it adds."""

    prefix: str = ""
    suffix: str = ""
    order: tuple = ()
    names: tuple = ()

    def path(self, block):
        return f"{self.prefix}{block.entry}{self.suffix}{'#' * (block.kind == 'loop')}"


def in_graph_order(blocks):
    done, left = [], sorted(blocks, key=lambda block: block.position)
    while left:
        done.append(next(b for b in left if not any(b in targets(other) for other in left)))
        left.remove(done[-1])
    return done


def targets(block):
    return [*block.next, *([block.handler] if block.handler else [])]


def refuse_collisions(view, at):
    try:
        context_of(view)
    except Aborted:
        raise Aborted(at) from None


class Model:
    """`decided` and `ended` are the driver's times."""

    def __init__(self, pipeline, decided, ended):
        self.pipeline, self.numbers = pipeline, count()
        self.decided = defaultdict(lambda: inf, decided)
        self.ended = defaultdict(lambda: inf, ended)
        self.inputs, self.contexts = {}, {}
        self.aborted = self.cancelled = False
        self.due = {}
        """When each step that a race has decided must have had its outcome."""
        self.owed = set()
        """The items that must end, though their node has gone on."""
        try:
            self.result = context_of(self.whole(pipeline.blocks, "", Place(), frozenset(), None))
        except Aborted:
            self.result = None

    def whole(self, blocks, path, place, seen, given):
        """As far as an `end` reaches."""
        try:
            return self.graph(blocks, place, seen, given)[0]
        except Ended as end:
            self.due[path], self.cancelled = end.at, True
            return end.view

    def graph(self, blocks, place, seen, given):
        """The changes that a step after the graph would see, and the last block's live edges."""
        views, taken, times, stops = {}, {}, {}, []
        for rank, block in enumerate(in_graph_order(blocks)):
            sources = [other for other in blocks if block in targets(other)]
            live = [source for source in sources if block in taken.get(source, ())]
            join = block.settings.get("join", 0)
            if join and len(live) >= join:
                sources = live = sorted(live, key=times.get)[:join]
            if any(source not in views for source in sources):
                continue
            view = seen.union(*(views[source] for source in sources))
            values = {source.exit: taken[source][block] for source in live}
            value = values if len(values) > 1 else next(iter(values.values()), given)
            here = replace(place, order=(*place.order, rank))
            times[block] = max(map(times.get, sources), default=0)
            try:
                if live or not sources:
                    refuse_collisions(view, times[block])
                    times[block] = self.decided[place.path(block)]
                    view, taken[block] = self.block(block, here, view, value, len(live) < join)
                views[block] = view
            except (Aborted, Ended) as stop:
                self.aborted |= isinstance(stop, Aborted)
                stops.append(stop)
        sinks = [block for block in blocks if not set(targets(block)) & set(blocks)]
        if any(block not in views for block in sinks):
            raise min(stops, key=lambda stop: stop.at)
        final = seen.union(*(views[block] for block in sinks))
        refuse_collisions(final, max(self.ended[place.path(block)] for block in taken))
        return final, taken.get(blocks[-1], {})

    def block(self, block, place, view, given, too_few):
        if block.kind == "loop":
            return self.loop(block, place, view, given)
        path = place.path(block)
        if not too_few and block.settings.get("when") is False:
            return view, {} if block.kind == "router" else dict.fromkeys(block.next, given)
        if not too_few and block.kind == "router":
            self.note(path, place, view, given)
            routes = self.pipeline.script(block.id, path).routes
            return view, {b: given for b in [block.head, *block.next] if b and b.entry in routes}
        policy, result, after = block.settings.get("on_error", "abort"), None, view
        failed, at = too_few, self.decided[path]
        if "for_each" in block.settings and not failed:
            result, after, failed = self.items(block, path, place, view)
        elif not failed:
            try:
                result, after = self.once(block, path, place, view, given)
            except Aborted as abort:
                self.aborted |= block.kind == "group"
                failed, at = True, abort.at or at
        if failed and policy == "abort":
            raise Aborted(at)
        if failed and policy != "continue":
            result, after = None, view
        if "output_to_context" in block.settings and (not failed or result is not None):
            after = self.write(after, path, (*place.order, inf), ("results", block.id), result)
        if failed:
            return self.handle(block, place, view, after, given, result)
        if block.settings.get("end"):
            raise Ended(at, after)
        return after, dict.fromkeys(block.next, result)

    def handle(self, block, place, view, after, given, result):
        path, policy = place.path(block), block.settings["on_error"]
        after = self.write(after, path, (*place.order, inf), ("errors",), [f"{block.id}: "])
        anywhere = re.sub(r"#\d+", "", path)
        for change in standing(view):
            mine = f"{re.sub(r'#[0-9]+', '', change.step)}/".startswith(f"{anywhere}/")
            if mine and (change.path[0] != "results" or result is None):
                after = self.write(after, path, (*place.order, inf), change.path, GONE, True)
        if block.handler:
            return after, {block.handler: {"node": block.id, "input": given}}
        return after, dict.fromkeys(block.next if policy == "continue" else (), result)

    def loop(self, block, place, view, given):
        head, left = block.inside[0], {}
        for number in count(1):
            inner = replace(place, suffix=f"{place.suffix}#{number}", order=(*place.order, number))
            view, taken = self.graph(block.inside, inner, view, given)
            left |= taken
            if head not in taken:
                return view, left
            given = left.pop(head)
        return None

    def items(self, block, path, place, view):
        first, size = block.settings.get("first"), len(block.settings["for_each"])
        successes = {}
        for index, item in enumerate(block.settings["for_each"]):
            names = (*place.names, ("index", index), ("item", item))
            inner = replace(place, order=(*place.order, index), names=names)
            try:
                successes[index] = self.once(block, f"{path}[{index}]", inner, view, item)
            except Aborted:
                self.aborted |= block.kind == "group"
        kept = sorted(successes, key=lambda index: self.decided[f"{path}[{index}]"])[:first]
        if len(kept) == first and self.decided[path] < inf:
            self.due[path] = self.decided[f"{path}[{kept[-1]}]"]
            if block.settings.get("finish_rest"):
                self.owed.update(f"{path}[{index}]" for index in range(size))
            else:
                self.cancelled = True
        listed = sorted(kept) if first else range(size)
        results = [successes[index][0] if index in kept else None for index in listed]
        changes = [change for index in kept for change in successes[index][1]]
        after = view.union(it for it in changes if it.path[0] in (*REDUCERS, "errors"))
        return results, after, len(kept) < (first or size)

    def once(self, block, path, place, view, given):
        whole = "output_to_context" in block.settings and "for_each" not in block.settings
        if block.kind == "group":
            inner = replace(place, prefix=f"{path}/", suffix="")
            final = self.whole(block.inside, path, inner, view, given)
            own, context = final - view, context_of(final)
            keys = {change.path[0] for change in standing(own)}
            kept = [c for c in own if not whole or c.path[0] in (*REDUCERS, "errors")]
            result = {key: context[key] for key in keys if key in context}
            return result, view.union(replace(change, returned=True) for change in kept)
        context = self.note(path, place, view, given)
        script = self.pipeline.script(block.id, path)
        if script.fails:
            raise Aborted
        match script.edit:
            case "append", key, value:
                view = self.write(view, path, place.order, (key,), [value])
            case "put", key, name, value if key in context and context[key].get(name) != value:
                view = self.write(view, path, place.order, (key, name), value, read=True)
            case "pop", key, name if name in context[key]:
                view = self.write(view, path, place.order, (key, name), GONE, read=True)
            case "assign", key, value:
                view = self.write(view, path, place.order, (key,), value)
            case "delete", key:
                view = self.write(view, path, place.order, (key,), GONE)
        if isinstance(script.result, dict) and not whole:
            for key, value in script.result.items():
                view = self.write(view, path, place.order, (key,), value, returned=True)
        return script.result, view

    def note(self, path, place, view, given):
        self.inputs[path], self.contexts[path] = given, context_of(view, place.names)
        return self.contexts[path]

    def write(self, view, step, order, path, value, returned=False, read=False):
        after = frozenset(change.number for change in view)
        return view | {Change(step, order, after, path, value, returned, read, next(self.numbers))}


def comparable(value):
    """Without what the model leaves out: `<id>_output` keys, and the wording of errors."""
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {
        key: comparable(item)
        for key, item in value.items()
        if not key.endswith("_output") and key not in ("message", "type")
    }
    if "errors" in kept:
        kept["errors"] = list(dict.fromkeys(text.partition(":")[0] for text in kept["errors"]))
    return kept
