"""Filters that change a value's type. Text that does not convert fails; it never becomes 0."""

import json
import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, urlencode
from uuid import UUID

from agentsandbox.templates.access import is_model, public_fields
from agentsandbox.templates.faults import BAD_VALUE, Fault, describe
from agentsandbox.templates.limits import check_characters, check_digits, check_width
from agentsandbox.templates.text import to_text
from agentsandbox.values.display import in_order

_REQUIRED: Any = object()
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _fall_back(value: Any, default: Any, wanted: str, example: str) -> Any:
    if default is _REQUIRED:
        remedy = f"To use a fallback instead, write `| {example}`."
        raise Fault(f"{describe(value)} is not {wanted}", remedy) from None
    return default


def to_int(value: Any, default: Any = _REQUIRED, base: int = 10) -> Any:
    try:
        if isinstance(value, str) and base != 10:
            return int(value, base)
        # By way of a float, "9007199254740993.0" would lose its last digit.
        number = Decimal(value) if isinstance(value, str) else value
        if isinstance(number, Decimal):
            check_digits(number.adjusted())
        return int(number)
    except BAD_VALUE:
        return _fall_back(value, default, "a number", "int(0)")


def to_float(value: Any, default: Any = _REQUIRED) -> Any:
    try:
        number = float(value)
    except BAD_VALUE:
        return _fall_back(value, default, "a number", "float(0)")
    # The cell "NaN" would make every comparison false.
    if isinstance(value, str) and math.isnan(number):
        return _fall_back(value, default, "a number", "float(0)")
    return number


def to_bool(value: Any, default: Any = _REQUIRED) -> Any:
    if not isinstance(value, str):
        return bool(value)
    found = _TRUTHS.get(value.strip().lower())
    return _fall_back(value, default, "true or false", "bool(false)") if found is None else found


def rounded(value: Any, precision: int = 0, method: str = "common") -> Any:
    if isinstance(value, str):
        raise Fault(f"{describe(value)} cannot be rounded", "Convert it with `| float` first.")
    check_digits(abs(precision))
    if method == "common":
        return round(value, precision)
    if method not in ("ceil", "floor"):
        raise Fault('the method of `round` must be "common", "ceil" or "floor"')
    # In floats, 1.1 * 100 is a little over 110, and its ceiling is 111.
    scaled = Decimal(str(value)).scaleb(precision)
    whole = scaled.to_integral_value("ROUND_CEILING" if method == "ceil" else "ROUND_FLOOR")
    return type(value)(whole.scaleb(-precision))


def to_json(value: Any, indent: int | None = None) -> str:
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent, default=_as_json)
    if indent is None:
        text = encoder.encode(value)
        check_characters(len(text))
        return text
    check_width(indent)
    pieces, size = [], 0
    for piece in encoder.iterencode(value):
        size += len(piece)
        check_characters(size)
        pieces.append(piece)
    return "".join(pieces)


def _as_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return in_order(value)
    if is_model(value) or hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in public_fields(value)}
    if isinstance(value, Decimal | UUID | PurePath | timedelta):
        return str(value)
    raise Fault(f"{describe(value)} has no JSON form")


def from_json(value: Any) -> Any:
    return json.loads(value)


def url_encoded(value: Any) -> str:
    return urlencode(value) if isinstance(value, Mapping) else quote(to_text(value), safe="")
