"""Finds where a list of nodes starts, and refuses edges that could never run to an end."""

from agentsandbox.engine.cycles import components, is_cycle, reach, runs_forwards
from agentsandbox.engine.graph import Edge, Graph, Node
from agentsandbox.engine.layout import lay_out
from agentsandbox.engine.loops import LoopFolder, Unbuildable


def arrange(nodes: list[Node], starts: list[Node], folder: LoopFolder) -> Graph:
    """`starts` are those that the user has named, if any."""
    forwards = runs_forwards(nodes)
    if not forwards:
        _refuse_endless_cycles(nodes)
    if starts:
        _refuse_unreachable(nodes, starts)
    elif forwards:
        entered = {edge.target for node in nodes for edge in node.edges}
        starts = [node for node in nodes if node not in entered]
    else:
        starts = _natural_starts(nodes)
    entering = [Edge(None, node) for node in starts]
    if any(node.join for node in nodes):
        _refuse_hopeless_races(nodes, entering)
    return lay_out(nodes, entering, frozenset()) if forwards else folder.fold(nodes, entering)


def _targets(node: Node) -> list[Node]:
    return [edge.target for edge in node.edges]


def followers(node: Node) -> list[Node]:
    return [edge.target for edge in node.follows]


def _refuse_endless_cycles(nodes: list[Node]) -> None:
    for group in components(nodes, followers):
        if is_cycle(group, followers):
            members, node = set(group), group[0]
            walk: dict[Node, Edge] = {}
            while node not in walk:
                walk[node] = last = next(edge for edge in node.follows if edge.target in members)
                node = last.target
            names = [step.id for step in walk]
            cycle = " -> ".join([*names[names.index(node.id) :], node.id])
            raise Unbuildable(
                last.where,
                f'these nodes form a cycle of "next" edges that would never end: {cycle}.',
                "Remove one of the edges, or close the loop with a router that can leave it.",
            )


def _natural_starts(nodes: list[Node]) -> list[Node]:
    """The nodes with no incoming edge, and the first node of each loop that nothing enters."""
    groups = components(nodes, _targets)
    group_of = {node: number for number, group in enumerate(groups) for node in group}
    entered = {
        target for node in nodes for target in _targets(node) if group_of[target] != group_of[node]
    }
    first = nodes[0]
    if first not in entered and (entries := entered.intersection(groups[group_of[first]])):
        entry = min(entries, key=lambda node: node.position)
        raise Unbuildable(
            first.where,
            f'node "{first.id}" is first in the file, but is on a loop that is entered at '
            f'"{entry.id}", so where to begin is unclear.',
            'Name the nodes that begin the run under "start".',
        )
    starts = [group[0] for group in groups if entered.isdisjoint(group)]
    return sorted(starts, key=lambda node: node.position)


def _refuse_unreachable(nodes: list[Node], starts: list[Node]) -> None:
    reached = set(reach(starts, _targets, set()))
    if lost := [node for node in nodes if node not in reached]:
        names = ", ".join(f'"{node.id}"' for node in lost[:10])
        raise Unbuildable(
            lost[0].where,
            f'nothing leads from "start" to {names}, which can never run.',
            'Add an edge to it, add it to "start", or remove it.',
        )


def _refuse_hopeless_races(nodes: list[Node], entering: list[Edge]) -> None:
    incoming = dict.fromkeys(nodes, 0)
    for edge in (*entering, *(edge for node in nodes for edge in node.edges)):
        incoming[edge.target] += 1
    for node in nodes:
        if node.join > incoming[node]:
            raise Unbuildable(
                (*node.where, "join"),
                f'node "{node.id}" waits for {node.join} edges but has only {incoming[node]}, '
                "so it can never run.",
                'Lower "join", or add edges to it.',
            )
