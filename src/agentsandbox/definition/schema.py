"""The JSON Schema of a pipeline file, for editors. It describes what users type."""

import ast
import inspect
from collections.abc import Mapping
from copy import deepcopy
from itertools import pairwise
from types import MappingProxyType
from typing import Any

from agentsandbox.definition import forms
from agentsandbox.definition.input_types import CLASSES
from agentsandbox.definition.model import InputSpec, NodeSpec, PipelineSpec, keys_of
from agentsandbox.definition.shape import ENGINE_KEYS, GROUP_KEYS

Schema = dict[str, Any]

_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}
_INPUT_TYPE = {
    "type": "string",
    "pattern": rf"^({'|'.join(CLASSES)}) *(\[.+\])? *(\?|\| *(None|null))?$",
    "examples": [*CLASSES, "str?", "list[str]", "dict[str, int]"],
}
_NOTES = ("title", "description", "default")


def json_schema(configs: Mapping[str, Schema] = MappingProxyType({})) -> Schema:
    """The schema of a pipeline file. `configs` has the schema of each module type's `config`."""
    declaration = _object(InputSpec)
    declaration["properties"]["type"] |= _or_null(_INPUT_TYPE)
    pipeline = _object(PipelineSpec)
    pipeline["properties"]["inputs"]["additionalProperties"] = {"anyOf": [_INPUT_TYPE, declaration]}
    pipeline["properties"]["reducers"]["additionalProperties"] = forms.REDUCER.schema

    node = _object(NodeSpec)
    node["oneOf"] = [_has("type"), _has("modules")]
    needs = {"as": "for_each"} | dict.fromkeys(GROUP_KEYS, "modules")
    node["dependencies"] = {
        key: {"if": _has(key), "then": {"required": [other]}} for key, other in needs.items()
    }
    definitions = {"node": node}
    if configs:
        # Suggestions only: the pipeline's own `imports` may register more.
        node["properties"]["type"]["examples"] = sorted(configs)
        node["allOf"] = [
            _config_rule(name, config, f"config{index}", definitions)
            for index, (name, config) in enumerate(configs.items())
        ]
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "AgentSandbox pipeline"}
    return deepcopy(head | pipeline | {"$defs": definitions})


def _object(model: type) -> Schema:
    properties, required, declared = {}, [], _declarations(model)
    for key, (name, form) in keys_of(model).items():
        description, has_default = declared[name]
        schema = form.schema
        if form.nested:
            schema = {"anyOf": [schema, _object(form.nested)]} if schema else _object(form.nested)
        if has_default:
            schema = _or_null(schema)
        else:
            required.append(key)
        properties[key] = {"description": description} | schema
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | ({"required": required} if required else {})


def _declarations(model: type) -> dict[str, tuple[str, bool]]:
    """Each field's docstring, which only the source has, and whether the field has a default."""
    own = [each for each in model.__mro__ if each.__module__ == model.__module__]
    return {
        ast.unparse(line.target): (ast.literal_eval(after.value), line.value is not None)
        for each in own
        for line, after in pairwise(
            ast.iter_child_nodes(ast.parse(inspect.getsource(each)).body[0])
        )
        if isinstance(line, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _has(key: str) -> Schema:
    return {"required": [key], "properties": {key: {"not": {"type": "null"}}}}


def _or_null(schema: Schema) -> Schema:
    """A key with nothing after it counts as left out."""
    if "type" in schema:
        kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": [*kinds, "null"]}
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]} if schema else schema


def _config_rule(name: str, config: Schema, prefix: str, definitions: Schema) -> Schema:
    """Moves a config's schema into `definitions`, and gives the rule that applies it."""
    for inner, schema in config.get("$defs", {}).items():
        definitions[f"{prefix}.{inner}"] = _loosen(schema, prefix)
    loose = _loosen({key: value for key, value in config.items() if key != "$defs"}, prefix)
    # A function's parameter that `config` leaves out is filled from the context.
    loose.pop("required", None)
    engine = dict.fromkeys(ENGINE_KEYS, forms.CONTEXT_KEY.schema)
    definitions[prefix] = _or_null(loose | {"properties": loose.get("properties", {}) | engine})
    return {
        "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
        "then": {"properties": {"config": {"$ref": f"#/$defs/{prefix}"}}},
    }


def _loosen(schema: Any, prefix: str) -> Any:
    """A schema in which every inner value may also be a template."""
    if not isinstance(schema, dict):
        return schema
    loose = dict(schema)
    for key, value in schema.items():
        if key == "$ref":
            loose[key] = f"#/$defs/{prefix}" + value[1:].replace("/$defs/", ".", 1)
        elif key in ("properties", "patternProperties"):
            loose[key] = {name: _or_template(inner, prefix) for name, inner in value.items()}
        elif key in ("items", "additionalProperties"):
            loose[key] = _or_template(value, prefix)
        elif key == "prefixItems":
            loose[key] = [_or_template(inner, prefix) for inner in value]
        elif key in ("anyOf", "allOf"):
            loose[key] = [_loosen(inner, prefix) for inner in value]
        elif key == "oneOf":
            # With a template for its tag, a value fits several members of a tagged union.
            loose["anyOf"] = [_loosen(inner, prefix) for inner in loose.pop(key)]
            loose.pop("discriminator", None)
    if loose.get("type") == "string":
        # A field that is text keeps what was typed, so 007 needs no quotes.
        loose |= forms.TEXT.schema
    return loose


def _or_template(schema: Any, prefix: str) -> Any:
    if not isinstance(schema, dict):
        return schema
    bare = {key: value for key, value in schema.items() if key not in _NOTES}
    return _notes(schema) | {"anyOf": [_loosen(bare, prefix), _TEMPLATE]}


def _notes(schema: Schema) -> Schema:
    return {key: schema[key] for key in _NOTES if key in schema}
