"""Orders an acyclic set of nodes, and works out what each can see."""

from collections.abc import Iterable
from heapq import heappop, heappush

from agentsandbox.engine.graph import LOOP, MODULE, ROUTER, SET, Edge, Graph, Node
from agentsandbox.engine.views import View, including, union

_UNSEEN, _OPENED = -1, -2


def lay_out(nodes: list[Node], entering: list[Edge], back: frozenset[Edge]) -> Graph:
    """The graph of `nodes`, which are in file order and among which each loop is one node."""
    holders: dict[str, Node] = {}
    for node in nodes:
        if node.kind is LOOP and node.body:
            holders |= dict.fromkeys(node.body.holders, node)
        else:
            holders[node.id] = node
    for edge in entering:
        holders[edge.target.id].sources[edge] = None
    sinks = _wire(nodes, holders, back)
    _rank(nodes)
    ordered = _label(sinks)
    ends: tuple[Node, ...] = ()
    if any(node.join or node.ends for node in nodes):
        _mark_races(ordered)
        ends = tuple(node for node in nodes if node.ends)
    _give_views(ordered)
    return Graph(
        nodes=ordered,
        entering=[(edge, holders[edge.target.id]) for edge in entering],
        sinks=sinks,
        final=None if ends else _seen_after(sinks),
        holders=holders,
        back=back,
        ends=ends,
    )


def _wire(nodes: list[Node], holders: dict[str, Node], back: frozenset[Edge]) -> list[Node]:
    """Gives the sinks: the nodes that have no edge, or one that leaves the graph."""
    sinks = []
    for node in nodes:
        wires, leaves, stays = [], False, False
        for edge in node.edges:
            target = None if edge in back else holders.get(edge.target.id)
            wires.append((edge, target))
            if target:
                target.sources[edge], stays = node, True
            else:
                leaves = True
        node.wires, node.exits = tuple(wires), leaves and not stays
        if leaves or not wires:
            sinks.append(node)
    return sinks


def _rank(nodes: list[Node]) -> None:
    """Takes the nodes in file order. One that has a source still to come is put off until then."""
    put_off: dict[Node, int] = {}
    ready: list[tuple[int, Node]] = []
    rank = 0
    for node in nodes:
        for source in node.sources.values():
            if source and source.rank < 0:
                put_off[node] = put_off.get(node, 0) + 1
        if node in put_off:
            continue
        while True:
            node.rank, rank = rank, rank + 1
            for _, target in node.wires:
                if target and target.depth <= node.depth:
                    target.depth = node.depth + 1
                if target and target in put_off:
                    put_off[target] -= 1
                    if not put_off[target]:
                        heappush(ready, (target.position, target))
            if not ready:
                break
            _, node = heappop(ready)


def _label(sinks: list[Node]) -> list[Node]:
    """Numbers each node right after its predecessors, which keeps views to few ranges.

    The longest ways come first, or the branches off a chain would cut its views into pieces.
    """
    ordered: list[Node] = []
    stack: list[Node | None] = [*_deepest_last(sinks)]
    while stack:
        node = stack.pop()
        if node and node.label == _UNSEEN:
            node.label, sources = _OPENED, node.sources.values()
            stack.append(node)
            stack += _deepest_last(sources) if len(sources) > 1 else sources
        elif node and node.label == _OPENED:
            node.label = len(ordered)
            ordered.append(node)
    return ordered


def _deepest_last(nodes: Iterable[Node | None]) -> list[Node]:
    """Of two that are as deep, the first comes later."""
    return sorted(filter(None, nodes), key=lambda node: -node.depth)[::-1]


def _mark_races(ordered: list[Node]) -> None:
    for node in reversed(ordered):
        node.contends = any(to and (to.join or to.contends) for _, to in node.wires)
        node.racing = node.contends and all(
            to is not None and (to.join > 0 or to.racing) for _, to in node.wires
        )


def _give_views(ordered: list[Node]) -> None:
    for node in ordered:
        if node.join:
            continue
        node.simple = not node.for_each and node.kind in (MODULE, ROUTER, SET)
        if len(node.sources) > 1:
            node.view = _seen_after([source for source in node.sources.values() if source])
            continue
        (source,) = node.sources.values()
        if not source or source.view is not None:
            node.view = including(source.view or (), source.label) if source else ()
            node.plain = not node.contends


def _seen_after(nodes: list[Node]) -> View | None:
    views = [including(node.view, node.label) for node in nodes if node.view is not None]
    if len(views) < len(nodes):
        return None
    return views[0] if len(views) == 1 else union(views)
