"""Finds the loops among a list of nodes, and folds each into one node."""

from dataclasses import dataclass, field

from agentsandbox.engine.cycles import components, is_cycle, reach
from agentsandbox.engine.graph import LOOP, Edge, Graph, Node, Policy, Where
from agentsandbox.engine.layout import lay_out

MAX_LOOP_DEPTH = 64


class Unbuildable(Exception):
    """The edges make no graph that can run."""

    def __init__(self, where: Where, cause: str, remedy: str) -> None:
        self.where, self.cause, self.remedy = where, cause, remedy


@dataclass(slots=True, eq=False)
class _Loop:
    cycle: set[Node]
    entering: list[Edge]
    body: list[Node]


@dataclass(slots=True)
class LoopFolder:
    max_passes: int
    loops: list[Node] = field(default_factory=list)

    def fold(
        self,
        nodes: list[Node],
        entering: list[Edge],
        back: frozenset[Edge] = frozenset(),
        depth: int = 0,
    ) -> Graph:
        incoming: dict[Node, list[Edge]] = {node: [] for node in nodes}
        for edge in entering:
            incoming[edge.target].append(edge)
        targets: dict[Node, list[Node]] = {node: [] for node in nodes}
        for node in nodes:
            for edge in node.edges:
                if edge.target in incoming and edge not in back:
                    incoming[edge.target].append(edge)
                    targets[node].append(edge.target)

        units: list[Node] = []
        loops: list[_Loop] = []
        loop_of: dict[Node | None, _Loop] = {}
        for group in components(nodes, targets.__getitem__):
            members = set(group)
            feeding = [
                edge
                for node in group
                for edge in incoming[node]
                if edge.source not in members or edge in back
            ]
            if loop := _hangs_off(feeding, loop_of):
                loop.body += group
            elif is_cycle(group, targets.__getitem__):
                loops.append(loop := _Loop(members, feeding, group))
            else:
                units += group
                continue
            loop_of.update(dict.fromkeys(group, loop))
        units += [self._fold_loop(loop, back, depth) for loop in loops]
        return lay_out(sorted(units, key=lambda node: node.position), entering, back)

    def _fold_loop(self, loop: _Loop, outer_back: frozenset[Edge], depth: int) -> Node:
        head = _head(loop)
        if depth >= MAX_LOOP_DEPTH:
            raise Unbuildable(
                head.where,
                f'the loop at node "{head.id}" is nested more than {MAX_LOOP_DEPTH} deep.',
                "Send the edges that go back to fewer nodes, or to one router.",
            )
        body = sorted(loop.body, key=lambda node: node.position)
        members = set(body)
        edges = [edge for node in body for edge in node.edges]
        back = [edge for edge in edges if edge.target is head]
        unit = Node(head.id, LOOP, head.spec, head.where, head.position, Policy())
        unit.max_passes = self.max_passes
        unit.edges = tuple(e for e in edges if e.target not in members or e in outer_back)
        if all(edge.target is head for edge in loop.entering):
            # The race is among the edges that enter; a later pass needs just one edge back.
            unit.join, unit.cancel_rest = min(head.join, len(loop.entering)), head.cancel_rest
            head.join, head.cancel_rest = int(head.join == 1), False
        self.loops.append(unit)
        unit.body = self.fold(body, [*loop.entering, *back], frozenset(back), depth + 1)
        unit.ends = bool(unit.body.ends)
        return unit


def _hangs_off(feeding: list[Edge], loop_of: dict[Node | None, _Loop]) -> _Loop | None:
    """The loop in whose every pass these edges' target runs, if it is fed by nothing else."""
    loop = loop_of.get(feeding[0].source)
    if not loop or any(loop_of.get(edge.source) is not loop for edge in feeding):
        return None
    from_cycle = [edge for edge in feeding if edge.source in loop.cycle]
    if not all(edge.follows for edge in from_cycle):
        return None
    for edge in from_cycle:
        if edge.source and any(out.target in loop.cycle for out in edge.source.routes.values()):
            raise Unbuildable(
                edge.where,
                f'node "{edge.target.id}" is in the "next" of "{edge.source.id}", which routes '
                "a loop, so it would run in every pass.",
                f'To run it when the loop ends, write "default: {edge.target.id}" in the '
                'router\'s config, or list it under "routes".',
            )
    return loop


def _head(loop: _Loop) -> Node:
    """The first entry in the file that no other entry reaches by `next` edges."""

    def follow(node: Node) -> list[Node]:
        return [edge.target for edge in node.follows if edge.target in loop.cycle]

    entries = {edge.target for edge in loop.entering}
    reached = reach({target for entry in entries for target in follow(entry)}, follow, set())
    return min(entries.difference(reached), key=lambda node: node.position)
