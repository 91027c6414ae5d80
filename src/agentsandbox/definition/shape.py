"""From a document to a spec: the rules that concern more than one key.

A mistake is reported in the document and its key left out, so that there is always a spec for
the later checks to find more mistakes in. Text fields are restored in the document's own value.
"""

import math
from pathlib import Path
from typing import Any

from agentsandbox.definition import forms
from agentsandbox.definition.declarations import read_inputs
from agentsandbox.definition.document import Document, Where
from agentsandbox.definition.input_types import type_text
from agentsandbox.definition.keys import read_keys, report, report_mistake
from agentsandbox.definition.links import is_router, rule_targets
from agentsandbox.definition.model import NodeSpec, PipelineSpec
from agentsandbox.definition.reply_models import as_json_schema
from agentsandbox.definition.scalars import show
from agentsandbox.errors import PipelineError

ENGINE_KEYS = ("input_from_context", "output_to_context")
GROUP_KEYS = ("start", "output", "max_passes")

_DEPENDENT_KEYS = frozenset({*GROUP_KEYS, "cancel_rest", "as_", "first", "finish_rest", "end"})
_SIMPLEST = frozenset({"id", "type", "next"})
_EXAMPLE = 'A small one is "modules: [{id: hello, type: logger}]".'


def holds_names(where: Where) -> bool:
    """Whether the keys of the mapping at `where` are names, and so text even if all digits."""
    if len(where) == 1:
        return where[0] in ("context", "inputs", "reducers")
    if where == ("schedule", "input"):
        return True
    return where[-1:] == ("config",) and all(step == "modules" for step in where[:-1:2])


def read_pipeline(document: Document, default_name: str, folder: Path) -> PipelineSpec:
    """The spec of as much as is right; see `document.problems` for the rest."""
    written = document.value
    if not isinstance(written, dict):
        cause = f'a pipeline is a mapping with "modules", and this is {show(written)}.'
        raise PipelineError(*document.problems, document.problem((), cause, _EXAMPLE))
    fields = read_keys(document, PipelineSpec, written, ())
    if written.get("modules") is None:
        report(document, ("modules",), 'has no "modules", the list of its nodes.', _EXAMPLE)
    fields["modules"] = _read_nodes(document, fields.get("modules", ()), ("modules",))
    fields["reducers"] = _read_reducers(document, fields.get("reducers", {}))
    if "inputs" in fields:
        fields["inputs"], fields["context"] = read_inputs(
            document, fields["inputs"], fields.get("context", {}), folder
        )
    if fields.get("timeout") == math.inf:
        del fields["timeout"]
    spec = PipelineSpec.model_validate({"name": default_name} | fields)
    if spec.schedule:
        from agentsandbox.definition.triggers import with_typed_input

        return with_typed_input(document, spec, folder)
    return spec


def _read_reducers(document: Document, written: dict[str, Any]) -> dict[str, str]:
    reducers = {}
    for key, value in written.items():
        try:
            reducers[key] = forms.REDUCER.read(value)
        except forms.Mistake as mistake:
            report_mistake(document, ("reducers", key), mistake)
    return reducers


def _read_nodes(document: Document, written: Any, where: Where) -> tuple[NodeSpec, ...]:
    if document.checked:
        return tuple(
            NodeSpec(
                id=item["id"], type=item["type"], next=forms.NAMES.read(item.get("next") or [])
            )
            if _SIMPLEST.issuperset(item)
            else _read_node(document, item, (*where, index))
            for index, item in enumerate(written)
        )
    nodes = []
    positions: dict[str, int] = {}
    for index, item in enumerate(written):
        node = _read_node(document, item, (*where, index))
        nodes.append(node)
        first = positions.setdefault(node.id, index)
        if first != index and node.id:
            line = document.lines.get((*where, first, "id"))
            other = f"the node on line {line}" if line else f"node {first + 1} of its list"
            remedy = 'Ids are unique within a "modules" list, so rename one of them.'
            report(document, (*where, index, "id"), f"has the same id as {other}.", remedy)
    return tuple(nodes)


