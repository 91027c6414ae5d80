"""Which of a node's edges are live together, and what each of them brings."""

from collections.abc import Iterator

from agentsandbox.checks.branches import Branch, Choice
from agentsandbox.checks.knowledge import Arrival, State
from agentsandbox.checks.shapes import Shapes
from agentsandbox.engine.graph import ROUTER, Edge, Node
from agentsandbox.modules.builtin.control import listed_targets


def departures(
    node: Node, branch: Branch, done: State, unsure: State, result: Shapes
) -> Iterator[tuple[Edge, Arrival]]:
    """`done` holds after a success, and `unsure` however the step has ended."""
    on_error, passable = node.policy.on_error, node.spec.when is not None
    routes = _routes(node)
    passed, failed = len(routes), len(routes) + passable
    exclusive = node.kind is not ROUTER or node.spec.config.get("match", "first") == "first"
    choice = Choice(branch, failed + (on_error != "abort"), exclusive)
    chosen_in: dict[str, list[int]] = {}
    for outcome, targets in enumerate(routes):
        for target in targets:
            chosen_in.setdefault(target, []).append(outcome)
    onward = None
    for edge in node.edges:
        if edge.follows and not edge.handles and onward:
            yield edge, onward
            continue
        outcomes = list(range(failed)) if edge.follows else chosen_in.get(edge.target.id, [])
        if (edge.handles and on_error == "goto") or (edge.follows and on_error == "continue"):
            outcomes = [*outcomes, failed]
        if not outcomes or max(outcomes) >= passed:
            arrival = Arrival(choice.branch(outcomes), unsure)
        elif node.routes or node.kind is ROUTER:
            arrival = Arrival(choice.branch(outcomes), unsure if passable else done)
        else:
            arrival = Arrival(choice.branch(outcomes), done, result)
        onward = arrival if edge.follows and not edge.handles else onward
        yield edge, arrival


def _routes(node: Node) -> list[list[str]]:
    """The targets for each way in which the node can succeed."""
    if node.kind is not ROUTER:
        return [*([target] for target in node.routes), []]
    config = node.spec.config
    routes, default = [], config.get("default")
    for rule in config.get("rules", ()):
        if "condition" in rule:
            routes.append(listed_targets(rule["target"]))
        else:
            default = rule["default"]
    return [*routes, listed_targets(default)]
