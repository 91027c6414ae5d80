"""A pipeline's graph, and how far a run has come in it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from agentsandbox.definition.links import is_router, rule_targets
from agentsandbox.engine import graph as compiled
from agentsandbox.engine.batches import Batch
from agentsandbox.modules.usage import NOTHING, Spending
from agentsandbox.runtime.inspection.spending import spent_by_node
from agentsandbox.server.reading.views import Tally, View
from agentsandbox.server.shapes import Shape
from agentsandbox.stores import FINISHED, Status

NodeStatus = Literal[
    "running",
    "retrying",
    "waiting",
    "ready",
    "failed",
    "stopped",
    "succeeded",
    "passed",
    "pending",
    "skipped",
]
_BY_URGENCY: tuple[NodeStatus, ...] = get_args(NodeStatus)


@dataclass
class GraphNode(Shape):
    id: str
    """With the ids of the nodes that nest it, as in `outer/inner`: the `node` of its steps."""
    name: str
    """Its own id."""
    kind: Literal["module", "router", "set", "group", "pipeline"]
    type: str | None
    parent: str | None
    """The node that nests it."""
    loop: str | None
    """The innermost loop that it is in, within that parent."""
    start: bool
    line: int | None
    """In the pipeline's text. A run does not keep it."""
    for_each: Any
    when: Any
    join: int
    """How many live edges start it; 0 waits for all."""
    on_error: Literal["abort", "continue", "skip", "goto"]


@dataclass
class GraphEdge(Shape):
    source: str
    target: str
    follows: bool
    """Live whenever the source succeeds."""
    routed: bool
    """Live when the source chooses it."""
    handles: bool
    """Live when the source fails."""
    back: bool
    """It asks a loop for another pass."""
    conditions: list[Any]
    """Of the router's rules that lead here."""
    default: bool
    """It is the router's default."""


@dataclass
class GraphLoop(Shape):
    id: str
    parent: str | None
    loop: str | None
    """The loop around it."""
    max_passes: int


@dataclass
class Graph(Shape):
    nodes: list[GraphNode] = field(default_factory=list)
    """Each comes before those that it nests."""
    edges: list[GraphEdge] = field(default_factory=list)
    loops: list[GraphLoop] = field(default_factory=list)


@dataclass
class NodeState(Shape):
    status: NodeStatus
    """The most urgent among its steps; with none, `pending`, or `skipped` once the run is over."""
    steps: dict[str, int]
    """How many have each status. A `for_each` is counted by its items."""
    passes: int
    """The most that its loop has made with it; 0 outside a loop."""
    items: int | None
    """How many a `for_each` was given."""
    seconds: float
    """Of the steps that have ended."""
    spent: Spending


@dataclass
class EdgeTaken(Shape):
    source: str
    target: str
    times: int


@dataclass
class RunGraph(Graph):
    """It also has the nodes of the pipelines and agents that the run has entered."""

    states: dict[str, NodeState] = field(default_factory=dict)
    """By the node's id."""
    taken: list[EdgeTaken] = field(default_factory=list)
    progress: float = 1
    """How much of the journal has been read; below 1 only with `partial`."""


def graph_of(plan: compiled.Plan) -> Graph:
    _Drawing(graph := Graph(), {}).plan(plan, None)
    return graph


def run_graph(view: View, status: Status) -> RunGraph:
    graph = RunGraph(progress=view.progress)
    _Drawing(graph, view.nested).plan(view.run.shared.main.plan, None)
    ledger, counts = view.run.ledger, node_counts(view, status)
    spent = spent_by_node(ledger, view.run.batch is not None) if ledger else {}
    items: Counter[str] = Counter()
    for step, report in view.trace.unended():
        if type(step) is Batch:
            items[report.node] += len(step.items)
    idle: NodeStatus = "skipped" if status in FINISHED and not view.behind else "pending"
    for node in graph.nodes:
        tally, steps = view.tallies.get(node.id) or Tally(), counts.get(node.id, {})
        # Between two items, a `for_each` has no step of its own that is counted.
        between = ["running"] if node.id in items and status == "running" else []
        graph.states[node.id] = NodeState(
            next((each for each in _BY_URGENCY if each in steps or each in between), idle),
            steps,
            tally.passes,
            None if node.for_each is None else (tally.items or 0) + items[node.id],
            tally.seconds,
            spent.get(node.id, NOTHING),
        )
    graph.taken = [EdgeTaken(*edge, times) for edge, times in view.taken.items()]
    return graph


def node_counts(view: View, status: Status) -> dict[str, dict[str, int]]:
    counts = {node: tally.statuses.copy() for node, tally in view.tallies.items()}
    for (_, node, _, _, step_status, *_), counted in view.unended(status == "interrupted"):
        if counted:
            counts.setdefault(node, Counter())[step_status] += 1
    return {node: dict(statuses) for node, statuses in counts.items()}


class _Drawing:
    def __init__(self, graph: Graph, nested: Mapping[str, compiled.Plan]) -> None:
        self._graph, self._nested = graph, nested

    def plan(self, plan: compiled.Plan, parent: str | None) -> None:
        assert plan.root.body
        self._body(plan, plan.root.body, parent)

    def _body(self, plan: compiled.Plan, body: compiled.Graph, parent: str | None) -> None:
        starts = {edge.target for edge in body.entries}
        self._nodes(plan, body, parent, None, starts, frozenset())

    def _nodes(
        self,
        plan: compiled.Plan,
        body: compiled.Graph,
        parent: str | None,
        loop: str | None,
        starts: set[compiled.Node],
        back: frozenset[compiled.Edge],
    ) -> None:
        prefix = f"{parent}/" if parent else ""
        for node in sorted(body.nodes, key=lambda node: node.position):
            name, spec = prefix + node.id, node.spec
            if node.kind is compiled.LOOP and node.body:
                name += f"#{len(self._graph.loops) + 1}"
                self._graph.loops.append(GraphLoop(name, parent, loop, node.max_passes))
                self._nodes(plan, node.body, parent, name, starts, back | node.body.back)
                continue
            kind: Any = node.kind.name.lower()
            place = (parent, loop, node in starts, plan.definition.problem(node.where, "").line)
            flow = (spec.for_each, spec.when, node.join, node.policy.on_error)
            self._graph.nodes.append(GraphNode(name, node.id, kind, spec.type, *place, *flow))
            self._graph.edges += _edges(node, prefix, back)
            if node.body:
                self._body(plan, node.body, name)
            elif name in self._nested:
                self.plan(self._nested[name], name)


def _edges(node: compiled.Node, prefix: str, back: frozenset[compiled.Edge]) -> list[GraphEdge]:
    edges = {
        edge.target.id: GraphEdge(
            prefix + node.id,
            prefix + edge.target.id,
            edge.follows,
            edge.routed,
            edge.handles,
            edge in back,
            conditions=[],
            default=False,
        )
        for edge in node.edges
    }
    for rule, key, _ in rule_targets(node.spec.config) if is_router(node.spec.type) else ():
        targets = rule[key] if isinstance(rule[key], list | tuple) else [rule[key]]
        for edge in filter(None, (edges.get(str(target)) for target in targets)):
            if key == "default":
                edge.default = True
            else:
                edge.conditions.append(rule.get("condition"))
    return list(edges.values())
