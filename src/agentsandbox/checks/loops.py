"""A loop's body is walked once, as its first pass, with all that any pass writes made unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsandbox.checks.branches import Choice, meet, somewhere_in
from agentsandbox.checks.effects import Effect, landing, module_effect, spread
from agentsandbox.checks.knowledge import Arrival, State
from agentsandbox.checks.sites import Region, Site
from agentsandbox.engine.graph import LOOP, PIPELINE, SET, Edge, Node

if TYPE_CHECKING:
    from agentsandbox.checks.nesting import Nested
    from agentsandbox.checks.walk import Walk


class LoopWrites:
    """The keys that a node may write, known before it is walked. None stands for any key."""

    def __init__(self, nested: Nested) -> None:
        self._nested = nested
        self._known: dict[Node, set[str] | None] = {}

    def of(self, node: Node) -> set[str] | None:
        if node not in self._known:
            # A pipeline that nests itself meets this entry.
            self._known[node] = None
            self._known[node] = self._find(node)
        return self._known[node]

    def _find(self, node: Node) -> set[str] | None:
        keys, whole = {node.output_key, *node.destination[:1]}, node
        if node.is_agent:
            return keys
        if node.kind is PIPELINE:
            if not (plan := self._nested.plan_of(node)):
                return None
            whole = plan.root
        if whole.body:
            if whole.has_output and (node.for_each or not node.destination):
                return None
            for inner in whole.body.nodes:
                if (found := self.of(inner)) is None:
                    return None
                keys |= found
            return keys
        if node.kind is SET:
            return keys | set(node.spec.config)
        effect = module_effect(node)
        if node.for_each:
            fields, _, unknown = spread(effect.result, node.binding.merge)
            effect = Effect(effect.result, effect.writes + fields, effect.opaque or unknown)
        else:
            effect = landing(node, effect, node.binding.merge)
        return None if effect.opaque else keys | {write.key for write in effect.writes}


def follow(walk: Walk, site: Site, entry: State, arrivals: dict[Edge, Arrival]) -> State:
    """Adds the edges that leave the loop to `arrivals`, and gives the state after it."""
    loop, keys = site.node, walk.survey.keys
    assert loop.kind is LOOP and loop.body
    written, touched = walk.loop_writes.of(loop), 0
    for name in written or ():
        touched |= keys[name].bit
    start = entry._replace(clear=0 if written is None else entry.clear & ~touched)
    entering = [edge for edge, _ in loop.body.entering if edge not in loop.body.back]
    # With several ways in, the first pass may start anywhere.
    plain = len({edge.target for edge in (*entering, *loop.body.back)}) == 1
    inner = {
        edge: Arrival(site.branch if plain else somewhere_in(site.branch), start)
        for edge in entering
    }
    region = Region(site.region.definition, loop.body, site)
    ends = walk.graph(region, inner)
    site.region.written |= region.written
    site.region.opaque |= region.opaque

    ever, expected = entry.ever, entry.expected
    for end in ends:
        ever |= end.state.ever
        expected |= end.state.expected if end.branch is site.branch else 0
    # A loop may be meant to go round at least once, so what each lap writes raises no doubt.
    for edge in loop.body.back:
        expected |= inner[edge].state.expected
    clear = 0 if region.opaque else entry.clear
    after = State(ever, ever, expected, entry.replaced, clear, entry.opaque or region.opaque)

    # The last pass takes no edge back. If every pass takes some edge, that one takes an exit.
    taken = {arrival.branch: 0 for arrival in inner.values()}
    leaves = plain and meet(taken)[0] is site.branch
    exits = {inner[edge].branch: None for edge in loop.edges}
    numbers = {branch: number for number, branch in enumerate(exits)}
    choice = Choice(site.branch, len(exits) + (not leaves))
    for edge in loop.edges:
        branch, state, _ = inner[edge]
        onward = branch if branch is site.branch else choice.branch([numbers[branch]])
        bits = expected | state.expected
        arrivals[edge] = Arrival(onward, after._replace(expected=bits))
    return after
