"""A compiled pipeline: acyclic graphs, in which a loop or a nested graph stands as one node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Final, Literal

from agentsandbox.definition import (
    Definition,
    NodeSpec,
    Retry,
    SharedConcurrency,
    SharedRate,
    links,
)
from agentsandbox.engine.views import View

Where = tuple[str | int, ...]


class Kind(Enum):
    MODULE = auto()
    ROUTER = auto()
    SET = auto()
    GROUP = auto()
    PIPELINE = auto()
    LOOP = auto()


# Reading a member off its enum costs as much as a function call.
MODULE: Final = Kind.MODULE
ROUTER: Final = Kind.ROUTER
SET: Final = Kind.SET
GROUP: Final = Kind.GROUP
PIPELINE: Final = Kind.PIPELINE
LOOP: Final = Kind.LOOP


@dataclass(frozen=True, slots=True)
class Policy:
    """A node's settings, with the pipeline's defaults and the engine's filled in."""

    retry: Retry | None = None
    retry_timeouts: bool = False
    timeout: float | None = None
    on_error: Literal["abort", "continue", "skip", "goto"] = "abort"
    run_in: str | None = None
    priority: int = 0
    concurrency: int | None = None
    interval: float = 0
    """Seconds between the starts of two attempts."""
    max_failures: int | None = None
    cache: float = 0
    at_most_once: bool = False
    shared: tuple[SharedConcurrency | SharedRate, ...] = ()
    """The limits that hold across runs."""


@dataclass(slots=True, eq=False)
class Edge:
    """All that joins two nodes. A source of None is the start of the graph."""

    source: Node | None
    target: Node
    follows: bool = False
    """Live whenever the source succeeds."""
    routed: bool = False
    """Live when the source chooses it."""
    handles: bool = False
    """Live when the source fails."""

    @property
    def where(self) -> Where:
        """Where it is first written."""
        if not self.source:
            return ()
        places = (link.where for link in links(self.source.spec) if link.target == self.target.id)
        inside = next(places, None)
        return (*self.source.where, *inside) if inside else ("defaults", "on_error")


Wire = tuple[Edge, "Node | None"]
"""An edge, and the node it reaches in one graph: its target, a loop around it, or None if out."""


@dataclass(slots=True, eq=False, repr=False)
class Node:
    id: str
    kind: Kind
    spec: NodeSpec
    """What the user wrote; for a loop, about its head."""
    where: Where
    position: int
    """Its place in the file."""
    policy: Policy
    body: Graph | None = None
    max_passes: int = 0
    for_each: bool = False
    has_output: bool = False
    output_key: str = ""
    destination: tuple[str, ...] = ()
    """The parts of `output_to_context`."""
    join: int = 0
    """How many live edges win the race; 0 waits for all."""
    cancel_rest: bool = False
    first: int = 0
    """How many items win the race; 0 waits for all."""
    finish_rest: bool = False
    ends: bool = False
    """Whether its success ends its graph; for a loop, that of a node in it."""
    steers: bool = False
    """Whether it routes or ends, so that more follows from its success than its `next`."""
    binding: Any = None
    """What the runner has compiled for it. The engine never looks inside."""

    edges: tuple[Edge, ...] = ()
    follows: tuple[Edge, ...] = ()
    routes: Mapping[str, Edge] = field(default_factory=dict)

    # Its place in the one graph that holds it.
    label: int = -1
    rank: int = -1
    """Graph order, with ties by file."""
    depth: int = 0
    """The length of the longest way to it."""
    wires: tuple[Wire, ...] = ()
    sources: dict[Edge, Node | None] = field(default_factory=dict)
    view: View | None = None
    """None after a race, where it depends on the winners."""
    contends: bool = False
    """Whether anything that it leads to is a race."""
    racing: bool = False
    """Whether all that it leads to goes through a race, so that it may count for nothing."""
    plain: bool = False
    """Whether one live edge is all there is to know before it starts."""
    simple: bool = False
    """Whether its step holds no others, and is not the end of a race."""
    exits: bool = False
    """Whether it has edges, and all of them leave the graph."""

    @property
    def is_agent(self) -> bool:
        """Whether it nests a generated pipeline, from which only the output comes out."""
        return self.kind is PIPELINE and self.spec.type == "agent"

    def name_in(self, definition: Definition) -> str:
        """For errors. A node that users did not write goes by the id of its agent."""
        generated = self.spec.type == f"agent.{self.id}"
        return definition.spec.name if generated else self.id

    def __repr__(self) -> str:
        return f"<{self.kind.name.lower()} {self.id}>"


@dataclass(eq=False)
class Graph:
    nodes: list[Node]
    """By label."""
    entering: list[Wire]
    sinks: list[Node]
    final: View | None
    """What a step after all the others would see; None if that depends on a race or an `end`."""
    holders: dict[str, Node]
    """For each id, also inside loops, the node of this graph that is it or holds it."""
    back: frozenset[Edge] = frozenset()
    """In the body of a loop, the edges that ask for another pass."""
    ends: tuple[Node, ...] = ()
    """The nodes that may end it early."""
    head: Node | None = field(init=False)
    """The node that all entering edges lead to, if it can start with no more ado."""
    entries: list[Edge] = field(init=False)
    """The edges of `entering`."""
    line: View | None = field(init=False)
    """`final`, if one way leads through all its nodes, so that they write in graph order."""

    def __post_init__(self) -> None:
        self.entries = [edge for edge, _ in self.entering]
        first = self.entering[0][1] if self.entering else None
        free = first and first.view is not None and not first.contends
        self.head = first if free and all(to is first for _, to in self.entering) else None
        self.line = self.final if self.nodes[-1].depth == len(self.nodes) - 1 else None

    @property
    def end_label(self) -> int:
        """No node's. A view holds it if it is the last of a graph that has ended early."""
        return len(self.nodes)

    @cached_property
    def output_keys(self) -> dict[str, str]:
        """The id behind each `<id>_output`."""
        return {f"{name}_output": name for name in self.holders}


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    definition: Definition
    root: Node
    """The whole pipeline, as a node that nests it."""
    nodes: list[Node]
    """Every node that the user wrote, at any depth."""
    loops: list[Node]
