"""The store's methods, on Redis."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoScriptError

from agentsandbox.stores import formats, owners
from agentsandbox.stores.base import FINISHED, Commit, Entry, Lease, Letter
from agentsandbox.stores.leasing import Filter, Holder, LeasingStore, Row, advance
from agentsandbox.stores.redis import scripts
from agentsandbox.stores.redis.driver import RedisDriver, send
from agentsandbox.stores.remote import RECEIPT_SECONDS, Remote, by_receipt, check_sizes, new_stamp

_PAGE = 1000
"""Runs for each script that lists or deletes. The server does nothing else while one runs."""

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class RedisStore(LeasingStore):
    """Keeps runs in a server that processes on many hosts can share.

    Requests say False for what is absent, because JSON's null is true in Redis's Lua.
    """

    def __init__(self, url: str) -> None:
        driver = RedisDriver(url)
        self.url, self._prefix = driver.url, driver.prefix
        self._remote = Remote(driver)

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        if not commits:
            return []
        check_sizes([sum(map(len, commit.records)) for commit in commits])
        blobs: list[bytes] = []
        for commit in commits:
            blobs.append(_frame(commit.records))
            blobs += [data for _, data in commit.asked]
        changes = [_change(commit) for commit in commits]
        request = owners.this_process(), self.lease_seconds, str(new_stamp()), changes
        return advance(commits, json.loads(await self._run(scripts.COMMIT, request, *blobs)))

    async def _take(self, run_id: str, dead_owner: str) -> Lease | Holder | None:
        request = run_id, dead_owner, owners.this_process(), self.lease_seconds, str(new_stamp())
        match await self._run(scripts.TAKE, request):
            case [epoch, size, key]:
                return Lease(run_id, epoch, size, key)
            case [owner, seconds_left]:
                return Holder(owner.decode(), float(seconds_left))
        return None

    async def renew(self, leases: Collection[Lease]) -> list[Lease]:
        if not (held := [lease for lease in leases if lease.epoch]):
            return []
        fences = [(lease.run_id, lease.key, lease.epoch) for lease in held]
        return [held[n] for n in await self._run(scripts.RENEW, (self.lease_seconds, fences))]

    async def read(self, run_id: str) -> list[bytes]:
        size, *parts = await self._run(scripts.READ, run_id)
        records = [record for part in parts for record in _unframe(part)]
        if len(records) != size:
            raise formats.corrupt(self.url, f"a journal has {len(records)} of {size} records")
        return records

    async def _list(self, wanted: Filter, before: int | None, count: int | None) -> list[Row]:
        if wanted.run_id is not None and before:
            return []
        narrow = _or_false(wanted.run_id), _or_false(wanted.fingerprint), list(wanted.statuses)
        rows: list[Row] = []
        size = min(count or _PAGE, _PAGE)
        while count is None or len(rows) < count:
            reply = await self._run(scripts.LIST, (*narrow, str(before or "+inf"), size))
            page = [_row(*fields) for fields in json.loads(reply)]
            rows += [row for row in page if wanted.matches(row)]
            if len(page) < size or wanted.run_id is not None:
                break
            before, size = page[-1][0], _PAGE
        return rows[:count]

    async def delete(self, run_ids: Collection[str]) -> list[str]:
        ids, deleted = list(run_ids), []
        for start in range(0, len(ids), _PAGE):
            request = ids[start : start + _PAGE], dict.fromkeys(FINISHED, True)
            deleted += [run_id.decode() for run_id in await self._run(scripts.DELETE, request)]
        return deleted

    async def post(self, letters: Sequence[Letter]) -> list[bool]:
        request = str(new_stamp()), [(letter.run_id, letter.id) for letter in letters]
        blobs = [_frame((letter.id.encode(), letter.data)) for letter in letters]
        return [bool(posted) for posted in await self._run(scripts.POST, request, *blobs)]

    async def mail(self, seen: dict[str, int]) -> list[Letter]:
        letters = []
        for run_id, framed in await self._run(scripts.MAIL, list(seen.items())):
            letter_id, data = _unframe(framed)
            letters.append(Letter(run_id.decode(), letter_id.decode(), data))
        return letters

    async def questions(
        self, *, run_id: str | None = None, question_id: str | None = None
    ) -> list[Letter]:
        found = await self._run(scripts.QUESTIONS, (_or_false(run_id), _or_false(question_id)))
        return [Letter(run.decode(), question.decode(), data) for run, question, data in found]

    async def recall(self, key: str) -> bytes | None:
        name = f"{self._prefix}memo:{key}"
        data: bytes | None = await self._remote.call(lambda link: send(link, "GET", name))
        return data

    async def remember(self, key: str, data: bytes, seconds: float) -> None:
        name, ms = f"{self._prefix}memo:{key}", int(min(seconds, 1e12) * 1000)
        command = ("SET", name, data, "PX", ms) if ms > 0 else ("DEL", name)
        await self._remote.call(lambda link: send(link, *command))

    async def _entries(self, low: str, high: str, limit: int | None) -> list[Entry]:
        found: list[Entry] = []
        start = f"[{low}"
        while size := _PAGE if limit is None else min(_PAGE, limit - len(found)):
            page = await self._run(scripts.ENTRIES, (start, f"({high}", size))
            found += [Entry(key.decode(), int(version), data) for key, version, data in page]
            if len(page) < size:
                break
            start = f"({found[-1].key}"
        return found

    async def _put(self, key: str, data: bytes | None, version: int) -> bool:
        check_sizes([len(data or b"")])
        request = key, str(version), str(new_stamp()), RECEIPT_SECONDS
        blobs = () if data is None else (data,)
        return await by_receipt(self._run(scripts.PUT, request, *blobs), self.url)

    async def close(self) -> None:
        await self._remote.close()

    async def _run(self, script: scripts.Script, request: object, *blobs: bytes) -> Any:
        arguments = 1, self._prefix, _encode(request), *blobs

        async def work(connection: AbstractConnection) -> Any:
            try:
                return await send(connection, "EVALSHA", script.sha, *arguments)
            except NoScriptError:
                return await send(connection, "EVAL", script.source, *arguments)

        return await self._remote.call(work)


def _or_false(value: str | None) -> str | bool:
    return False if value is None else value


def _change(commit: Commit) -> tuple[object, ...]:
    lease = commit.lease
    return (
        lease.run_id,
        lease.key or 0,
        lease.epoch,
        lease.size,
        len(commit.records),
        commit.create or False,
        commit.release or False,
        "" if commit.wake_at is None else str(commit.wake_at),
        [question_id for question_id, _ in commit.asked],
        list(commit.closed),
    )


def _row(key: str, *fields: Any) -> Row:
    run_id, name, fingerprint, status, created_at, updated_at, wake_at, owner = fields
    times = float(created_at), float(updated_at), float(wake_at) if wake_at else None
    return int(key), run_id, name, fingerprint, status, *times, owner or None


def _frame(values: Iterable[bytes]) -> bytes:
    """Each value after its length, so that framed values can be joined end to end."""
    return b"".join([part for value in values for part in (len(value).to_bytes(4), value)])


def _unframe(framed: bytes) -> list[bytes]:
    values, end = [], 0
    while end < len(framed):
        start = end + 4
        end = start + int.from_bytes(framed[end:start])
        values.append(framed[start:end])
    return values
