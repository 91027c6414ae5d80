"""The words on a graph's nodes and edges, whatever draws them."""

from typing import Any

from agentsandbox.cli.text import counted, one_line
from agentsandbox.definition import is_router
from agentsandbox.engine.graph import PIPELINE, Edge, Node, Plan

_LONGEST = 100
_MOST_NAMES = 8


def title(plan: Plan) -> str:
    spec = plan.definition.spec
    name = one_line(f"{spec.name} {spec.version or ''}")
    loops = f", {counted(len(plan.loops), 'loop')}" if plan.loops else ""
    return f"{name}: {counted(len(plan.nodes), 'node')}{loops}"


def names(ids: list[str]) -> str:
    others = len(ids) - _MOST_NAMES
    return ", ".join(ids[:_MOST_NAMES]) + (f" and {others:,} more" if others > 0 else "")


def kind(node: Node) -> str:
    config = node.spec.config
    if node.kind is PIPELINE and not node.is_agent:
        return (
            f"pipeline {_short(config.get('file') or config.get('name') or 'computed in the run')}"
        )
    return _short(node.spec.type or "group")


def notes(node: Node) -> list[str]:
    """The settings that change the flow."""
    spec, found = node.spec, []
    if spec.join != "all":
        found.append(f"first {spec.join} to arrive" if spec.join > 1 else "first to arrive")
        found += ["cancels the rest"] if spec.cancel_rest else []
    if spec.when is not None:
        found.append(f"when {_short(spec.when)}")
    if node.for_each:
        items = spec.for_each
        shown = _short(items) if isinstance(items, str) else f"a list of {len(items):,}"
        found.append(f"for each {spec.as_} in {shown}")
    if node.first:
        found.append(f"first {node.first:,} to succeed")
        found += ["lets the rest finish"] if node.finish_rest else []
    if node.ends:
        found.append("ends early")
    if spec.config.get("match") == "all" and is_router(spec.type):
        found.append("takes every rule that holds")
    if node.policy.on_error in ("continue", "skip"):
        found.append(f"on error {node.policy.on_error}")
    return found


def edge_labels(node: Node) -> dict[Edge, str]:
    """When each of a node's edges is taken; empty for one that simply follows."""
    reasons = _rule_reasons(node.spec.config) if is_router(node.spec.type) else {}
    labels = {}
    for edge in node.edges:
        ways = reasons.get(edge.target.id, ["if chosen"]) if edge.routed else []
        if edge.handles:
            ways = [*ways, *(["on success"] if edge.follows else []), "on error"]
        labels[edge] = ", or ".join(ways) or ("always" if node.routes else "")
    return labels


def _rule_reasons(config: dict[str, Any]) -> dict[str, list[str]]:
    """A module that has taken the name `router` may have rules of any shape."""
    reasons: dict[str, list[str]] = {}
    rules = config.get("rules")
    for rule in [*(rules if isinstance(rules, list) else ()), {"default": config.get("default")}]:
        if isinstance(rule, dict):
            condition = f"if {_short(rule.get('condition', 'chosen'))}"
            for key, reason in (("target", condition), ("default", "otherwise")):
                targets = rule.get(key) or []
                for target in targets if isinstance(targets, list) else [targets]:
                    reasons.setdefault(str(target), []).append(reason)
    return reasons


def _short(value: object) -> str:
    return one_line(str(value).lower() if isinstance(value, bool) else str(value), _LONGEST)
