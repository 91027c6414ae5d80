"""How steps begin: a node whose edges have resolved, a pass of a loop, a nested graph, an item."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.failures import Failure
from agentsandbox.engine.frames import Frame, Taken
from agentsandbox.engine.graph import GROUP, LOOP, PIPELINE, Graph, Node
from agentsandbox.engine.scope import Scope
from agentsandbox.engine.steps import FAILING, HELD, OPEN, READY, LiveStep, Loop, Nest


class Starting:
    """A graph that is entered always has a step to run, so nothing here can end a frame."""

    steps: dict[str, LiveStep]
    """By path."""
    commands: deque[LiveStep]
    keys: set[str]
    """Every key that any frame has had, which spares most steps a search for their own."""

    def begin(self, frame: Frame, node: Node, live: Taken) -> None:
        path = f"{frame.prefix}{node.id}{frame.suffix}"
        if node.plain:
            (edge,) = node.sources
            view, given = node.view, live[edge]
        else:
            view, given = frame.view_of(node), _inputs(node, live)
        assert view is not None
        if node.simple:
            step = LiveStep(node, frame, path, frame.scope, view, given)
            self.steps[path] = frame.steps[node] = step
            self.commands.append(step)
            return
        make, kind = LiveStep, node.kind
        if node.for_each:
            make = Batch
        elif kind is GROUP or kind is PIPELINE:
            make = Nest
        elif kind is LOOP:
            make, path = Loop, f"{path}#"
        step = make(node, frame, path, frame.scope, view, given)
        self.steps[path] = frame.steps[node] = step
        if type(step) is Loop:
            scope = Scope(frame.scope, view, {}, frame.scope.reducers, node.body)
            scope.carried = {}
            step.state = OPEN
            # A loop races only for its head, so the head is what fails, under its own `on_error`.
            step = next(iter(self.begin_pass(step, scope, live).steps.values()))
        else:
            self.commands.append(step)
        if node.join and len(live) < node.join:
            cause = f"it needs {node.join} live edges, but only {len(live)} came"
            step.state, step.failure = FAILING, Failure("JoinError", [cause])

    def begin_pass(self, loop: Loop, scope: Scope, live: Taken) -> Frame:
        assert scope.graph
        loop.passes += 1
        suffix = f"{loop.frame.suffix}#{loop.passes}"
        loop.inner = frame = Frame(scope.graph, scope, loop, loop.frame.prefix, suffix)
        self._enter(frame, live)
        return frame

    def begin_graph(
        self,
        nest: Nest,
        graph: Graph,
        context: dict[str, Any],
        reducers: Mapping[str, str],
        given: Any,
        apart: bool,
    ) -> None:
        self.keys.update(context)
        scope = Scope(None if apart else nest.scope, nest.view, context, reducers, graph)
        nest.inner = frame = Frame(graph, scope, nest, f"{nest.path}/" if nest.path else "")
        self._enter(frame, dict.fromkeys(graph.entries, given))

    def begin_item(self, batch: Batch) -> None:
        node, index = batch.node, len(batch.results)
        if batch.of_rows:
            names, given = batch.items[index]
        else:
            given = batch.items[index]
            names = {"index": index, node.spec.as_: given}
        if batch.of_rows or not index:
            self.keys.update(names)
        scope = Scope(batch.scope, batch.view, names, batch.scope.reducers)
        make = Nest if node.kind is GROUP or node.kind is PIPELINE else LiveStep
        item = make(node, batch.frame, f"{batch.path}[{index}]", scope, (), given)
        item.batch, item.index = batch, index
        batch.results.append(None)
        batch.live[index] = self.steps[item.path] = item
        self.commands.append(item)
        if batch.held:
            self.release_held(batch)

    def release_held(self, batch: Batch) -> None:
        if batch.exhausted:
            for step in batch.held:
                if step.state is HELD:
                    step.state = READY
                    self.commands.append(step)
            batch.held = []

    def _enter(self, frame: Frame, live: Taken) -> None:
        frame.entry = live
        if head := frame.graph.head:
            self.begin(frame, head, live)
            return
        for node, edges in frame.resolve(frame.graph.entering, live).items():
            self.begin(frame, node, edges)


def _inputs(node: Node, live: Taken) -> Any:
    if len(live) == 1:
        (only,) = live.values()
        return only
    given = {edge.source.id: live[edge] for edge in node.sources if edge in live and edge.source}
    return given if len(given) > 1 else next(iter((given or live).values()))
