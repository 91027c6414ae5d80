"""Values as plain JSON data, for people and other programs. This loses types; the codec never."""

import json
import math
from base64 import b64encode
from collections import deque
from collections.abc import Collection, Mapping
from datetime import date, time, timedelta, tzinfo
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from agentsandbox.values.copying import MAX_DEPTH, unwrap
from agentsandbox.values.kinds import Carried
from agentsandbox.values.objects import MODEL, fields_of
from agentsandbox.values.registry import kind_of

# By default Python refuses to print or parse an integer of more than 4,300 digits.
_PRINTABLE_BITS = 14_000
_CUT = "…"
_SHOWN_AS_TEXT = (Decimal, UUID, PurePath, tzinfo)
_SCALARS = (str, int, float, date, time, timedelta, bytes, bytearray, *_SHOWN_AS_TEXT)


def to_json(value: Any) -> Any:
    """Data that `json.dumps` accepts, even with `allow_nan=False`, and that UTF-8 can hold.

    A value that could not be stored shows as its `repr`, and a cycle as an ellipsis.
    """
    return _convert(value, set())


def json_text(plain: Any) -> str:
    """What `to_json` gave, as text: a string as it is, and anything else as JSON."""
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _convert(value: Any, above: set[int]) -> Any:
    if value is None or (cls := type(value)) is bool or (cls is str and value.isascii()):
        return value
    if cls is not dict and cls is not list:
        if isinstance(value, Enum):
            return _convert(value.value, above)
        if isinstance(value, _SCALARS):
            return _convert_scalar(value)
        value = unwrap(value)
    if id(value) in above or len(above) >= MAX_DEPTH:
        return _CUT
    above.add(id(value))
    converted = _convert_container(value, above)
    above.remove(id(value))
    return converted


def _convert_scalar(value: Any) -> Any:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int):
        return int(value) if value.bit_length() <= _PRINTABLE_BITS else str(Decimal(value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    return _text(str(value))


def _convert_container(value: Any, above: set[int]) -> Any:
    if isinstance(value, list | tuple | deque):
        return [_convert(item, above) for item in value]
    if isinstance(value, set | frozenset):
        return in_order([_convert(member, above) for member in value])
    fields = value if isinstance(value, Mapping) else fields_of(value)
    if fields is not None:
        converted: dict[str, Any] = {}
        for key, item in fields.items():
            converted[_key(key, converted, above)] = _convert(item, above)
        return converted
    if isinstance(value, Carried):
        return _convert(vars(value)["state"], above)
    kind = kind_of(type(value))
    if kind is None:
        return _text(repr(value))
    # The only model without fields is a root model.
    return _convert(value.root if kind is MODEL else kind.split(value), above)


def _text(text: str) -> str:
    if type(text) is str and text.isascii():
        return text
    return text.encode("utf-8", "backslashreplace").decode()


def _key(key: Any, taken: dict[str, Any], above: set[int]) -> str:
    if type(key) is str and key.isascii() and key not in taken:
        return key
    plain = key if type(key) is float else _convert(key, above)
    text = name = json_text(plain)
    # `1` and `"1"` are two keys with one text, and neither entry may vanish.
    count = 1
    while name in taken:
        count += 1
        name = f"{text} ({count})"
    return name


def in_order(members: Collection[Any]) -> list[Any]:
    """A set's own order differs between processes, and a resumed run must show the same."""
    try:
        return sorted(members)
    except TypeError:
        return sorted(members, key=repr)
