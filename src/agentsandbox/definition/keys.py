"""Reads the keys of one mapping by their forms, and words what is wrong with them."""

from typing import Any

from agentsandbox.definition.document import Document, Where
from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.model import Goto, NodeSpec, PipelineSpec, Settings, keys_of
from agentsandbox.definition.scalars import show
from agentsandbox.errors import did_you_mean

# What other tools call the same things; no likeness of spelling would find these.
_SYNONYMS = {
    **dict.fromkeys(["steps", "nodes", "tasks", "jobs"], "modules"),
    **dict.fromkeys(["params", "parameters", "args", "with", "options"], "config"),
    **dict.fromkeys(["if", "condition"], "when"),
    **dict.fromkeys(["module", "uses"], "type"),
    **dict.fromkeys(["attempts", "max_attempts", "count"], "times"),
    "name": "id",
    "then": "next",
    "max_retries": "retry",
}
_BACKWARD_EDGES = ("depends_on", "needs", "after", "requires")


def read_keys(
    document: Document, model: type, written: dict[Any, Any], where: Where
) -> dict[str, Any]:
    """The fields of `model` that `written` gets right. The rest is reported and left out."""
    known = keys_of(model)
    fields = {}
    for key, value in written.items():
        if key not in known:
            _report_unknown(document, model, written, (*where, key))
            continue
        name, form = known[key]
        if value is None and not form.takes_null:
            continue
        if form.plain and type(value) is not str:
            value = written[key] = form.plain(document, value, (*where, key))
        try:
            value = form.read(value)
        except Mistake as mistake:
            report_mistake(document, (*where, key), mistake)
            continue
        if form.nested and isinstance(value, dict):
            if form.needs and value.get(form.needs) is None:
                remedy = f"Write {{{form.needs}: {'id' if form.nested is Goto else '...'}}}."
                report(document, (*where, key), f'has no "{form.needs}" in "{key}".', remedy)
            value = read_keys(document, form.nested, value, (*where, key))
            if form.needs and form.needs not in value:
                continue
            value = form.nested(**value)
        fields[name] = value
    return fields


def report(document: Document, where: Where, predicate: str, remedy: str) -> None:
    """Report a sentence whose subject is the node, the input or the pipeline at `where`."""
    document.report(where, f"{subject(document, where)[0]} {predicate}", remedy)


def report_mistake(document: Document, where: Where, mistake: Mistake) -> None:
    where = (*where, *mistake.inside)
    value = document.at(where)
    remedy = mistake.remedy
    shown = "a value" if mistake.private else show(value)
    if isinstance(value, str) and "{{" in value and not mistake.private:
        remedy = f"Templates are not rendered here. {remedy}"
    key = subject(document, where)[1] or "type"
    report(document, where, f'has {shown} as "{key}", which {mistake.cause}.', remedy)


def subject(document: Document, where: Where) -> tuple[str, str]:
    """Who owns the part at `where`, and the part's name there: `node "a"` and `retry.times`."""
    owner, depth = "the pipeline", 0
    if where[:1] == ("inputs",) and len(where) > 1:
        owner, depth = f"input {show(where[1])}", 2
    while where[depth : depth + 1] == ("modules",) and len(where) > depth + 1:
        depth += 2
        node_id = document.at((*where[:depth], "id"))
        if isinstance(node_id, str) and node_id:
            owner = f"node {show(node_id)}"
        else:
            owner = f"node {int(where[depth - 1]) + 1} of {owner}"
    steps = (f"[{step}]" if type(step) is int else f".{step}" for step in where[depth:])
    return owner, "".join(steps).removeprefix(".")


def _report_unknown(document: Document, model: type, written: dict[Any, Any], where: Where) -> None:
    key = str(where[-1])
    name = subject(document, (*where[:-1], key))[1]
    report(document, where, f"has the unknown key {show(name)}.", _advise(model, written, key))


def _advise(model: type, written: dict[Any, Any], key: str) -> str:
    known = keys_of(model)
    unused = [name for name in known if name not in written]
    if ":" in key or "：" in key:
        return 'Write ": " after a key: a plain colon and a space.'
    if _SYNONYMS.get(key) in unused:
        return f'Did you mean "{_SYNONYMS[key]}"?'
    if model is PipelineSpec and key in keys_of(Settings):
        return 'Put it under "defaults", or on a node.'
    if key in ("schedule", "webhook") and model in (NodeSpec, Settings):
        return "Put it at the top of the pipeline."
    if key == "budget" and model in (NodeSpec, Settings):
        return "Put it at the top of the pipeline, or of one that is nested."
    if model is Settings and key in keys_of(NodeSpec):
        return f'Put it on a node. "defaults" holds {", ".join(known)}.'
    if model is NodeSpec and key in _BACKWARD_EDGES:
        return 'Edges point forwards: name this node in the "next" of the one before it.'
    if model is NodeSpec and "type" in written:
        # A module's own keys often look like the engine's: text and next, rules and routes.
        nearest = "" if key == "rules" else did_you_mean(key, unused)
        return f'{nearest} If it is for the module, put it under "config".'.lstrip()
    return did_you_mean(key, known, f"The keys here are {', '.join(known)}.")
