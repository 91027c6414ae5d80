"""Compiles a definition into a plan, and refuses a graph that cannot run."""

from collections.abc import Callable, Sequence
from dataclasses import fields

from agentsandbox.definition import (
    Definition,
    Goto,
    NodeSpec,
    Settings,
)
from agentsandbox.definition.links import is_router, links
from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.arranging import arrange, followers
from agentsandbox.engine.cycles import reach
from agentsandbox.engine.graph import (
    GROUP,
    MODULE,
    PIPELINE,
    ROUTER,
    Edge,
    Graph,
    Kind,
    Node,
    Plan,
    Policy,
    Where,
)
from agentsandbox.engine.layout import lay_out
from agentsandbox.engine.loops import LoopFolder, Unbuildable
from agentsandbox.engine.policies import (
    DEFAULT_ITEMS_AT_ONCE,
    DEFAULT_MAX_FAILURES,
    finite,
    policy_of,
)
from agentsandbox.errors import PipelineError, Problem, did_you_mean

ROWS = "rows"

_SETTINGS = frozenset(field.name for field in fields(Settings))
_UNSET = Policy()


def compile_plan(definition: Definition, kind_of: Callable[[str], Kind]) -> Plan:
    """`kind_of` tells the engine's own node types from modules that have taken their names."""
    spec = definition.spec
    compiler = _Compiler(definition, kind_of)
    with collector_paused():
        body = compiler.graph(spec.modules, spec.start, spec.max_passes, ())
    if compiler.problems:
        raise PipelineError(*compiler.problems)
    root = _whole(definition, "", Policy(timeout=finite(spec.timeout)), body)
    root.has_output = spec.has_output
    return Plan(definition, root, compiler.nodes, compiler.loops)


def per_row(plan: Plan) -> Plan:
    """The plan that runs `plan` once for each row of a batch."""
    spec = plan.definition.spec
    policy = Policy(
        concurrency=max(DEFAULT_ITEMS_AT_ONCE, spec.concurrency or 0),
        max_failures=spec.defaults.max_failures or DEFAULT_MAX_FAILURES,
    )
    rows = _whole(plan.definition, ROWS, policy, plan.root.body)
    rows.for_each, rows.has_output = True, spec.has_output
    body = lay_out([rows], [Edge(None, rows)], frozenset())
    root = _whole(plan.definition, "", plan.root.policy, body)
    return Plan(plan.definition, root, plan.nodes, plan.loops)


def _whole(definition: Definition, name: str, policy: Policy, body: Graph | None) -> Node:
    spec = NodeSpec(id=name, modules=definition.spec.modules)
    return Node(name, GROUP, spec, (), 0, policy, body, output_key=f"{name}_output")


class _Compiler:
    def __init__(self, definition: Definition, kind_of: Callable[[str], Kind]) -> None:
        self.definition = definition
        self.kind_of = kind_of
        self.problems: list[Problem] = []
        self.nodes: list[Node] = []
        self.loops: list[Node] = []
        self._defaults = definition.spec.defaults
        self._usual: dict[tuple[bool, ...], Policy] = {}
        """For the nodes that have no settings of their own."""

    def graph(
        self, specs: Sequence[NodeSpec], start: Sequence[str], max_passes: int, where: Where
    ) -> Graph | None:
        within = (*where, "modules")
        nodes = [
            self._node(spec, (*within, position), position, max_passes)
            for position, spec in enumerate(specs)
        ]
        by_id = {node.id: node for node in nodes}
        for node in nodes:
            self._connect(node, by_id)
        folder = LoopFolder(max_passes)
        try:
            self._add_default_handler(by_id, top=not where)
            for node in nodes:
                node.policy = self._policy(node)
            return arrange(nodes, [by_id[name] for name in dict.fromkeys(start)], folder)
        except Unbuildable as error:
            self.problems.append(self.definition.problem(error.where, error.cause, error.remedy))
            return None
        finally:
            self.loops += folder.loops

    def _node(self, spec: NodeSpec, where: Where, position: int, max_passes: int) -> Node:
        kind = GROUP if spec.type is None else self.kind_of(spec.type)
        node = Node(spec.id, kind, spec, where, position, _UNSET)
        self.nodes.append(node)
        node.output_key, node.steers = f"{spec.id}_output", kind is ROUTER
        if spec.is_ordinary:
            return node
        node.for_each, node.has_output = spec.for_each is not None, spec.has_output
        node.first, node.finish_rest = spec.first or 0, spec.finish_rest
        if spec.end:
            node.ends = node.steers = True
        if spec.output_to_context:
            node.destination = tuple(spec.output_to_context.split("."))
        if spec.join != "all":
            node.join, node.cancel_rest = spec.join, spec.cancel_rest
        if spec.modules is not None:
            node.body = self.graph(spec.modules, spec.start, spec.max_passes or max_passes, where)
        return node

    def _policy(self, node: Node) -> Policy:
        defaults = self._defaults
        if not _SETTINGS.isdisjoint(node.spec.written) or defaults.on_error:
            return policy_of(node, defaults)
        sort = (node.kind is MODULE, node.for_each, bool(node.routes))
        return self._usual.get(sort) or self._usual.setdefault(sort, policy_of(node, defaults))

    def _add_default_handler(self, by_id: dict[str, Node], top: bool) -> None:
        """`defaults.on_error.goto` holds for the nodes beside the handler that do not follow it."""
        goto = self._defaults.on_error
        if not isinstance(goto, Goto):
            return
        where = ("defaults", "on_error")
        if handler := by_id.get(goto.goto):
            exempt = set(reach([handler], followers, set()))
            for node in by_id.values():
                if node.spec.on_error is None and node not in exempt:
                    edge = next((edge for edge in node.edges if edge.target is handler), None)
                    if not edge:
                        node.edges += (edge := Edge(node, handler),)
                    edge.handles = True
        elif top:
            cause = f'"defaults" sends errors to "{goto.goto}", which is not a node.'
            raise Unbuildable(where, cause, did_you_mean(goto.goto, by_id, "Add that node."))

    def _connect(self, node: Node, by_id: dict[str, Node]) -> None:
        spec = node.spec
        if not (spec.routes or spec.on_error or is_router(spec.type)):
            node.edges = node.follows = tuple([Edge(node, by_id[name], True) for name in spec.next])
            return
        edges: dict[str, Edge] = {}
        for link in links(spec):
            if link.target not in edges:
                edges[link.target] = Edge(node, by_id[link.target])
            edge = edges[link.target]
            edge.routed |= link.kind == "route"
            edge.handles |= link.kind == "goto"
            edge.follows = (edge.follows or link.kind == "next") and not edge.routed
        node.edges = tuple(edges.values())
        node.follows = tuple(edge for edge in node.edges if edge.follows)
        node.routes = {name: edge for name, edge in edges.items() if edge.routed}
        node.steers |= bool(node.routes)
        if node.routes and (node.for_each or node.kind in (GROUP, PIPELINE)):
            self.problems.append(
                self.definition.problem(
                    node.where,
                    f'node "{node.id}" cannot route, since it nests other steps or has "for_each".',
                    'Put a router after it, or inside its "modules".',
                )
            )
