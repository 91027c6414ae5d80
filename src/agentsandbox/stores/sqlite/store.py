"""The store's methods, on SQLite."""

import asyncio
import json
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from agentsandbox.stores.base import CROWD, Commit, Lease, Letter
from agentsandbox.stores.formats import unpack
from agentsandbox.stores.leasing import Holder, advance
from agentsandbox.stores.sql import SqlStore
from agentsandbox.stores.sqlite import writes
from agentsandbox.stores.sqlite.database import Database

T = TypeVar("T")

_LARGE = 4_000_000
"""Bytes. A commit of more is slow on any disk."""
_NOW = "(julianday('now') - 2440587.5) * 86400"


class SqliteStore(SqlStore):
    """Keeps runs in one file, which the processes of one host can share."""

    appends_now = True
    _among = "IN ({})"
    _contains = "instr(lower({}), ?)"

    def __init__(self, path: Path) -> None:
        self.url = f"sqlite:///{path}"
        self._database = Database(path, self.url)
        self._memos: dict[object, tuple[str, bytes, float]] = {}

    def append_now(self, lease: Lease, record: bytes) -> bool:
        """One statement, which is its own transaction."""
        key, size = lease.key or 0, lease.size
        values = (key << 32) + size + 1, record, key, lease.epoch, size
        if len(record) < _LARGE and self._database.try_now(writes.APPEND, values):
            lease.size = size + 1
            return True
        return False

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        if not commits:
            return []
        crowded = len(commits) >= CROWD

        def work(db: Connection) -> list[bool]:
            with self._database.transaction(db, crowded):
                keys = writes.commit(db, commits, self.lease_seconds)
            # Here, so that the leases are right even if the caller has been cancelled.
            return advance(commits, keys)

        size = sum([len(record) for commit in commits for record in commit.records])
        return await self._database.write(work, large=size >= _LARGE, crowded=crowded)

    async def _take(self, run_id: str, dead_owner: str) -> Lease | Holder | None:
        if self._database.is_absent():
            return None
        return await self._change(
            lambda db: writes.take(db, run_id, dead_owner, self.lease_seconds)
        )

    async def renew(self, leases: Collection[Lease]) -> list[Lease]:
        held = list(leases)
        if not held:
            return []
        return await self._change(lambda db: writes.renew(db, held, self.lease_seconds))

    async def read(self, run_id: str, start: int = 0) -> list[bytes]:
        chunks = await self._select(
            "SELECT place & 0xFFFFFFFF, CASE WHEN place & 0xFFFFFFFF > ? THEN data END"
            " FROM runs JOIN chunks ON place <= (key << 32) + 0xFFFFFFFF AND place >= ifnull("
            " (SELECT max(place) FROM chunks WHERE place BETWEEN key << 32 AND (key << 32) + ?),"
            " key << 32) WHERE id = ? ORDER BY place",
            *[min(start, 0xFFFFFFFF)] * 2,
            run_id,
        )
        return unpack(chunks, self.url, start)

    async def delete(self, run_ids: Collection[str]) -> list[str]:
        if self._database.is_absent():
            return []
        return await self._change(lambda db: [id_ for id_ in run_ids if writes.delete(db, id_)])

    async def post(self, letters: Sequence[Letter]) -> list[bool]:
        if self._database.is_absent():
            return [False] * len(letters)
        return await self._change(lambda db: [writes.post(db, letter) for letter in letters])

    async def mail(self, seen: dict[str, int]) -> list[Letter]:
        # CROSS JOIN fixes the order of the loops, so that each step is a look-up in an index.
        rows = await self._select(
            "SELECT r.id, l.id, l.data FROM json_each(?) seen"
            " CROSS JOIN runs r ON r.id = seen.key"
            " CROSS JOIN letters l ON l.run = r.key AND l.number > seen.value"
            " ORDER BY seen.id, l.number",
            json.dumps(seen, ensure_ascii=False),
        )
        return [Letter(*row) for row in rows]

    async def remember(self, key: str, data: bytes, seconds: float) -> None:
        """Calls that are made together share a flush: the first to write does so for all."""

        def work(db: Connection) -> None:
            if memos := self._memos.copy():
                with self._database.transaction(db):
                    writes.remember(db, memos.values())
                for call in memos:
                    self._memos.pop(call, None)

        self._memos[work] = key, data, seconds
        try:
            await asyncio.sleep(0)
            await self._database.write(work)
        finally:
            self._memos.pop(work, None)

    async def _put(self, key: str, data: bytes | None, version: int) -> bool:
        return await self._change(lambda db: writes.put(db, key, data, version))

    async def close(self) -> None:
        await self._database.close()

    async def _select(self, query: str, *values: object) -> Sequence[Any]:
        if self._database.is_absent():
            return []
        query = query.format(schema="main", now=_NOW)
        return await self._database.read(lambda db: db.execute(query, values).fetchall())

    async def _change(self, change: Callable[[Connection], T]) -> T:
        def work(db: Connection) -> T:
            with self._database.transaction(db):
                return change(db)

        return await self._database.write(work)
