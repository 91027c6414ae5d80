"""The batches that have just stopped on this server, whose results need no replay."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.results import RunResult
from agentsandbox.stores import RunInfo, Store

T = TypeVar("T")

_KEPT_SECONDS = 10
"""Long enough for whoever moved a batch to ask how it went, and for its rows."""


@dataclass(slots=True)
class Stopped:
    result: RunResult
    size: int
    """How many records its journal had."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self, read: Callable[[RunResult], T]) -> T:
        """Any thread may call it."""
        with self.lock:
            return read(self.result)


class Lately:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stopped: dict[tuple[str, float], Stopped] = {}
        self._keeping: set[asyncio.Task[None]] = set()

    def expect(self, info: RunInfo, handle: RunHandle) -> None:
        self._keeping.add(task := asyncio.create_task(self._keep(info, handle)))
        task.add_done_callback(self._keeping.discard)

    async def find(self, info: RunInfo) -> Stopped | None:
        """None if any process has moved the run since."""
        stopped = self._stopped.get((info.id, info.created_at))
        if not stopped or stopped.result.status != info.status:
            return None
        return None if await self._store.read(info.id, stopped.size) else stopped

    def close(self) -> None:
        for task in self._keeping:
            task.cancel()

    async def _keep(self, info: RunInfo, handle: RunHandle) -> None:
        result, key = None, (info.id, info.created_at)
        # The keeper reports a run that breaks off.
        with suppress(Exception):
            result = await handle.wait()
        # One that was interrupted may have got further than its journal.
        if not result or result.status == "interrupted" or not handle.journal_size:
            return
        # A path on the server is nothing for a client to know.
        self._stopped[key] = stopped = Stopped(replace(result, out=None), handle.journal_size)
        try:
            await asyncio.sleep(_KEPT_SECONDS)
        finally:
            if self._stopped.get(key) is stopped:
                del self._stopped[key]