def _read_node(document: Document, written: Any, where: Where) -> NodeSpec:
    if not isinstance(written, dict):
        remedy = 'Write "- id: name", with "type: module" on the next line.'
        report(document, where, f"is {show(written)}, where a mapping is needed.", remedy)
        return NodeSpec(id="")
    node = read_keys(document, NodeSpec, written, where)
    if "id" not in node:
        if written.get("id") is None:
            report(document, where, 'has no "id".', "Give it one, for other nodes to name it by.")
        # Edges to a node with a faulty id are not mistakes of their own.
        node["id"] = written["id"] if isinstance(written.get("id"), str) else ""
    if (written.get("type") is None) == (written.get("modules") is None):
        has = 'both "type" and' if "modules" in node else 'neither "type" nor'
        remedy = 'Give it a "type" to run a module, or "modules" to run a sub-graph.'
        report(document, where, f'has {has} "modules".', remedy)
    if "config" in node:
        _read_config(document, node, where)
    if "modules" in node:
        node["modules"] = _read_nodes(document, node["modules"], (*where, "modules"))
    if not _DEPENDENT_KEYS.isdisjoint(node):
        _check_dependent_keys(document, written, node, where)
    return NodeSpec(**node)


def _read_config(document: Document, node: dict[str, Any], where: Where) -> None:
    config = node["config"]
    if is_router(node.get("type")):
        for holder, key, inside in rule_targets(config):
            holder[key] = forms.plain_text(document, holder[key], (*where, *inside))
    if node.get("type") in ("human", "wait") and isinstance(config.get("fields"), dict):
        for name, declared in config["fields"].items():
            holder, key = (
                (declared, "type") if isinstance(declared, dict) else (config["fields"], name)
            )
            if key in holder:
                holder[key] = type_text(holder[key])
    if node.get("type") in ("llm", "agent"):
        schema = config.get("schema")
        if hasattr(schema, "model_json_schema"):
            config["schema"] = as_json_schema(schema)
        elif isinstance(schema, dict):
            config["schema"] = {name: type_text(kind) for name, kind in schema.items()}
    for key in ENGINE_KEYS:
        if key not in config:
            continue
        at = (*where, "config", key)
        value = config[key] = document.as_text(config[key], at)
        node["config"] = {name: item for name, item in node["config"].items() if name != key}
        if value is not None and key in node:
            report(document, at, f'has "{key}" both in "config" and beside it.', "Keep one.")
        elif value is not None:
            try:
                node[key] = forms.CONTEXT_KEY.read(value)
            except forms.Mistake as mistake:
                report_mistake(document, at, mistake)
    if "modules" in node and node["config"] and "type" not in node:
        remedy = 'Move it to a node inside, or hand values in through "input".'
        report(document, (*where, "config"), 'has "config", but no module to read it.', remedy)


def _check_dependent_keys(
    document: Document, written: dict[str, Any], node: dict[str, Any], where: Where
) -> None:
    if node.get("cancel_rest") and written.get("join") in (None, "all"):
        predicate = 'has "cancel_rest", but waits for all its edges, so none can lose.'
        report(document, (*where, "cancel_rest"), predicate, 'Add "join: any", or remove it.')
    if "as_" in node and written.get("for_each") is None:
        remedy = 'Add "for_each" with the list to go over, or remove "as".'
        report(document, (*where, "as"), 'has "as", but no "for_each".', remedy)
    if "first" in node and written.get("for_each") is None:
        remedy = 'Add "for_each". To race the edges that lead to a node, use "join".'
        report(document, (*where, "first"), 'has "first", but no "for_each".', remedy)
    if node.get("finish_rest") and written.get("first") is None:
        remedy = 'Add "first" to a "for_each", or remove it. The losers of a "join" finish anyway.'
        report(document, (*where, "finish_rest"), 'has "finish_rest", but no "first".', remedy)
    elif node.get("finish_rest") and node.get("end"):
        predicate = 'has "finish_rest", but its "end" would cancel the other items.'
        report(document, (*where, "finish_rest"), predicate, "Remove one of the two.")
    if node.get("end") and (node.get("routes") or is_router(node.get("type"))):
        remedy = 'Put "end" on a node that it routes to.'
        report(document, (*where, "end"), 'has "end", so its routes are never taken.', remedy)
    elif node.get("end") and node.get("next") and written.get("when") is None:
        remedy = 'Add "when" to end only sometimes, or remove "next".'
        report(document, (*where, "end"), 'has "end", so nothing can follow it.', remedy)
    for key in GROUP_KEYS:
        if key in node and written.get("modules") is None:
            remedy = 'Put it at the top of the pipeline, or under "config" if it is for the module.'
            if key == "output":
                remedy = f'To name the result, use "output_to_context". {remedy}'
            predicate = f'has "{key}", which is only for a node with "modules".'
            report(document, (*where, key), predicate, remedy)
            del node[key]
