"""A pydantic model as the `schema` of a model's reply.

A definition is data, so it holds the JSON Schema and, where the model has validators, a name for
the class. Only a class that this process has been given as a schema can be found by that name:
a computed pipeline must not be able to run the validators of any other.
"""

from typing import Any

MODEL = "x-pydantic-model"
"""The key of that name in the JSON Schema. This is a stored format."""

_named: dict[str, Any] = {}


def as_json_schema(model: Any) -> dict[str, Any]:
    document: dict[str, Any] = model.model_json_schema()
    if not _runs_code(model.__pydantic_core_schema__):
        return document
    name = f"{model.__module__}.{model.__qualname__}"
    # One function can make several classes of one name, each with other rules.
    while _named.setdefault(name, model) is not model:
        name += "'"
    return document | {MODEL: name}


def model_named(name: Any) -> Any:
    """Raises `ValueError`."""
    if not isinstance(name, str) or name not in _named:
        raise ValueError(
            f"it needs the validators of the pydantic model {name}. "
            "Go on from the Python program that gives that model as the schema"
        )
    return _named[name]


def _runs_code(core: Any) -> bool:
    if isinstance(core, dict):
        if str(core.get("type")).startswith("function-") or core.get("post_init"):
            return True
        core = list(core.values())
    return isinstance(core, list | tuple) and any(map(_runs_code, core))
