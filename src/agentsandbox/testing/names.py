"""The names by which a case points at nodes and steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agentsandbox.definition import Where
from agentsandbox.engine.graph import LOOP, PIPELINE, Graph, Node
from agentsandbox.engine.views import sees
from agentsandbox.errors import did_you_mean
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.runtime.inspection.names import node_of, within_row
from agentsandbox.runtime.library import Library
from agentsandbox.testing.script import Origin

TYPE = "type:"
_PART = re.compile(r"([^#\[]*)((?:#\d+)*)(\[\d+\])?")
_LISTED = 20


@dataclass(frozen=True, slots=True)
class Name:
    """`fetch`, `group/fetch`, `draft#2`, `fetch[0]`, `rows[6]/fetch` or `type:http`."""

    text: str
    nodes: frozenset[str] = frozenset()
    """The paths of the nodes that it means, with no row, item or pass."""

    @property
    def precision(self) -> int:
        """Of several names that mean a step, the most precise counts."""
        return -1 if self.text.startswith(TYPE) else sum(map(self.text.count, "/#["))

    def covers(self, node: str, type: str | None) -> bool:
        return node in self.nodes or self.text == f"{TYPE}{type}"

    def agrees(self, path: str) -> bool:
        """Whether a step of a node that it covers has the row, pass and item that it asks for."""
        if "#" not in self.text and "[" not in self.text:
            return True
        written, parts = self.text.split("/"), path.split("/")
        if written[0].startswith("rows[") and len(written) < len(parts):
            parts = [parts[0], *parts[len(parts) - len(written) + 1 :]]
        return all(map(_agrees, reversed(written), reversed(parts)))


def _agrees(written: str, part: str) -> bool:
    wanted, found = _PART.fullmatch(written), _PART.fullmatch(part)
    return bool(wanted and found and all(wanted[n] in (None, "", found[n]) for n in (1, 2, 3)))


def nodes_in(graph: Graph | None, prefix: str) -> Iterator[tuple[str, Node]]:
    """Each node with its path, also those in loops and groups."""
    for node in sorted(graph.nodes, key=lambda node: node.rank) if graph else ():
        if node.kind is LOOP:
            yield from nodes_in(node.body, prefix)
        else:
            yield prefix + node.id, node
            yield from nodes_in(node.body, f"{prefix}{node.id}/")


class Directory:
    """The nodes of a pipeline, and of those that it nests, as far as they are known unrun."""

    def __init__(self, library: Library, origin: Origin, batch: bool) -> None:
        self._library, self._origin, self.batch = library, origin, batch
        self.nodes: dict[str, Node] = {}
        self.open: list[str] = []
        """The nodes whose pipeline is computed, or nests itself."""
        self._graphs: dict[str, Graph | None] = {}
        self._add(library.main.plan.root.body, "", ())

    def _add(self, graph: Graph | None, prefix: str, above: Sequence[str]) -> None:
        self._graphs[prefix] = graph
        for path, node in nodes_in(graph, prefix):
            self.nodes[path], self._graphs[f"{path}/"] = node, node.body
            if node.kind is PIPELINE and node.binding.templates:
                self.open.append(path)
            elif node.kind is PIPELINE:
                key, program = self._library.find(node.binding, node.binding.config)
                if key in above:
                    self.open.append(path)
                else:
                    self._add(program.plan.root.body, f"{path}/", (*above, key))

    def name(self, text: str, where: Where) -> Name:
        """Raises `InputError` if it means no node."""
        if text.startswith(TYPE):
            return self._of_type(text, where)
        path = node_of(within_row(text) if self.batch and text.startswith("rows[") else text)
        if path in self.nodes or any(path.startswith(f"{each}/") for each in self.open):
            return Name(text, frozenset([path]))
        if found := frozenset(each for each in self.nodes if each.endswith(f"/{path}")):
            return Name(text, found)
        remedy = f"Its nodes are {', '.join(list(self.nodes)[:_LISTED])}."
        if any(node.spec.type == text for node in self.nodes.values()):
            remedy = f'For every node of that type, write "{TYPE}{text}".'
        else:
            if self.open:
                remedy += f' For one that is added during the run, write "{self.open[0]}/{text}".'
            ids = [node.id for node in self.nodes.values()]
            remedy = did_you_mean(path, [*self.nodes, *ids], remedy)
        raise self._origin.refusal(where, f'the pipeline has no node "{text}".', remedy)

    def _of_type(self, text: str, where: Where) -> Name:
        types = {node.spec.type for node in self.nodes.values() if node.spec.type}
        if self.open:
            types.update(ModuleRegistry.names())
        if (wanted := text.removeprefix(TYPE)) in types:
            return Name(text)
        remedy = did_you_mean(wanted, types, f"Its types are {', '.join(sorted(types))}.")
        raise self._origin.refusal(where, f'no node has the type "{wanted}".', remedy)

    def are_parallel(self, one: str, other: str) -> bool:
        """Whether the graph surely leaves the order of two nodes open."""
        prefix = ""
        for mine, theirs in zip(one.split("/"), other.split("/"), strict=False):
            graph = self._graphs.get(prefix)
            while graph and mine != theirs:
                first, second = graph.holders.get(mine), graph.holders.get(theirs)
                if not first or not second or first.view is None or second.view is None:
                    return False
                if first is not second:
                    return not (sees(first.view, second.label) or sees(second.view, first.label))
                graph = first.body
            prefix += f"{mine}/"
        return False
