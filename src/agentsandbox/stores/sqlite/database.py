"""One connection, used on the caller's thread whenever that will not hold the event loop up."""

import asyncio
import logging
import os
import sqlite3
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from agentsandbox.errors import StoreError
from agentsandbox.modules.turns import Turns
from agentsandbox.stores import formats
from agentsandbox.stores.sqlite import schema

T = TypeVar("T")

SLOW_FLUSH = 0.002
"""Seconds. While flushes take longer than this on average, writes go through a thread."""
LONG_WAIT = 5.0
"""Seconds of waiting for another process's lock before it is logged."""
HEAD_START = 0.01
"""The most seconds that the event loop waits for a write in the thread to reach its flush."""

_log = logging.getLogger("agentsandbox.store")


def _own_thread() -> ThreadPoolExecutor:
    """Not the loop's own executor, which users' blocking steps can fill. It starts on first use."""
    return ThreadPoolExecutor(1, "agentsandbox-store")


class Database:
    def __init__(self, path: Path, url: str) -> None:
        self._path, self._url = path, url
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._disconnect: Callable[[], object] = lambda: None
        self._thread = _own_thread()
        self._flush_seconds = 0.0
        self._flushing = threading.Event()
        self._awaited: set[Future[Any]] = set()
        self._turns = Turns(self._awaited.__len__)
        _databases.add(self)

    def is_absent(self) -> bool:
        try:
            return self._db is None and not self._path.exists()
        except OSError as error:
            raise self._explain(error) from error

    def try_now(self, statement: str, values: tuple[Any, ...]) -> bool:
        """Whether one write changed a row without waiting. If not, nothing has happened."""
        if self._flush_seconds > SLOW_FLUSH or not self._lock.acquire(False):
            return False
        try:
            if self._db is None:
                return False
            start = perf_counter()
            changed = self._db.execute(statement, values).rowcount
            self._note_flush(perf_counter() - start)
            return changed > 0
        except sqlite3.Error as error:
            if _is_busy(error):
                return False
            raise self._explain(error) from error
        finally:
            self._lock.release()

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._call(work, self._here)

    async def write(
        self, work: Callable[[sqlite3.Connection], T], large: bool = False, crowded: bool = False
    ) -> T:
        """A `crowded` one is for so many runs that others are likely to have work to do."""
        if large:
            return await self._call(work, self._in_thread)
        slow = crowded or self._flush_seconds > SLOW_FLUSH
        return await self._call(work, self._with_head_start if slow else self._here)

    @contextmanager
    def transaction(self, db: sqlite3.Connection, crowded: bool = False) -> Iterator[None]:
        """The time of a `crowded` flush says little about the disk, so it is not noted."""
        changes = db.total_changes
        try:
            db.execute("BEGIN IMMEDIATE")
            yield
            self._flushing.set()
            start = perf_counter()
            db.execute("COMMIT")
        except BaseException:
            db.rollback()
            raise
        if db.total_changes != changes and not crowded:
            self._note_flush(perf_counter() - start)

    async def close(self) -> None:
        await (self._in_thread if self._flush_seconds > SLOW_FLUSH else self._here)(self._close)

    def _close(self) -> None:
        with self._lock:
            self._disconnect()
            self._db = None
            # The old one ends once it is dropped. A shutdown would refuse a call on its way to it.
            self._thread = _own_thread()

    def _note_flush(self, seconds: float) -> None:
        # Capped, so that one hiccup does not pass for a slow disk.
        self._flush_seconds += ((seconds if seconds < 0.01 else 0.01) - self._flush_seconds) / 8

    async def _call(
        self,
        work: Callable[[sqlite3.Connection], T],
        way: Callable[[Callable[[], T]], Awaitable[T]],
    ) -> T:
        # SQLite's own busy handler also polls, but it would block and could not be cancelled.
        waited, logged = 0.0, False
        while True:
            try:
                result = await way(lambda: self._connected(work))
                break
            except (sqlite3.Error, OSError) as error:
                if not _is_busy(error):
                    raise self._explain(error) from error
            if waited > LONG_WAIT and not logged:
                _log.warning("The store %s is locked by another process. Waiting.", self._url)
                logged = True
            pause = min(0.001 + waited / 20, 0.1)
            waited += pause
            await asyncio.sleep(pause)
        if logged:
            _log.warning("The store %s is back.", self._url)
        return result

    async def _here(self, work: Callable[[], T]) -> T:
        if not self._lock.acquire(False):
            return await self._in_thread(work)
        try:
            return work()
        finally:
            self._lock.release()

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await self._result(self._thread.submit(work))

    async def _with_head_start(self, work: Callable[[], T]) -> T:
        """The event loop goes on beside the flush, but not beside the statements before it.

        Each of those gives up the GIL, and would be slow to get it back from a busy loop.
        """
        # Waiting for a connection, or for another's flush, would hold the loop up for nothing.
        if self._db is None or not self._lock.acquire(False):
            return await self._in_thread(work)
        self._lock.release()
        self._flushing.clear()
        future = self._thread.submit(work)
        future.add_done_callback(lambda _: self._flushing.set())
        self._flushing.wait(HEAD_START)
        return await self._result(future)

    async def _result(self, future: Future[T]) -> T:
        self._awaited.add(future)
        self._turns.give(asyncio.get_running_loop())
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._awaited.discard(future)

    def _connected(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            if self._db is None:
                self._db = schema.connect(self._path, self._url)
                # This also runs at exit, for the script that never closes its store.
                self._disconnect = weakref.finalize(self, _disconnect, self._db, self._lock)
            return work(self._db)

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL or "No space left" in str(error):
            return formats.full(self._url, error)
        if code == sqlite3.SQLITE_NOTADB:
            return formats.not_ours(self._url, "Check the path, or restore the file from a backup.")
        if code == sqlite3.SQLITE_CORRUPT:
            return formats.corrupt(self._url, error)
        if code == sqlite3.SQLITE_IOERR:
            remedy = "The disk may be full, over a quota or failing. Mend that, then resume."
        elif code == sqlite3.SQLITE_TOOBIG:
            remedy = "Keep values this large in files, and pass their paths."
        else:
            remedy = "Check that the path is a file, and that you may write to it and its folder."
        return StoreError(f"The store {self._url} cannot be used ({error}). {remedy}")


_databases = weakref.WeakSet[Database]()
_forking = threading.local()


def _before_fork() -> None:
    """A child may not use its parent's connection, so there is none until the fork is over."""
    _forking.held = sorted(_databases, key=id)
    for database in _forking.held:
        database._lock.acquire()
        database._close()


def _after_fork() -> None:
    while _forking.held:
        database = _forking.held.pop()
        # A call may have started its thread meanwhile, which a child does not have.
        database._close()
        database._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )


def _is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def _disconnect(db: sqlite3.Connection, lock: threading.RLock) -> None:
    with lock:
        db.close()
