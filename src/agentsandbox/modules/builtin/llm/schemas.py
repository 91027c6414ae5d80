"""The form that a reply must have: `{name: type}`, or a JSON Schema."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic_core import from_json

from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.input_types import CLASSES, InputType, parse_type
from agentsandbox.definition.reply_models import MODEL, model_named
from agentsandbox.errors import needs_extra
from agentsandbox.modules.masking import mask_secrets

_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_STRUCTURE = ("properties", "items", "enum", "anyOf", "oneOf", "allOf")
_NOTES = ("title", "description", "default", "const", "format", "pattern")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")
_STRICT_KEYS = {"type", "properties", "required", "additionalProperties", "items", "enum"}
_STRICT_KEYS |= {"anyOf", "title", "description"}
_WRAPPED = re.compile(r"\s*(?:<think>.*?</think>\s*)?(?:```\w*(.*)```\s*|(.*))", re.DOTALL)
_MOST_ERRORS, _LONGEST_ERROR = 5, 300


class Misfit(ValueError):
    """A reply does not fit its schema. The text says how, in words that a model can act on."""


class Schema:
    json: dict[str, Any]
    """As a JSON Schema."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.json = document
        self.is_object = document.get("type") == "object"
        self.is_strict = self.is_object and all(map(_is_strict, _parts(document)))
        """Whether OpenAI's strict mode is sure to take it. It refuses a request otherwise."""

    def __str__(self) -> str:
        return json.dumps(self.json, ensure_ascii=False, separators=(",", ":"))

    def read(self, text: str, glance: bool = False) -> Any:
        """The data in a reply, which may stand in a code fence. Raises `Misfit`."""
        found = _WRAPPED.fullmatch(text)
        assert found
        text = found[1] or found[2] or ""
        try:
            data = from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise Misfit(f"it is not valid JSON ({error})") from None
        return self._checked(data, text, glance)

    def _checked(self, data: Any, text: str, glance: bool) -> Any:
        raise NotImplementedError


class _Fields(Schema):
    def __init__(self, types: Mapping[str, InputType]) -> None:
        # By alias, since a name may be one that pydantic keeps for itself.
        fields: dict[str, Any] = {
            f"field{n}": (_annotation(it), Field(None if it.optional else ..., alias=name))
            for n, (name, it) in enumerate(types.items())
        }
        rules = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
        self._model = create_model("Result", __config__=rules, **fields)
        properties = {name: _json_schema(it) for name, it in types.items()}
        closed = {"required": list(types), "additionalProperties": False}
        super().__init__({"type": "object", "properties": properties, **closed})

    def _checked(self, data: Any, text: str, glance: bool) -> Any:
        return _validated(self._model, text).model_dump(by_alias=True)


class _Document(Schema):
    def __init__(self, document: dict[str, Any]) -> None:
        try:
            from agentsandbox.modules.builtin.json_schemas import Checker
        except ImportError:
            raise ValueError(needs_extra("a JSON Schema", "llm")) from None
        self._model = model_named(document.pop(MODEL)) if MODEL in document else None
        self._checker = Checker(document)
        for part in _parts(document):
            if not (target := part.get("$ref", "#")).startswith("#"):
                raise ValueError(f'its $ref "{target}" is never fetched. Put it under "$defs"')
        super().__init__(document)

    def _checked(self, data: Any, text: str, glance: bool) -> Any:
        if faults := self._checker.faults(data, len(text), _MOST_ERRORS, glance):
            raise _misfit(faults)
        if not self._model:
            return data
        valid = _validated(self._model, text)
        return valid.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _validated(model: Any, text: str) -> Any:
    try:
        return model.model_validate_json(text)
    except ValidationError as failure:
        raise _misfit((it["loc"], it["msg"]) for it in failure.errors()) from None


def schema_of(written: Mapping[str, Any]) -> Schema:
    """Raises `ValueError` for what is neither form."""
    return _compiled(json.dumps(written, default=str))


def usable(written: Any) -> Any:
    """A validator of the config."""
    if isinstance(written, dict):
        schema_of(written)
    return written


@lru_cache(256)
def _compiled(text: str) -> Schema:
    if not (written := json.loads(text)):
        raise ValueError("it is empty. Write {name: type}, or a JSON Schema")
    if not _is_json_schema(written):
        return _Fields({name: _type(name, it) for name, it in written.items()})
    for name, value in written.items():
        if name not in _NOTES and isinstance(value, str) and value.rstrip("?") in CLASSES:
            raise ValueError(f'it is a JSON Schema, in which "{name}: {value}" would mean nothing')
    return _Document(written)


def _is_json_schema(written: dict[str, Any]) -> bool:
    kind = written.get("type")
    if kind in _JSON_TYPES or isinstance(kind, list) or any(it[:1] == "$" for it in written):
        return True
    return any(isinstance(written.get(key), dict | list) for key in _STRUCTURE)


def _type(name: str, text: Any) -> InputType:
    if not isinstance(text, str):
        raise ValueError(f'"{name}" needs a type, such as str. For more, write a JSON Schema')
    try:
        return parse_type(text)
    except Mistake as mistake:
        raise ValueError(f'"{name}: {text}" {mistake.cause}. {mistake.remedy}') from None


def _annotation(kind: InputType) -> Any:
    found = CLASSES[kind.name]
    if kind.item:
        item = _annotation(kind.item)
        found = found[item] if found is list else found[str, item]
    return found | None if kind.optional else found


def _json_schema(kind: InputType) -> dict[str, Any]:
    names = {"int": "integer", "float": "number", "bool": "boolean", "decimal": "number"}
    names |= {"list": "array", "dict": "object"}
    found: dict[str, Any] = {} if kind.name == "any" else {"type": names.get(kind.name, "string")}
    if kind.name in ("list", "dict"):
        inner = _json_schema(kind.item) if kind.item else {}
        found["items" if kind.name == "list" else "additionalProperties"] = inner
    elif kind.name in ("date", "datetime"):
        found["format"] = kind.name.replace("time", "-time")
    return {"anyOf": [found, {"type": "null"}]} if kind.optional and found else found


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    """The schema, and each one inside it."""
    if isinstance(schema, list):
        for each in schema:
            yield from _parts(each)
    elif isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            if key not in _DATA:
                yield from _parts(list(value.values()) if key in _NAMED else value)


def _is_strict(part: dict[str, Any]) -> bool:
    if not part.keys() <= _STRICT_KEYS or part.keys().isdisjoint(("type", "anyOf")):
        return False
    if "object" in part.get("type", ""):
        complete = "properties" in part and set(part.get("required", ())) == set(part["properties"])
        return complete and part.get("additionalProperties") is False
    return "array" not in part.get("type", "") or "items" in part


def _misfit(faults: Any) -> Misfit:
    lines = []
    for where, cause in islice(faults, _MOST_ERRORS):
        cause = mask_secrets(cause)
        if len(cause) > _LONGEST_ERROR:
            # It quotes the value first, and says what is wrong last.
            cause = f"{cause[: _LONGEST_ERROR // 2]} … {cause[-_LONGEST_ERROR // 2 :]}"
        lines.append(f'at "{".".join(map(str, where))}", {cause}' if where else cause)
    return Misfit("; ".join(lines))
