"""The store's methods, on PostgreSQL."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import count
from typing import Any

from asyncpg import Connection

from agentsandbox.stores import owners
from agentsandbox.stores.base import FINISHED, Commit, Lease, Letter
from agentsandbox.stores.formats import pack, unpack
from agentsandbox.stores.leasing import Holder, advance, only_appends
from agentsandbox.stores.postgres import statements
from agentsandbox.stores.postgres.driver import PostgresDriver
from agentsandbox.stores.remote import RECEIPT_SECONDS, Remote, by_receipt, check_sizes, new_stamp
from agentsandbox.stores.sql import SqlStore


class PostgresStore(SqlStore):
    """Keeps runs in a database that processes on many hosts can share."""

    _among = "= ANY(ARRAY({}))"
    _contains = 'strpos(lower({} COLLATE "C"), ?) > 0'

    def __init__(self, url: str) -> None:
        driver = PostgresDriver(url)
        self.url, self._schema = driver.url, driver.schema
        self._remote, self._append_sql = Remote(driver), self._sql(statements.APPEND)

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        if len(commits) == 1 and only_appends(one := commits[0]):
            return advance(commits, [await self._append(one)])
        if not commits:
            return []
        check_sizes([sum(map(len, commit.records)) for commit in commits])
        # Rows are always locked in the order of their keys, so that calls do not deadlock.
        ordered, stamp = sorted(commits, key=lambda commit: commit.lease.key or 0), new_stamp()
        keys = await self._remote.call(lambda db: self._write(db, ordered, stamp))
        for n, commit in enumerate(ordered):
            keys[n] = keys[n] or await self._landed(commit, stamp + n + 1)
        # Apart from the commit, which would be slower for every run. If it is never done, the
        # run is taken up once more for nothing.
        if seen := [(keys[n], each.seen) for n, each in enumerate(ordered) if each.seen]:
            await self._remote.call(lambda db: db.executemany(self._sql(statements.SEEN), seen))
        by_commit = dict(zip(map(id, ordered), advance(ordered, keys), strict=True))
        return [by_commit[id(commit)] for commit in commits]

    async def _append(self, commit: Commit) -> int:
        lease, chunk, stamp = commit.lease, pack(commit.records), new_stamp()
        check_sizes([len(chunk)])
        values = lease.key, lease.epoch, lease.size, _new_size(commit), stamp, chunk
        key: int = await self._remote.call(lambda db: db.fetchval(self._append_sql, *values))
        return key or await self._landed(commit, stamp)

    async def _landed(self, commit: Commit, stamp: int) -> int:
        """The run's key, if what refused a commit is an earlier try whose reply was lost."""
        rows = await self._select(statements.LANDED, commit.lease.run_id, _new_size(commit), stamp)
        return rows[0][0] if rows else 0

    async def _write(self, db: Connection, commits: Sequence[Commit], stamp: int) -> list[int]:
        asked: list[tuple[int, str, bytes]] = []
        closed: list[tuple[int, str]] = []
        for n, commit in enumerate(commits, 1):
            if commit.asked or commit.closed:
                # One statement cannot both insert a row and delete it.
                shut = set(commit.closed)
                asked += [(n, *each) for each in dict(commit.asked).items() if each[0] not in shut]
                closed += [(n, question_id) for question_id in shut]
        keys: list[int] = await db.fetchval(
            self._sql(statements.COMMIT),
            *_columns([_row(commit) for commit in commits], 10),
            owners.this_process(),
            self.lease_seconds,
            stamp,
            *_columns(asked, 3),
            *_columns(closed, 2),
        )
        return keys

    async def _take(self, run_id: str, dead_owner: str) -> Lease | Holder | None:
        values = run_id, dead_owner, owners.this_process(), self.lease_seconds, new_stamp()
        while not (taken := await self._select(statements.TAKE, *values)):
            if not (holders := await self._select(statements.HOLDER, run_id)):
                return None
            owner, seconds_left = holders[0]
            if owner and seconds_left > 0:
                return Holder(owner, seconds_left)
        return Lease(run_id, *taken[0])

    async def renew(self, leases: Collection[Lease]) -> list[Lease]:
        held = {lease: (lease.key, lease.epoch) for lease in leases if lease.epoch}
        if not held:
            return []
        columns = _columns(sorted(held.values()), 2)
        kept = set(map(tuple, await self._select(statements.RENEW, *columns, self.lease_seconds)))
        return [lease for lease, fence in held.items() if fence not in kept]

    async def read(self, run_id: str, start: int = 0) -> list[bytes]:
        chunks = await self._select(statements.READ, run_id, min(start, 2**62))
        return unpack(chunks, self.url, start)

    async def delete(self, run_ids: Collection[str]) -> list[str]:
        ids = list(dict.fromkeys(run_ids))
        gone = await self._with_runs_locked(ids, statements.DELETE, [(ids, list(FINISHED))])
        return [run_id for run_id in ids if run_id in gone]

    async def post(self, letters: Sequence[Letter]) -> list[bool]:
        stamped = enumerate(letters, new_stamp())
        rows = [(letter.run_id, stamp, letter.id, letter.data) for stamp, letter in stamped]
        posted = await self._with_runs_locked([row[0] for row in rows], statements.POST, rows)
        return [row[1] in posted for row in rows]

    async def mail(self, seen: dict[str, int]) -> list[Letter]:
        rows = await self._select(statements.MAIL, list(seen), list(seen.values()))
        return [Letter(*row) for row in rows]

    async def remember(self, key: str, data: bytes, seconds: float) -> None:
        await self._select(statements.REMEMBER, key, data, seconds)

    async def _put(self, key: str, data: bytes | None, version: int) -> bool:
        check_sizes([len(data or b"")])
        stamp = new_stamp()

        async def work(db: Connection) -> object:
            values = key, data, version, stamp, RECEIPT_SECONDS
            won = await db.fetchval(self._sql(statements.PUT), *values)
            # A statement of its own sees an earlier try that the first had to wait for.
            return won or await db.fetchval(self._sql(statements.RECEIPT), stamp)

        return await by_receipt(self._remote.call(work), self.url)

    async def close(self) -> None:
        await self._remote.close()

    async def _select(self, query: str, *values: object) -> Sequence[Any]:
        rows: list[Any] = await self._remote.call(lambda db: db.fetch(self._sql(query), *values))
        return rows

    async def _with_runs_locked(
        self, run_ids: list[str], statement: str, rows: Sequence[Sequence[object]]
    ) -> set[object]:
        """Executes a statement for each row of values, and gathers what it returns."""

        async def work(db: Connection) -> set[object]:
            await db.execute("BEGIN")
            await db.execute(self._sql(statements.LOCK), run_ids)
            returned = await db.fetchmany(self._sql(statement), rows)
            # After an error the connection is dropped, which rolls back.
            await db.execute("COMMIT")
            return {row[0] for row in returned}

        return await self._remote.call(work) if run_ids else set()

    def _sql(self, statement: str) -> str:
        return _render(statement, self._schema)


@cache
def _render(statement: str, schema: str) -> str:
    numbers = count(1)
    statement = re.sub(r"\?", lambda _: f"${next(numbers)}", statement)
    return statement.format(schema=f'"{schema}"', now="date_part('epoch', statement_timestamp())")


def _new_size(commit: Commit) -> int:
    return (0 if commit.create else commit.lease.size) + len(commit.records)


def _row(commit: Commit) -> tuple[object, ...]:
    lease = commit.lease
    return (
        lease.run_id,
        lease.key,
        lease.epoch,
        lease.size,
        _new_size(commit),
        pack(commit.records) if commit.records else None,
        *(commit.create or (None, None)),
        commit.release,
        commit.wake_at if commit.release else None,
    )


def _columns(rows: Sequence[Sequence[object]], width: int) -> list[Sequence[object]]:
    return list(zip(*rows, strict=True)) or [()] * width
