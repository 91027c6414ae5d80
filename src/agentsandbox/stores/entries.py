"""What every store does alike with entries: checking keys, and making a range of a prefix."""

import re
import threading
from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from itertools import count

from agentsandbox.errors import InputError, Problem
from agentsandbox.stores.base import Entry

LONGEST_KEY = 500
"""Characters. In UTF-8 they always fit a row of a PostgreSQL index."""

_FIRST, _LAST = "\x01", "\U0010ffff"
_UNSTORABLE = re.compile(f"[\0\ud800-\udfff{_LAST}]")


def is_storable(text: str) -> bool:
    """PostgreSQL has no NUL, UTF-8 has no surrogates, and the last code point ends each range."""
    return not _UNSTORABLE.search(text)


class EntryTable(ABC):
    """Gives a store `entry`, `entries` and `put`. One counter numbers the versions of all keys."""

    @abstractmethod
    async def _entries(self, low: str, high: str, limit: int | None) -> list[Entry]:
        """The first `limit` entries with `low <= key < high`."""

    @abstractmethod
    async def _put(self, key: str, data: bytes | None, version: int) -> bool:
        """As `put`. It is never asked to delete version 0."""

    async def entry(self, key: str) -> Entry | None:
        found = await self._entries(key, key + _FIRST, 1) if is_storable(key) else []
        return found[0] if found else None

    async def entries(
        self, prefix: str = "", *, after: str = "", limit: int | None = None
    ) -> list[Entry]:
        if not is_storable(prefix + after) or (limit is not None and limit < 1):
            return []
        return await self._entries(max(prefix, after + _FIRST), prefix + _LAST, limit)

    async def put(self, key: str, data: bytes | None, version: int) -> bool:
        if not (0 < len(key) <= LONGEST_KEY and is_storable(key)):
            remedy = f"Use 1 to {LONGEST_KEY} characters of valid Unicode, without NUL."
            raise InputError(Problem(f"the store cannot keep the key {key[:60]!r}.", remedy))
        if data is None and version == 0:
            return await self.entry(key) is None
        return 0 <= version < 2**63 and await self._put(key, data, version)


class MemoryEntries(EntryTable):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._versions = count(1)
        self._table: dict[str, Entry] = {}
        self._order: list[str] = []

    async def _entries(self, low: str, high: str, limit: int | None) -> list[Entry]:
        with self._lock:
            places = range(bisect_left(self._order, low), bisect_left(self._order, high))
            return [self._table[self._order[place]] for place in places[:limit]]

    async def _put(self, key: str, data: bytes | None, version: int) -> bool:
        with self._lock:
            old = self._table.get(key)
            if version != (old.version if old else 0):
                return False
            if data is None:
                del self._table[key], self._order[bisect_left(self._order, key)]
                return True
            if not old:
                insort(self._order, key)
            self._table[key] = Entry(key, next(self._versions), data)
            return True
