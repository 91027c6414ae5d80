"""What each module type is for, and the config that it takes."""

import inspect
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema

from agentsandbox.definition import json_schema, load
from agentsandbox.errors import ConfigError
from agentsandbox.modules.parameters import Parameter
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.modules.signatures import Signature, signature_of
from agentsandbox.runtime.importing import import_all
from agentsandbox.values import to_json

Schema = dict[str, Any]

_WORDS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_WORDS |= {"array": "list", "object": "dict"}


@dataclass(frozen=True, slots=True)
class ConfigField:
    name: str
    type: str
    required: bool
    default: Any
    description: str
    from_context: bool
    """Whether the context fills it when `config` does not."""


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    summary: str
    description: str
    builtin: bool
    config: list[ConfigField]
    open: bool
    """Whether `config` may hold other keys too."""


def available(file: str | None) -> list[ModuleType]:
    """The pipeline's types and configs need not be right: its author may be mending them."""
    if file is not None:
        import_all(load(file), None)
    return [ModuleRegistry.resolve(name) for name in ModuleRegistry.names()]


def describe(module: ModuleType) -> Entry:
    # Not `getdoc`, which gives a class with no words of its own those of BaseModule.
    words = inspect.cleandoc(module.target.__doc__ or "")
    try:
        signature = signature_of(module)
    except ConfigError as error:
        return Entry(module.name, f"Cannot be used: {error}", words, module.builtin, [], True)
    fields = [
        ConfigField(
            name,
            _type_name(_field_schema(each)),
            each.required,
            None if each.required else to_json(each.default),
            each.description,
            each in signature.parameters,
        )
        for name, each in signature.fields.items()
    ]
    summary = " ".join(words.partition("\n\n")[0].split())
    return Entry(module.name, summary, words, module.builtin, fields, signature.open)


def pipeline_schema(modules: Iterable[ModuleType]) -> Schema:
    return json_schema({module.name: config_schema(module) for module in modules})


def config_schema(module: ModuleType) -> Schema:
    try:
        signature = signature_of(module)
    except ConfigError:
        return {"type": "object"}
    schema = _model_schema(signature)
    for parameter in signature.parameters:
        own = _field_schema(parameter)
        if inner := own.pop("$defs", None):
            schema["$defs"] = schema.get("$defs", {}) | inner
        schema["properties"][parameter.name] = own
    return schema | {"additionalProperties": signature.open}


class _Lenient(GenerateJsonSchema):
    """A field whose class has no JSON form may be anything, and spoils no other."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass


def _model_schema(signature: Signature) -> Schema:
    empty = {"type": "object", "properties": {}}
    with suppress(PydanticUserError):
        if signature.model:
            return empty | signature.model.model_json_schema(schema_generator=_Lenient)
    return empty


def _field_schema(parameter: Parameter) -> Schema:
    try:
        return parameter.adapter.json_schema(schema_generator=_Lenient)
    except PydanticUserError:
        return {}


def _type_name(schema: Schema, whole: Schema | None = None) -> str:
    """In the words of `inputs`."""
    whole = whole or schema
    if reference := schema.get("$ref"):
        target = whole["$defs"][reference.rpartition("/")[2]]
        return _type_name(target, whole) if "enum" in target else "dict"
    if "enum" in schema or "const" in schema:
        return " | ".join(map(str, schema.get("enum") or [schema["const"]]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        named = (_type_name(option, whole) for option in options if option.get("type") != "null")
        return " | ".join(dict.fromkeys(named))
    if schema.get("items"):
        return f"list[{_type_name(schema['items'], whole)}]"
    if schema.get("format") in ("path", "date", "date-time"):
        return str(schema["format"]).replace("-", "")
    return _WORDS.get(str(schema.get("type")), "any")
