"""The builder's nodes. Each is a handle on the dict that a file would hold for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack, overload

from agentsandbox.definition.document import private_copy
from agentsandbox.definition.links import is_router
from agentsandbox.definition.options import GroupOptions, NodeOptions, Targets
from agentsandbox.definition.scalars import show
from agentsandbox.errors import PipelineError, Problem, did_you_mean
from agentsandbox.modules.registry import ModuleRegistry, without_version

AnyNode = TypeVar("AnyNode", bound="Node")


class Node:
    """A node of a `Pipeline`. `a >> b` adds an edge and gives `b`; either side may be a list."""

    def __init__(self, graph: "Graph", data: dict[str, Any]) -> None:
        self._graph, self._data = graph, data

    @property
    def id(self) -> str:
        return str(self._data["id"])

    def set(self, **options: Unpack[NodeOptions]) -> Self:
        """Add or replace settings, such as a handler that did not exist when this was added."""
        self._data.update(self._graph._written(options))
        return self

    @overload
    def __rshift__(self, other: AnyNode) -> AnyNode: ...
    @overload
    def __rshift__(self, other: Sequence["Node"]) -> "Branches": ...
    def __rshift__(self, other: "Node | Sequence[Node]") -> "Node | Branches":
        targets = Branches(other)
        before = self._data.get("next") or []
        before = [before] if isinstance(before, str) else before
        self._data["next"] = list(dict.fromkeys([*before, *self._graph._ids(targets.nodes)]))
        return other if isinstance(other, Node) else targets

    def __rrshift__(self, others: Sequence["Node"]) -> Self:
        return Branches(others) >> self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"


class Branches:
    """The list in `a >> [b, c]`, able to go on to another list."""

    def __init__(self, nodes: "Node | Sequence[Node] | Branches") -> None:
        nodes = nodes.nodes if isinstance(nodes, Branches) else nodes
        self.nodes: list[Any] = list(nodes) if isinstance(nodes, list | tuple) else [nodes]
        for node in self.nodes:
            if not isinstance(node, Node):
                cause = f">> joins nodes, and was given {show(node)}."
                raise PipelineError(Problem(cause, 'Use what add() returned, or pipeline["id"].'))

    @overload
    def __rshift__(self, other: AnyNode) -> AnyNode: ...
    @overload
    def __rshift__(self, other: Sequence[Node]) -> "Branches": ...
    def __rshift__(self, other: Node | Sequence[Node]) -> "Node | Branches":
        for node in self.nodes:
            node >> other
        return other if isinstance(other, Node) else Branches(other)


class Router(Node):
    """A node that picks which nodes follow, by rules that are tried in order."""

    def rule(self, condition: str, target: Targets) -> Self:
        """Go to `target`, a node or a list of them, if `condition` holds."""
        return self._append({"condition": condition, "target": self._graph._ids(target)})

    def default(self, target: Targets) -> Self:
        """Go to `target` if no rule holds."""
        return self._append({"default": self._graph._ids(target)})

    def _append(self, rule: dict[str, Any]) -> Self:
        config = self._data["config"] = self._data.get("config") or {}
        config["rules"] = [*(config.get("rules") or ()), rule]
        return self


class Graph:
    """One `modules` list: that of a pipeline, or of a group."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self._nodes: dict[str, Node] = {}
        data["modules"] = list(data.get("modules") or ())
        for node in data["modules"]:
            kind = Group if node.get("modules") else Router if is_router(node["type"]) else Node
            self._nodes[node["id"]] = kind(self, node)

    def add(
        self, module: str | Callable[..., Any], id: str = "", **options: Unpack[NodeOptions]
    ) -> Node:
        """Add a node that runs a type name, a function or a class. Its id defaults to the name."""
        name = module if isinstance(module, str) else ModuleRegistry.name_of(module)
        head = {"id": id or without_version(name), "type": name}
        return self._adopt(Router if is_router(name) else Node, head, options)

    def router(
        self, id: str, match: Literal["first", "all"] = "first", **options: Unpack[NodeOptions]
    ) -> Router:
        """Add a router, and give it rules with `.rule(...)` and `.default(...)`."""
        if match != "first":
            options["config"] = {**options.get("config", {}), "match": match}
        return self._adopt(Router, {"id": id, "type": "router"}, options)

    def group(self, id: str, **options: Unpack[GroupOptions]) -> "Group":
        """Add a node that runs a sub-graph, and add nodes to it as to a pipeline."""
        return self._adopt(Group, {"id": id}, options)

    def start_at(self, *nodes: Node | str) -> Self:
        """Start at these nodes, rather than at those with no incoming edge."""
        self._data["start"] = self._ids(nodes)
        return self

    def __getitem__(self, id: str) -> Node:
        if id not in self._nodes:
            raise KeyError(f'there is no node "{id}". {did_you_mean(id, self._nodes)}'.rstrip())
        return self._nodes[id]

    def __contains__(self, id: str) -> bool:
        return id in self._nodes

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes.values())

    def _adopt(self, kind: type[AnyNode], head: dict[str, Any], options: Any) -> AnyNode:
        if head["id"] in self._nodes:
            cause = f'there is already a node "{head["id"]}".'
            raise PipelineError(Problem(cause, 'Give this one its own: add(module, id="...").'))
        data = head | self._written(options)
        node = self._nodes[head["id"]] = kind(self, data)
        self._data["modules"].append(data)
        return node

    def _written(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Keyword arguments as a file would have them."""
        written = {}
        for key, value in options.items():
            if key in ("next", "routes", "start"):
                value = self._ids(value)
            elif key == "on_error" and isinstance(value, Node):
                value = {"goto": self._ids(value)}
            elif key == "on_error" and isinstance(value, Mapping):
                value = {name: self._ids(target) for name, target in value.items()}
            elif key == "defaults" and isinstance(value, Mapping):
                value = self._written(value)
            written["as" if key == "as_" else key] = private_copy(value)
        return written

    def _ids(self, targets: Any) -> Any:
        if isinstance(targets, list | tuple):
            return [self._ids(target) for target in targets]
        if not isinstance(targets, Node):
            return targets
        if targets._graph is not self:
            cause = f'node "{targets.id}" belongs to another group or pipeline.'
            raise PipelineError(Problem(cause, "Edges stay within one. Link to the group itself."))
        return targets.id


class Group(Node, Graph):
    """A node that runs the nodes added to it as a sub-graph."""

    def __init__(self, graph: Graph, data: dict[str, Any]) -> None:
        Node.__init__(self, graph, data)
        Graph.__init__(self, data)

    def set(self, **options: Unpack[GroupOptions]) -> Self:
        """Add or replace settings."""
        if "start" in options:
            self._data["start"] = self._ids(options.pop("start"))
        self._data.update(self._graph._written(options))
        return self
