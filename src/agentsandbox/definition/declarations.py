"""Reads the `inputs` section, and the values in `context` that it gives a type."""

from pathlib import Path
from typing import Any

from agentsandbox.definition.conversion import convert
from agentsandbox.definition.document import Document, Where
from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.input_types import InputType, parse_type, type_text
from agentsandbox.definition.keys import read_keys, report_mistake
from agentsandbox.definition.model import InputSpec
from agentsandbox.definition.scalars import show
from agentsandbox.errors import did_you_mean


def read_inputs(
    document: Document, written: dict[str, Any], context: dict[str, Any], folder: Path
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """The fields of each `InputSpec`, and the context with its declared values converted."""
    inputs, typed_context = {}, dict(context)
    for name in written:
        where = ("inputs", name)
        fields, kind = _read_declaration(document, written, name)
        if choices := fields.pop("choices", None):
            choices = written[name]["choices"] = list(choices)
            fields["choices"] = [
                read_value(document, choices, (*where, "choices", index), kind, None, folder)
                for index in range(len(choices))
            ]
        choices = fields.get("choices")
        if "default" in fields:
            at = (*where, "default")
            fields["default"] = read_value(document, written[name], at, kind, choices, folder)
        if name in context:
            at_context = ("context", name)
            typed_context[name] = read_value(document, context, at_context, kind, choices, folder)
        required = not (kind.optional or "default" in fields or name in context)
        inputs[name] = fields | {"type": str(kind), "required": required}
    return inputs, typed_context


def check_choice(value: Any, choices: Any) -> None:
    """Raises `Mistake` if there are choices and `value` is not among them."""
    if choices and value not in choices:
        listed = ", ".join(show(c) if isinstance(c, str | bool) else str(c) for c in choices)
        words = [choice for choice in choices if isinstance(choice, str)]
        nearest = did_you_mean(value, words) if isinstance(value, str) else ""
        raise Mistake("is not one of its choices", f"{nearest} The choices are {listed}.".lstrip())


def _read_declaration(
    document: Document, inputs: dict[str, Any], name: str
) -> tuple[dict[str, Any], InputType]:
    where: Where = ("inputs", name)
    if isinstance(inputs[name], dict):
        if "type" in inputs[name]:
            inputs[name]["type"] = type_text(inputs[name]["type"])
        fields = read_keys(document, InputSpec, inputs[name], where)
        text, where = fields.get("type", "any"), (*where, "type")
    else:
        fields = {}
        text = inputs[name] = type_text(inputs[name])
    try:
        if not isinstance(text, str):
            raise Mistake("is not a type", "Write a type such as str, or {type: int, default: 3}.")
        return fields, parse_type(text)
    except Mistake as mistake:
        report_mistake(document, where, mistake)
        return fields, InputType("any")


def read_value(
    document: Document, holder: Any, where: Where, kind: InputType, choices: Any, folder: Path
) -> Any:
    """Converts the value that `holder` has under the last step of `where`."""
    value = holder[where[-1]] = kind.keep_text(document, holder[where[-1]], where)
    if value is not None:
        try:
            value = convert(kind, value, False, folder)
            check_choice(value, choices)
        except Mistake as mistake:
            report_mistake(document, where, mistake)
    return value
