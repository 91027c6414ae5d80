"""Lets a journal be read without the classes of its values, which only an import would define."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import make_dataclass
from functools import cache
from itertools import count
from typing import Any

from ormsgpack import Ext, packb, unpackb
from pydantic import create_model

from agentsandbox.errors import DataError
from agentsandbox.runtime.history import History
from agentsandbox.runtime.records import EVENTS, ROWS
from agentsandbox.runtime.sealing import RAW_CODES, unseal
from agentsandbox.values.classes import find_class, name_class
from agentsandbox.values.kinds import Code
from agentsandbox.values.registry import BY_CODE

_numbers = count()


def readable(history: History) -> History:
    """A copy with no `imports`, and stand-ins for the values of classes that are not loaded."""
    rewrite = _Rewriter().rewrite
    copy = History(history.run_id, list(readable_records(history.records)))
    copy.input = rewrite(unseal(copy.input, False))
    copy.sources = {key: readable_source(source) for key, source in copy.sources.items()}
    return copy


def readable_records(records: Iterable[bytes]) -> Iterator[bytes]:
    rewrite = _Rewriter().rewrite
    for record in records:
        plain = record[:1] not in (EVENTS, ROWS)
        yield record if plain else record[:1] + rewrite(unseal(record[1:], False))


def readable_source(source: dict[str, Any]) -> dict[str, Any]:
    return source | {"imports": [], "definition": _Rewriter().rewrite(source["definition"])}


class _Rewriter:
    def __init__(self) -> None:
        self._loaded: dict[tuple[int, str, str], bool] = {}
        self._changes = 0

    def rewrite(self, data: bytes) -> bytes:
        before = self._changes
        value = unpackb(data, ext_hook=self._extension)
        return data if self._changes == before else packb(value)

    def _extension(self, code: int, payload: bytes) -> Any:
        if code in RAW_CODES:
            return Ext(code, payload)
        if code == Code.CARRIED:
            exact, data, form = unpackb(payload, ext_hook=Ext)
            return Ext(code, packb([exact, unpackb(packb(data), ext_hook=self._extension), form]))
        if not ((kind := BY_CODE.get(code)) and kind.accepts):
            return Ext(code, self.rewrite(payload))
        module, name, parts = unpackb(payload, ext_hook=self._extension)
        if (code, module, name) not in self._loaded:
            self._loaded[code, module, name] = False
            with suppress(DataError):
                self._loaded[code, module, name] = bool(find_class(module, name, kind))
        if self._loaded[code, module, name]:
            return Ext(code, packb([module, name, parts]))
        self._changes += 1
        if code == Code.ENUM:
            return parts[-1]
        if code not in (Code.ATTRIBUTES, Code.MODEL):
            return parts
        # Not a dict, since the journal may hold a later value as a change to this object.
        fields = parts if code == Code.ATTRIBUTES else parts[0]
        return Ext(code, packb([*name_class(_stand_in(code, tuple(fields))), parts]))


@cache
def _stand_in(code: int, fields: tuple[str, ...]) -> type:
    """Its name is its own, so that it is never taken for the class when a run is resumed."""
    name = f"StandIn{next(_numbers)}"
    public = [each for each in fields if each.isidentifier() and not each.startswith("_")]
    if code == Code.ATTRIBUTES:
        return make_dataclass(name, public, eq=False)
    declared: dict[str, Any] = dict.fromkeys(public, (Any, None))
    return create_model(name, **declared)
