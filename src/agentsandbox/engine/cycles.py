"""Which nodes lead to which, by whatever edges the caller follows."""

from collections.abc import Callable, Iterable

from agentsandbox.engine.graph import Node

Follow = Callable[[Node], Iterable[Node]]


def runs_forwards(nodes: list[Node]) -> bool:
    """Whether every edge leads to a node later in the file, which rules out a cycle."""
    return all(edge.target.position > node.position for node in nodes for edge in node.edges)


def components(nodes: list[Node], follow: Follow) -> list[list[Node]]:
    """The strongly connected components of nodes in file order, upstream first (Kosaraju)."""
    if all(target.position > node.position for node in nodes for target in follow(node)):
        return [[node] for node in nodes]
    finished: list[Node] = []
    before: dict[Node, list[Node]] = {node: [] for node in nodes}
    seen: set[Node] = set()
    for root in nodes:
        stack = [] if root in seen else [(root, iter(follow(root)))]
        seen.add(root)
        while stack:
            node, targets = stack[-1]
            for target in targets:
                before[target].append(node)
                if target not in seen:
                    seen.add(target)
                    stack.append((target, iter(follow(target))))
                    break
            else:
                finished.append(stack.pop()[0])
    found = []
    placed: set[Node] = set()
    for root in reversed(finished):
        if root not in placed:
            group = reach([root], before.__getitem__, placed)
            found.append(sorted(group, key=lambda node: node.position))
    return found


def reach(roots: Iterable[Node], follow: Follow, seen: set[Node]) -> list[Node]:
    """The roots and all that they lead to, apart from what is in `seen`, which is added to."""
    found = list(roots)
    seen.update(found)
    for node in found:
        for target in follow(node):
            if target not in seen:
                seen.add(target)
                found.append(target)
    return found


def is_cycle(group: list[Node], follow: Follow) -> bool:
    return len(group) > 1 or group[0] in follow(group[0])
