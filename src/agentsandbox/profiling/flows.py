"""Notes, during a replay, whose data each node used. It goes by node, over all of its steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from agentsandbox.engine.events import Succeeded
from agentsandbox.engine.graph import GROUP, LOOP, MODULE, ROUTER, SET, Edge, Graph, Node
from agentsandbox.engine.history import last_word, size, slices_seen, writes_in
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.engine.views import View, cover, including, sees
from agentsandbox.modules.registry import BUILTIN_WAITS
from agentsandbox.profiling.reads import ANY_OUTPUT, keys_named
from agentsandbox.profiling.spans import Span
from agentsandbox.values import fields_of

# Beyond this a reader is taken to need all before it, so that a read takes a bounded time.
_MOST_WRITERS = 64


class Flows:
    def __init__(self, sources: Iterable[Mapping[str, Any]]) -> None:
        self.take_input = {name for source in sources for name in source["take_input"]}
        """The module types that are given their step's input."""
        self.needs: dict[Node, set[Node]] = defaultdict(set)
        """For each node, those in its graph whose writes it read or replaced."""
        self.fed: set[Edge] = set()
        """The edges that brought an input which their target takes."""
        self.taken: dict[Edge, tuple[Graph, str]] = {}
        """The edges that were live, with their graph and the name of the node that nests it."""
        self.graphs: dict[Graph, None] = {}
        self.views: dict[Node, View] = {}
        self.pinned: dict[Graph, list[int]] = defaultdict(list)
        """A view of the nodes whose order some reader may depend on in an unknown way."""
        self.judged: set[Node] = set()
        """The nodes with a step of which all the reads are known."""
        self.acting: set[Node] = set()
        """The nodes that passed a point of no return."""
        self.waiting: set[Node] = set()
        self._keys: dict[Node, tuple[str, ...]] = {}
        self._takes: dict[Node, bool] = {}

    def begun(self, step: LiveStep, span: Span) -> None:
        node, frame = step.node, step.frame
        if not span.parent:
            return
        if node not in self._keys:
            self._keys[node], self._takes[node] = keys_named(node), self._takes_input(node)
        for key in self._keys[node]:
            self._read(step, key)
        if step.batch:
            return
        self.views[node], self.graphs[frame.graph] = step.view, None
        for edge, value in frame.live_edges(step).items():
            # An edge into a loop comes twice, and first in the graph around it.
            if edge not in self.taken:
                self.taken[edge] = frame.graph, span.parent.name
            if value is not None and self._takes[node]:
                self.fed.add(edge)

    def entered(self, nest: Nest) -> None:
        for key in nest.plan.definition.spec.inputs if nest.plan and nest.path else ():
            self._read(nest, key)

    def succeeded(self, step: LiveStep, span: Span, event: Succeeded) -> None:
        for key in event.read:
            self._read(step, key)
        if step.batch:
            return
        # Two writes to one key would collide if nothing ordered them.
        node, written = step.node, [key for key, _, _ in event.edits]
        if node.destination:
            written += node.destination[:1] if len(node.destination) == 1 else ()
        elif event.merge and node.kind is not ROUTER:
            fields = event.result if type(event.result) is dict else fields_of(event.result)
            written += [*(fields or ()), *filter(None, event.patches or ())]
        for key in written:
            if key in step.scope.histories and key not in step.scope.reducers:
                self._read(step, key)

    def waited(self, span: Span) -> None:
        self.waiting.update(each.node for each in span.and_outer())
        # The journal does not keep what a module read before it returned a `Wait`.
        span.sure &= span.node.spec.type in BUILTIN_WAITS

    def ended(self, span: Span) -> None:
        if span.status == "passed":
            return
        if span.sure and (span.nests or span.status == "succeeded"):
            if not span.nests or span.frames or span.items:
                self.judged.add(span.node)
        else:
            for each in span.and_outer():
                each.sure = False

    def _takes_input(self, node: Node) -> bool:
        """Whether it uses, or may hand on, what its predecessors gave."""
        spec = node.spec
        if node.kind is not LOOP:
            if spec.has_input or spec.input_from_context:
                return False
            if node.routes or node.kind is ROUTER or spec.when is not None:
                return True
            if node.for_each or node.kind is SET:
                return False
        if node.body and node.kind in (GROUP, LOOP):
            return any(first and self._takes_input(first) for _, first in node.body.entering)
        return node.kind is not MODULE or spec.type in self.take_input

    def _read(self, step: LiveStep, key: str) -> None:
        """In each graph around the step, the reader is the node that holds it."""
        for at in step.and_outer():
            scope = at.scope
            if scope.graph and self._read_in(at, scope.graph, key):
                return
            if key in scope.base and key not in scope.reducers:
                return

    def _read_in(self, step: LiveStep, graph: Graph, key: str) -> bool:
        """Whether the value comes wholly from this graph."""
        scope, node = step.scope, step.node
        if key == ANY_OUTPUT:
            cover(self.pinned[graph], including(step.view, node.label))
            return False
        if key in graph.output_keys:
            writer = graph.holders[graph.output_keys[key]]
            if sees(step.view, writer.label):
                self.needs[node].add(writer)
        history = scope.histories.get(key)
        if not history or not (slices := slices_seen(history, step.view)):
            return False
        last = last_word(history, slices)
        if last and last.parts is None and key not in scope.reducers:
            self.needs[node].add(graph.nodes[last.label])
            return True
        if size(slices) > _MOST_WRITERS:
            cover(self.pinned[graph], including(step.view, node.label))
        else:
            self.needs[node].update(graph.nodes[it.label] for it in writes_in(history, slices))
        return False
