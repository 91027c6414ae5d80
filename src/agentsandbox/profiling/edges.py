"""Finds the edges that carried no data, and what removing each would save."""

from collections.abc import Collection, Iterator
from itertools import islice

from agentsandbox.engine.graph import LOOP, MODULE, Edge, Graph, Node
from agentsandbox.engine.views import sees
from agentsandbox.profiling.flows import Flows
from agentsandbox.profiling.recording import Recording
from agentsandbox.profiling.reports import IdleEdge
from agentsandbox.profiling.rescheduling import Schedule
from agentsandbox.profiling.spans import Span

# Rescheduling for every edge would take quadratic time, so the likeliest go first.
_EFFORT = 600_000
_FEWEST_RESCHEDULED = 3
_MOST_READERS_NAMED = 3


def idle_edges(recording: Recording, critical: Collection[Span]) -> list[IdleEdge]:
    flows = recording.flows
    if not (idle := [edge for edge in flows.taken if _is_idle(edge, flows)]):
        return []
    graphs = flows.graphs
    gates = {node: gate for graph in graphs for node, gate in _gates(graph).items()}
    after = {node: {gate} for node, gate in gates.items()}
    for node, writers in flows.needs.items():
        after[node] = writers | after.get(node, set())
    schedule = Schedule(recording, {node: it for it in graphs for node in it.nodes}, after)
    as_recorded, binding = schedule.duration(), set(schedule.binding)
    promise = _promise(critical, recording.last.at)
    idle.sort(key=lambda edge: -promise.get(_ends(edge, flows)[1], -1))
    used = {writer for writers in flows.needs.values() for writer in writers}
    used.update(edge.source for edge in flows.fed if edge.source)
    limited, found, rescheduled = bool(recording.places.of_attempts), [], 0
    for edge in idle:
        source, target = _ends(edge, flows)
        within = f"{name}/" if (name := flows.taken[edge][1]) else ""
        found.append(report := IdleEdge(within + source.id, within + target.id, 0.0))
        if edge in binding and (rescheduled < _FEWEST_RESCHEDULED or schedule.effort < _EFFORT):
            report.saves = max(0.0, as_recorded - schedule.duration(without=edge))
            rescheduled += 1
        elif edge in binding and (limited or target in promise):
            report.saves = None
        if source in flows.acting or source.policy.at_most_once:
            report.caveats.append(f'"{source.id}" has a side effect, which may have to come first.')
        elif source not in used and (source.kind is MODULE or source.body):
            report.caveats.append(
                f'Nothing used what "{source.id}" gave, so it may be there for its side effect.'
            )
        if gate := gates.get(source):
            report.caveats.append(f'"{gate.id}" decides whether "{target.id}" runs; keep that so.')
        if report.saves:
            report.caveats += islice(_later_readers(source, target, flows), _MOST_READERS_NAMED)
    return sorted(found, key=lambda each: (-(each.saves or 0), each.saves is not None))


def _ends(edge: Edge, flows: Flows) -> tuple[Node, Node]:
    """A loop stands for the node in it that the edge leads to."""
    assert edge.source
    return edge.source, flows.taken[edge][0].holders[edge.target.id]


def _is_idle(edge: Edge, flows: Flows) -> bool:
    graph = flows.taken[edge][0]
    # The edges in a loop are what makes it one.
    if not edge.source or graph.back or edge in flows.fed or _decides(edge):
        return False
    # Where a node may end the graph, the edges also decide what that cancels and keeps.
    if graph.ends:
        return False
    source, target = _ends(edge, flows)
    if target.sources.get(edge) is not source or source in flows.waiting or target.join:
        return False
    if not flows.judged.issuperset((source, target)):
        return False
    if sees(flows.pinned.get(graph, ()), target.label):
        return False
    writers, view = flows.needs.get(target, ()), flows.views[source]
    return source not in writers and not any(sees(view, each.label) for each in writers)


def _decides(edge: Edge) -> bool:
    """Whether the edge may be dead although its source has run."""
    assert edge.source
    return not edge.follows or edge.source.policy.on_error in ("skip", "goto")


def _gates(graph: Graph) -> dict[Node, Node]:
    """For each node that may be skipped, the last node before it with a say in that."""
    gates: dict[Node, Node] = {}
    for node in graph.nodes:
        found = [
            source
            if source and (source.kind is LOOP or _decides(edge))
            else source and gates.get(source)
            for edge, source in node.sources.items()
        ]
        if found and all(found):
            gates[node] = max(filter(None, found), key=lambda gate: gate.label)
    return gates


def _promise(critical: Collection[Span], duration: float) -> dict[Node, float]:
    """A step can start no sooner than the run, and gains at most what the path has left."""
    promise: dict[Node, float] = {}
    for span in critical:
        start = span.moments[0].since if span.moments else 0
        for each in span.and_outer():
            promise[each.node] = max(promise.get(each.node, 0), min(start, duration - start))
    return promise


def _later_readers(source: Node, target: Node, flows: Flows) -> Iterator[str]:
    """Those after the target that see a key by way of this edge."""
    view, later, seen = flows.views[source], [target], {target}
    for node in later:
        if writers := flows.needs.get(node):
            for writer in sorted(writers.difference(node.sources.values()), key=lambda it: it.rank):
                if writer is source or sees(view, writer.label):
                    yield f'"{node.id}" uses what "{writer.id}" wrote, and must still follow it.'
        for _, follower in node.wires:
            if follower and follower not in seen:
                seen.add(follower)
                later.append(follower)
