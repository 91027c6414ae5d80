"""Threads for the writes to a file or to the console, which block."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Generic, TypeVar

from agentsandbox.modules.step import Step
from agentsandbox.tables.ledger import Ledger

T = TypeVar("T")

# A disk or a console that is stuck must not use up the few threads of asyncio's own pool.
_WRITERS = 64


async def in_thread(write: Callable[[], T], step: Step) -> T:
    # By process, since threads do not survive a fork.
    pool = step.resource(f"writers {os.getpid()}", lambda: ThreadPoolExecutor(_WRITERS, "writer"))
    return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, write)


class Appender(Generic[T]):
    """Records that come during a write share the next: one hop to a thread, and one fsync."""

    def __init__(self, open_ledger: Callable[[], Ledger[T]]) -> None:
        self._ledger = cache(open_ledger)
        self._next: dict[asyncio.AbstractEventLoop, tuple[dict[str, T], asyncio.Future[None]]] = {}
        self._gathering, self._writing = threading.Lock(), threading.Lock()

    async def add(self, record: T, step: Step) -> None:
        """Returns once the file on disk has a record for the step."""
        loop = asyncio.get_running_loop()
        with self._gathering:
            records, written = self._next.get(loop, ({}, None))
            # It is done already if a program has cancelled all tasks.
            if not written or written.done():
                records = {}
                # As a task, it begins after the other steps that are ready have added theirs.
                written = loop.create_task(in_thread(lambda: self._write(loop, records), step))
                self._next[loop] = records, written
            records[step.key] = record
        # A step that is cancelled must not call off the write of the others.
        await asyncio.shield(written)

    def _write(self, loop: asyncio.AbstractEventLoop, records: dict[str, T]) -> None:
        with self._writing:
            with self._gathering:
                if loop in self._next and self._next[loop][0] is records:
                    del self._next[loop]
            self._ledger().add(records)
