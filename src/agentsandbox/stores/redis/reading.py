"""The half of the Redis store that reads, a page at a time."""

import json
from typing import Any, get_args

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoScriptError

from agentsandbox.stores import formats, owners
from agentsandbox.stores.base import FINISHED, Entry, Letter, Status
from agentsandbox.stores.leasing import Filter, LeasingStore, Row, Tally
from agentsandbox.stores.redis import queries, scripts
from agentsandbox.stores.redis.driver import RedisDriver, send
from agentsandbox.stores.remote import Remote

PAGE = 1000
"""Items for each script that lists or deletes. The server does nothing else while one runs."""

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class RedisReader(LeasingStore):
    """Requests say False for what is absent, because JSON's null is true in Redis's Lua."""

    def __init__(self, url: str) -> None:
        driver = RedisDriver(url)
        self.url, self._prefix = driver.url, driver.prefix
        self._remote = Remote(driver)

    async def read(self, run_id: str, start: int = 0) -> list[bytes]:
        size, *parts = await self._run(queries.READ, (run_id, start))
        records = [record for part in parts for record in _unframe(part)]
        extra = len(records) - max(size - start, 0)
        if extra < 0 or (extra and not start):
            raise formats.corrupt(self.url, f"a journal has {len(records)} of {size} records")
        return records[extra:]

    async def _list(self, wanted: Filter, before: int | None, count: int | None) -> list[Row]:
        narrow = _or_false(wanted.run_id), _or_false(wanted.fingerprint), list(wanted.statuses)
        request = *narrow, _or_false(wanted.name), wanted.search
        rows: list[Row] = []
        size, last = min(count or PAGE, PAGE), "+inf" if before is None else str(before)
        while last and (count is None or len(rows) < count):
            last, page = json.loads(await self._run(queries.LIST, (*request, last, size)))
            rows += filter(wanted.matches, [_row(*fields) for fields in page])
            size = PAGE
        return [row for row in rows if before is None or row[0] < before][:count]

    async def _due(self, count: int | None) -> list[Row]:
        request = owners.this_process(), 2**31 if count is None else min(count, 2**31)
        return [_row(*fields) for fields in json.loads(await self._run(queries.DUE, request))]

    async def _tally(self, since: float | None) -> list[Tally]:
        found: list[Tally] = []
        for status in get_args(Status):
            earliest, last = since if status in FINISHED else 0, "+inf"
            while last and earliest is not None:
                request = status, str(earliest), last, PAGE
                last, names = json.loads(await self._run(queries.TALLY, request))
                found += [(name, status, *each) for name in names for each in names[name].items()]
        return found

    async def mail(self, seen: dict[str, int]) -> list[Letter]:
        letters = []
        for run_id, framed in await self._run(queries.MAIL, list(seen.items())):
            letter_id, data = _unframe(framed)
            letters.append(Letter(run_id.decode(), letter_id.decode(), data))
        return letters

    async def questions(
        self,
        *,
        run_id: str | None = None,
        question_id: str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Letter]:
        found: list[Letter] = []
        while size := _room(found, limit):
            request = _or_false(run_id), _or_false(question_id), str(after), size, False
            last, page = await self._run(queries.QUESTIONS, request)
            found += [Letter(run.decode(), id_.decode(), *rest) for run, id_, *rest in page]
            if not last:
                break
            after = int(last)
        return found

    async def count_questions(self) -> int:
        total, last = 0, b"0"
        while last:
            request = False, False, last.decode(), PAGE, True
            last, count = await self._run(queries.QUESTIONS, request)
            total += count
        return total

    async def _entries(self, low: str, high: str, limit: int | None) -> list[Entry]:
        found: list[Entry] = []
        start = f"[{low}"
        while size := _room(found, limit):
            page = await self._run(queries.ENTRIES, (start, f"({high}", size))
            found += [Entry(key.decode(), int(version), data) for key, version, data in page]
            if len(page) < size:
                break
            start = f"({found[-1].key}"
        return found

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


def _room(found: list[Any], limit: int | None) -> int:
    return PAGE if limit is None else max(0, min(PAGE, limit - len(found)))


def _row(key: str, *fields: Any) -> Row:
    run_id, name, fingerprint, status, created_at, updated_at, wake_at, owner = fields
    times = float(created_at), float(updated_at), float(wake_at) if wake_at else None
    return int(key), run_id, name, fingerprint, status, *times, owner or None


def _unframe(framed: bytes) -> list[bytes]:
    values, end = [], 0
    while end < len(framed):
        start = end + 4
        end = start + int.from_bytes(framed[end:start])
        values.append(framed[start:end])
    return values
