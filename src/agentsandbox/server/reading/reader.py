"""Keeps the views of the runs that were looked at last, and does their work in threads."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agentsandbox.runtime.claims import no_such_run
from agentsandbox.runtime.history import History
from agentsandbox.runtime.records import REVISION
from agentsandbox.runtime.results import RunResult, result_of
from agentsandbox.server.faults import Refusal
from agentsandbox.server.reading.lately import Lately
from agentsandbox.server.reading.profiles import SMALL, profile, weight_of
from agentsandbox.server.reading.views import View
from agentsandbox.stores import FINISHED, RunInfo, Store

T = TypeVar("T")

_MOST_VIEWS = 256
_MOST_BYTES = 64 * 2**20
"""Of the journals behind them."""
_SLICE_SECONDS = 0.1
_MOST_REPLAYS = 2


@dataclass(slots=True)
class _Kept:
    view: View | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Reader:
    def __init__(self, store: Store) -> None:
        self.store, self.lately = store, Lately(store)
        self._kept: OrderedDict[tuple[str, float], _Kept] = OrderedDict()
        self._threads = ThreadPoolExecutor(_MOST_REPLAYS + 2, "agentsandbox-reader")
        self._replays = asyncio.Semaphore(_MOST_REPLAYS)

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def info(self, run_id: str) -> RunInfo:
        if found := await self.store.runs(run_id=run_id):
            return found[0]
        raise await self._missing(run_id)

    async def look(
        self, info: RunInfo, read: Callable[[View], T], patience: float | None = None
    ) -> T:
        """Calls `read` once the view has caught up, or after `patience` seconds of replaying."""
        # The time too, since a pruned run's id may be used again.
        key = (info.id, info.created_at)
        kept = self._kept.setdefault(key, _Kept())
        self._kept.move_to_end(key)
        until = time.monotonic() + (float("inf") if patience is None else patience)
        fetch = True
        while True:
            # Shielded, or a cancelled request would unlock a view that a thread still has.
            done = await asyncio.shield(self._turn(kept, info.id, fetch, until, read))
            if done:
                self._trim()
                return done[0]
            fetch = False

    async def result(self, info: RunInfo, read: Callable[[RunResult], T]) -> T:
        """Calls `read` with how the run stands."""
        if stopped := await self.lately.find(info):
            return await self.in_thread(lambda: stopped.read(read))
        return await self.look(info, lambda view: read(result_of(view.run, info.status)))

    async def glance(self, info: RunInfo, read: Callable[[View], T]) -> T:
        """At the start of a journal, with a view that is not kept."""
        done = await self._turn(_Kept(), info.id, True, 0, read)
        assert done
        return done[0]

    async def replayed(self, run_id: str, read: Callable[[History], T]) -> T:
        """For what a view does not keep."""
        records = await self._records(run_id)
        return await self._in_turn(weight_of(records), lambda: read(History(run_id, records)))

    async def profile(self, info: RunInfo, limit: int) -> Any:
        records = await self._records(info.id)
        return await self._in_turn(
            weight_of(records), lambda: profile([(info, records)], None, limit)
        )

    async def profile_pipeline(self, name: str, last: int) -> Any:
        """Of fewer than `last` runs, if their journals are too large together."""
        journals, weight = [], 0
        for info in await self.store.runs(name=name, statuses=FINISHED, limit=last):
            # It may have been pruned since it was listed.
            if weight < _MOST_BYTES and (records := await self.store.read(info.id)):
                journals.append((info, records))
                weight += weight_of(records)
        return await self._in_turn(weight, lambda: profile(journals, name))

    async def _in_turn(self, weight: int, work: Callable[[], T]) -> T:
        """Large journals take turns, and leave threads free."""
        async with self._replays if weight > SMALL else nullcontext():
            return await self.in_thread(work)

    def close(self) -> None:
        self.lately.close()
        self._kept.clear()
        self._threads.shutdown(wait=False)

    async def _turn(
        self, kept: _Kept, run_id: str, fetch: bool, until: float, read: Callable[[View], T]
    ) -> tuple[T] | None:
        """One slice of replaying, so that other requests for the run get their turns too."""
        async with kept.lock:
            view = await self._fetch(kept, run_id) if fetch or not kept.view else kept.view

            def work() -> tuple[T] | None:
                try:
                    view.advance(_SLICE_SECONDS)
                except BaseException:
                    # It has lost a record, and must not be taken for whole.
                    kept.view = None
                    raise
                return None if view.behind and time.monotonic() < until else (read(view),)

            return await self.in_thread(work)

    async def _fetch(self, kept: _Kept, run_id: str) -> View:
        if kept.view:
            added = await self.store.read(run_id, kept.view.size)
            # A revision changes how all before it is read.
            if not any(record.startswith(REVISION) for record in added):
                kept.view.add(added)
                return kept.view
        records = await self._records(run_id)
        kept.view = await self.in_thread(lambda: View(run_id, records))
        return kept.view

    async def _records(self, run_id: str) -> list[bytes]:
        if records := await self.store.read(run_id):
            return records
        raise await self._missing(run_id)

    async def _missing(self, run_id: str) -> Refusal:
        remedy = (await no_such_run(self.store, run_id)).problems[0].remedy
        return Refusal(404, f'there is no run "{run_id}".', remedy)

    def _trim(self) -> None:
        weight = sum(kept.view.weight for kept in self._kept.values() if kept.view)
        while len(self._kept) > _MOST_VIEWS or (weight > _MOST_BYTES and len(self._kept) > 1):
            _, oldest = self._kept.popitem(last=False)
            weight -= oldest.view.weight if oldest.view else 0
