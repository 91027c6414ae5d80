"""Makes dataclasses again from the JSON that they were sent as."""

from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from agentsandbox.stores import RunInfo


def revive(kind: Any, data: Any) -> Any:
    """Nothing is coerced, so it prints as it would have. A later server's fields are left out."""
    origin, inner = get_origin(kind), get_args(kind)
    if data is None:
        return None
    if origin is UnionType:
        return revive(next(each for each in inner if each is not NoneType), data)
    if origin is list:
        return [revive(inner[0], each) for each in data]
    if origin is dict:
        return {key: revive(inner[1], each) for key, each in data.items()}
    if origin is tuple:
        return tuple(data)
    if isinstance(kind, type) and is_dataclass(kind):
        known = _fields(kind).items()
        return kind(**{name: revive(its, data[name]) for name, its in known if name in data})
    return data


def info_fields(line: dict[str, Any]) -> dict[str, Any]:
    """Of a `RunInfo`, from a run as it is listed."""
    return line | {"id": line["run_id"], "fingerprint": ""}


def run_infos(lines: list[dict[str, Any]]) -> list[RunInfo]:
    return [revive(RunInfo, info_fields(line)) for line in lines]


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {each.name: hints[each.name] for each in fields(kind) if each.init}
