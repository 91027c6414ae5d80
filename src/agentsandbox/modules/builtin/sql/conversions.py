"""Values on their way into a database, and rows on their way out."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from agentsandbox.modules.builtin.sql.tokens import Dialect
from agentsandbox.values import to_json
from agentsandbox.values.display import json_text

LISTS = (list, tuple, set, frozenset)
_PLAIN = (type(None), bool, int, float, str, bytes)
_RICH = (Decimal, date, time, timedelta)


def as_text(value: Any) -> str:
    return json_text(to_json(value))


def to_parameter(value: Any, dialect: Dialect) -> Any:
    """What the driver can bind. A value that the database has no type for is text or JSON."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, _PLAIN):
        return value
    if dialect == "sqlite":
        return _for_sqlite(value)
    if dialect == "mysql" and isinstance(value, datetime) and value.tzinfo:
        # The driver would drop the zone.
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, _RICH):
        return value
    is_array = isinstance(value, LISTS) and not any(isinstance(item, dict) for item in value)
    if dialect == "postgresql" and is_array:
        return [to_parameter(item, dialect) for item in value]
    return as_text(value)


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, Decimal) and value.is_finite():
        # As text it would be greater than every number, so text is the last resort.
        if abs(value) < 2**63 and value == int(value):
            return int(value)
        if Decimal(repr(float(value))) == value:
            return float(value)
    # With a space, as SQLite's own functions write it.
    return value.isoformat(" ") if isinstance(value, datetime) else as_text(value)


def to_rows(columns: Sequence[str], records: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    names = _distinct(columns)
    return [dict(zip(names, map(_storable, record), strict=True)) for record in records]


def _distinct(columns: Sequence[str]) -> list[str]:
    """The second `id` is `id_2`, unless a column is called that."""
    names: list[str] = []
    for column in columns:
        name, count = column, 1
        while name in names or (count > 1 and name in columns):
            count += 1
            name = f"{column}_{count}"
        names.append(name)
    return names


def _storable(value: Any) -> Any:
    if isinstance(value, (*_PLAIN, *_RICH, UUID, dict)):
        return value
    if isinstance(value, list | tuple):
        return list(map(_storable, value))
    return bytes(value) if isinstance(value, memoryview | bytearray) else str(value)
