"""Where in a pipeline a node stands, and how two nodes stand to each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from agentsandbox.checks.branches import Branch
from agentsandbox.definition import Definition, Where
from agentsandbox.engine.graph import LOOP, Graph, Node
from agentsandbox.engine.views import sees
from agentsandbox.errors import Problem


class Region:
    """One graph: the pipeline's, a loop's body, a group's or that of a nested pipeline."""

    __slots__ = ("definition", "graph", "opaque", "owner", "written")

    def __init__(self, definition: Definition, graph: Graph | None, owner: Site | None) -> None:
        self.definition, self.graph, self.owner = definition, graph, owner
        self.written: dict[str, None] = {}
        self.opaque = False


class Site(NamedTuple):
    region: Region
    node: Node
    branch: Branch
    fatal: bool
    """Whether it runs whenever its branch is taken, and its failure then fails the run."""
    wary: bool
    """Whether the author has provided, by `when` or `on_error`, for what it may lack."""

    @property
    def certain(self) -> bool:
        return self.fatal and not self.branch.depth

    def problem(self, where: Where, cause: str, remedy: str) -> Problem:
        name = self.node.name_in(self.region.definition)
        who = f'node "{name}"' if name else 'the pipeline\'s "output"'
        return self.region.definition.problem((*self.node.where, *where), f"{who} {cause}", remedy)

    def place_of(self, key: str) -> Where:
        """For a key that may be written either beside the node's `config` or in it."""
        beside = self.region.definition.document.at((*self.node.where, key))
        return (key,) if beside else ("config", key)

    def lineage(self) -> Iterator[Site]:
        """Itself, then the nodes that hold it."""
        site: Site | None = self
        while site:
            yield site
            site = site.region.owner

    def enclosure(self) -> Site | None:
        """The nearest node around it that keeps its writes from the graph outside."""
        for site in self.lineage():
            node = site.node
            keeps = node.for_each or node.destination or node.has_output
            if site is not self and node.kind is not LOOP and keeps:
                return site
        return None


def order(one: Site, other: Site) -> Literal["before", "after", "parallel", "racing", "unknown"]:
    """How `one` stands to `other`, in the innermost graph that holds both."""
    theirs = {site.region: site.node for site in other.lineage()}
    for site in one.lineage():
        mine, node = site.node, theirs.get(site.region)
        if node is None:
            continue
        if node is mine or node.view is None or mine.view is None:
            break
        if sees(node.view, mine.label):
            return "before"
        if sees(mine.view, node.label):
            return "after"
        return "racing" if mine.contends or node.contends else "parallel"
    return "unknown"
