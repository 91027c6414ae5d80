"""What a model is told of a tool, from its signature, its docstring or its declared inputs."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from agentsandbox.definition import InputSpec
from agentsandbox.modules.builtin.llm import schema_of
from agentsandbox.modules.parameters import Parameter
from agentsandbox.modules.signatures import Signature
from agentsandbox.values import to_json

# Google's and NumPy's headings, and Sphinx's fields.
_SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters):\s*$|Parameters\n-+$|:param )", re.MULTILINE
)
_FORMS = (
    r"^:param (?:[^:\n]+ )?{name}:(.*(?:\n[ \t]+.+)*)",
    r"^{name}(?: ?:.*)?((?:\n[ \t]+.+)+)",
    r"^(?P<indent>[ \t]+){name}(?: \(.*?\))?:(.*(?:\n(?P=indent)[ \t]+.+)*)",
)


def documentation(signature: Signature) -> tuple[str, str]:
    """The docstring up to its parameters, some of which may be hidden, and the rest of it."""
    target = signature.module.target
    own = target.__doc__ or (getattr(target, "execute").__doc__ if signature.is_class else "")  # noqa: B009
    text = inspect.cleandoc(own or "")
    cut = found.start() if (found := _SECTION.search(text)) else len(text)
    return text[:cut].strip(), text[cut:]


def of_parameters(parameters: Sequence[Parameter], notes: str) -> dict[str, Any]:
    """Raises pydantic's error for a type that JSON cannot express."""
    adapters: Any = [(it.name, "validation", it.adapter) for it in parameters]
    schemas, shared = TypeAdapter.json_schemas(adapters)
    properties = {}
    for parameter in parameters:
        properties[parameter.name] = schema = dict(schemas[parameter.name, "validation"])
        if about := parameter.description or _note(notes, parameter.name):
            schema.setdefault("description", about)
        if not parameter.required and type(parameter.default) in (str, int, float, bool):
            schema["default"] = to_json(parameter.default)
    return _object(properties, [it.name for it in parameters if it.required]) | shared


def of_inputs(inputs: Mapping[str, InputSpec]) -> dict[str, Any]:
    properties = {}
    for name, declared in inputs.items():
        schema = dict(schema_of({"value": declared.type}).json["properties"]["value"])
        if declared.choices:
            schema["enum"] = to_json(list(declared.choices))
        if declared.description:
            schema["description"] = declared.description
        if declared.default is not None:
            schema["default"] = to_json(declared.default)
        properties[name] = schema
    return _object(properties, [name for name in inputs if inputs[name].required])


def _object(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _note(notes: str, name: str) -> str:
    for form in _FORMS:
        if found := re.search(form.format(name=re.escape(name)), notes, re.MULTILINE):
            return " ".join(found.groups()[-1].split())
    return ""
