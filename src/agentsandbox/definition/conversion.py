"""Checks a value against an input's type, and parses text into one. Nothing is guessed."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.input_types import InputType
from agentsandbox.definition.reading import parse
from agentsandbox.definition.scalars import show, spell
from agentsandbox.errors import PipelineError
from agentsandbox.values.numerals import DateOrder, plain_digits, readings

_WHOLE = re.compile(r"([-+]?[0-9]{1,3000})(?:\.0{1,2})?")
_NUMBER = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,3})?")
_ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_SHORT_YEAR = re.compile(r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}\b")
_SAY_ORDER = "For a table, give --date-order dmy or mdy, or `date_order` in a config or a call."
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def convert(
    kind: InputType,
    value: Any,
    text: bool,
    folder: Path | None = None,
    order: DateOrder | None = None,
) -> Any:
    """`value` as `kind`. With `text`, a string is parsed. A relative path starts at `folder`."""
    if kind.name == "any" or (value is None and kind.optional):
        return value
    if kind.name in _SCALARS:
        return _SCALARS[kind.name](value, text)
    if kind.name in ("date", "datetime"):
        return _date(value, order) if kind.name == "date" else as_datetime(value, order)
    if kind.name == "path":
        if not isinstance(value, str | PathLike) or value == "" or "\0" in str(value):
            raise Mistake("is not a path", "Give the path of a file or a folder, as text.")
        return (folder or Path.cwd()) / value
    if text and isinstance(value, str):
        value = _parse_collection(kind, value)
    if kind.name == "list" and isinstance(value, list | tuple):
        return [_item(kind, index, item, text, folder, order) for index, item in enumerate(value)]
    if kind.name == "dict" and isinstance(value, Mapping):
        if kind.item and not all(isinstance(key, str) for key in value):
            raise Mistake("has a key that is not text", "Put its keys in quotes.")
        return {key: _item(kind, key, item, text, folder, order) for key, item in value.items()}
    raise _not_a_collection(kind)


def _item(
    kind: InputType, key: Any, item: Any, text: bool, folder: Path | None, order: DateOrder | None
) -> Any:
    try:
        return convert(kind.item, item, text, folder, order) if kind.item else item
    except Mistake as mistake:
        place = f"item {key + 1}" if kind.name == "list" else f'"{key}"'
        cause = f"has {show(item)} as {place}, which {mistake.cause}"
        raise Mistake(cause, mistake.remedy) from None


def _parse_collection(kind: InputType, text: str) -> Any:
    with suppress(PipelineError):
        document = parse(text, "the value", lambda where: kind.item is not None and not where)
        if not document.problems:
            return kind.keep_text(document, document.value, ())
    raise _not_a_collection(kind)


def _not_a_collection(kind: InputType) -> Mistake:
    example = '["a", "b"]' if kind.name == "list" else '{"key": "value"}'
    return Mistake(f"is not a {kind.name}", f"Write it as JSON or YAML: {example}.")


def _str(value: Any, text: bool) -> str:
    if isinstance(value, str):
        return value
    if text and type(value) in (int, float, bool):
        return spell(value)
    if text and isinstance(value, Decimal | date | time):
        return str(value)
    raise Mistake("is not text", "Put it in quotes.")


def _respelled(value: Any) -> str:
    """As `1234.5`, if it is text that can mean only one number; else empty."""
    if not isinstance(value, str):
        return ""
    if _NUMBER.fullmatch(plain := value.strip()) or _NUMBER.fullmatch(plain := plain_digits(value)):
        return plain
    return found.pop() if len(found := readings(value)) == 1 else ""


def _int(value: Any, text: bool) -> int:
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    # Beyond 2**53, a float has already lost digits.
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    # "5.0" is how data frames write 5, but "5.000" is five thousand in much of the world.
    if text and (match := _WHOLE.fullmatch(_respelled(value))):
        return int(match[1])
    raise _not_a_number(value, text, "a whole number", "1234")


def _float(value: Any, text: bool) -> float:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError):
            return float(value)
    if text and (number := _respelled(value)):
        return float(number)
    raise _not_a_number(value, text, "a number", "1234.5")


def _decimal(value: Any, text: bool) -> Decimal:
    if isinstance(value, Decimal):
        return value
    # JSON and YAML have no decimals, dates or paths, so text serves for them from any source.
    if type(value) in (int, float, str) and (number := _respelled(str(value))):
        return Decimal(number)
    raise _not_a_number(value, True, "a decimal number", "1234.50")


def _not_a_number(value: Any, text: bool, wanted: str, example: str) -> Mistake:
    if isinstance(value, str) and len(readings(value)) > 1:
        mark = "comma" if "," in value else "point"
        cause = f"is ambiguous: a {mark} can mark thousands or decimals"
        return Mistake(cause, f"Write it with no mark between thousands, like {example}.")
    if isinstance(value, str) and not text:
        return Mistake(f"is text, where {wanted} is needed", f"Write it unquoted, like {example}.")
    return Mistake(f"is not {wanted}", f"Write it like {example}.")


def _bool(value: Any, text: bool) -> bool:
    if isinstance(value, bool):
        return value
    if text and isinstance(value, str) and (word := value.strip().lower()) in _BOOLEANS:
        return _BOOLEANS[word]
    remedy = "Write true, false, yes or no." if text else "Write true or false, unquoted."
    raise Mistake("is neither true nor false", remedy)


def as_datetime(
    value: Any, order: DateOrder | None, wanted: str = "2024-01-31T09:30:00"
) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    remedy = f"Write it year first, like {wanted}."
    if isinstance(value, str) and _ISO_DAY.match(value.strip()):
        with suppress(ValueError):
            return datetime.fromisoformat(value.strip())
    from agentsandbox.definition.dates import moments

    written = str(value).strip() if isinstance(value, str | int) else ""
    if len(found := moments(written, order)) == 1:
        return found.pop()
    if found:
        raise Mistake("is ambiguous: the day or the month can come first", f"{remedy} {_SAY_ORDER}")
    if _SHORT_YEAR.match(written):
        raise Mistake("is ambiguous: its year has only two digits", remedy)
    if order and moments(written):
        raise Mistake(f"is not a date in the order {order}", remedy)
    if len(written) == 5 and written.isdigit():
        raise Mistake("is a spreadsheet's count of days, not a date", remedy)
    raise Mistake("is not a date", remedy)


def _date(value: Any, order: DateOrder | None) -> date:
    # A spreadsheet gives a date as its midnight.
    moment = as_datetime(value, order, "2024-01-31")
    if moment.time() != time():
        raise Mistake("has a time of day", "Leave the time out, or declare the input as datetime.")
    return moment.date()


_SCALARS: dict[str, Callable[[Any, bool], Any]] = {
    "str": _str,
    "int": _int,
    "float": _float,
    "bool": _bool,
    "decimal": _decimal,
}
