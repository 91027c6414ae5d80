"""One execution of a graph: the run's own, a pass of a loop, an item or a nested pipeline."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

from agentsandbox.engine.failures import Failure
from agentsandbox.engine.graph import Edge, Graph, Node, Wire
from agentsandbox.engine.scope import Scope
from agentsandbox.engine.steps import Holder, LiveStep
from agentsandbox.engine.views import EVERYTHING, View, including, union
from agentsandbox.errors import DataError

Taken = Mapping[Edge, Any]
"""The live edges, each with the value that it carries. All others are dead."""

NONE_TAKEN: Final[Taken] = {}

Ready = dict[Node, Taken]
"""The nodes that can start, each with its live edges; a plain node with all of its source's."""


@dataclass(slots=True)
class _Join:
    unresolved: int
    live: dict[Edge, Any]
    doom: dict[Failure, None] | None = None
    view: View | None = None
    """Set once the node has started, been skipped or been cancelled."""
    cancelled: bool = False


class Frame:
    """Resolves edges, and says which nodes they make ready."""

    __slots__ = (
        "cancelled",
        "ended",
        "entry",
        "failures",
        "graph",
        "joins",
        "leaving",
        "owner",
        "prefix",
        "scope",
        "steps",
        "stopping",
        "suffix",
    )

    entry: Taken
    """The live edges with which it began."""

    def __init__(
        self, graph: Graph, scope: Scope, owner: Holder | None, prefix: str, suffix: str = ""
    ) -> None:
        self.graph, self.scope, self.owner = graph, scope, owner
        self.prefix, self.suffix = prefix, suffix
        self.steps: dict[Node, LiveStep] = {}
        self.joins: dict[Node, _Join] = {}
        self.leaving: dict[Edge, Any] = {}
        self.cancelled: list[LiveStep] = []
        """Steps that have lost a race with `cancel_rest`, for the machine to stop."""
        self.failures: dict[int, Failure] = {}
        """By the rank of the node, so that timing does not order them."""
        self.stopping = False
        self.ended: View | None = None
        """The final view, once a node with `end` has succeeded."""

    def resolve(self, wires: Sequence[Wire], taken: Taken, doom: Collection[Failure] = ()) -> Ready:
        """Resolves `wires`, then those of each node that is skipped as a result.

        `doom` is a failure on a racing branch. It travels on, and stops the frame only if it gets
        past the race, that is, if the branch turns out to have been needed.
        """
        ready: Ready = {}
        pending = [(wires, taken, doom)]
        for wires, taken, doom in pending:
            for edge, node in wires:
                if node is None:
                    if edge in taken:
                        self.leaving[edge] = taken[edge]
                elif node.plain:
                    if edge in taken:
                        ready[node] = taken
                    else:
                        pending.append((node.wires, NONE_TAKEN, ()))
                elif join := self._arrive(node, edge, taken, doom):
                    won = 0 < node.join == len(join.live)
                    join.view = view = self._view(node, join, won)
                    failed: Collection[Failure] = () if won else join.doom or ()
                    if join.live and not failed and self.scope.doubtful:
                        failed = self._collisions(view)
                    if join.live and not failed:
                        ready[node] = join.live
                    elif failed and not node.racing:
                        self.failures[node.rank] = Failure.together(list(failed))
                    else:
                        pending.append((node.wires, NONE_TAKEN, failed))
                    if won and node.cancel_rest:
                        pending += [(n.wires, NONE_TAKEN, ()) for n in self._cancel(node, ready)]
        return ready

    def fail_at_end(self, failure: Failure) -> None:
        """Records a failure that is no one node's."""
        self.failures[len(self.graph.nodes)] = failure
        self.stopping = True

    def end_after(self, step: LiveStep) -> None:
        """Keeps only what the step saw and wrote, so that timing decides no more than who ends."""
        self.ended = including(including(step.view, step.node.label), self.graph.end_label)

    def view_of(self, node: Node) -> View | None:
        return self.joins[node].view if node in self.joins else node.view

    def live_edges(self, step: LiveStep) -> Taken:
        """Those that a step began with."""
        node = step.node
        if node.plain:
            return dict.fromkeys(node.sources, step.input)
        if node in self.joins:
            return self.joins[node].live
        return {edge: self.entry[edge] for edge in node.sources if edge in self.entry}

    def final_view(self) -> View:
        if self.stopping or self.steps:
            return EVERYTHING
        final = self.graph.final
        return (self.ended or self._after(self.graph.sinks)) if final is None else final

    def _arrive(
        self, node: Node, edge: Edge, taken: Taken, doom: Collection[Failure]
    ) -> _Join | None:
        """The node's join, if this edge decides it."""
        join = self.joins.get(node)
        if join is None:
            join = self.joins[node] = _Join(len(node.sources), {})
        elif join.view is not None:
            return None
        join.unresolved -= 1
        if edge in taken:
            join.live[edge] = taken[edge]
        if doom:
            join.doom = join.doom or {}
            join.doom.update(dict.fromkeys(doom))
        return join if not join.unresolved or 0 < node.join == len(join.live) else None

    def _collisions(self, view: View) -> list[Failure]:
        try:
            self.scope.check(view)
        except DataError as error:
            return [Failure.of(error)]
        return []

    def _view(self, node: Node, join: _Join, won: bool) -> View:
        if node.view is not None:
            return node.view
        sources = (node.sources[edge] for edge in (join.live if won else node.sources))
        return self._after([source for source in sources if source])

    def _after(self, nodes: Sequence[Node]) -> View:
        views = [including(self.view_of(node) or (), node.label) for node in nodes]
        # Each race leaves a gap in the views after it, so sorting them would add up in a chain.
        return views[0] if len(views) == 1 else union(views)

    def _cancel(self, race: Node, ready: Ready) -> list[Node]:
        """Cancels the nodes that feed nothing but races which are already decided."""
        losers = []

        def pointless(edge: Edge, target: Node | None) -> bool:
            if not (edge.follows or edge.routed):
                return True
            if target is None:
                return False
            # Only a race or a cancel can decide a node while one of its edges is unresolved.
            return target in self.joins and self.joins[target].view is not None

        suspects = list(race.sources.values())
        for node in suspects:
            if not node or (node in self.joins and self.joins[node].cancelled):
                continue
            join = self.joins.setdefault(node, _Join(len(node.sources), {}))
            running = node in self.steps and not self.steps[node].gone_on
            unfinished = join.view is None or node in ready or running
            if unfinished and all(pointless(*wire) for wire in node.wires):
                join.view, join.cancelled = join.view or (), True
                losers.append(node)
                suspects += node.sources.values()
                ready.pop(node, None)
                if node in self.steps:
                    self.cancelled.append(self.steps[node])
        return losers
