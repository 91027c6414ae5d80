"""Calls a server that may go away, and waits for it to come back."""

import asyncio
import logging
import os
import time
import weakref
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, Protocol, TypeVar

from agentsandbox.errors import StoreError
from agentsandbox.stores.pools import Pool, close_soon

C = TypeVar("C")
T = TypeVar("T")

CONNECT_SECONDS = 5.0
REPLY_SECONDS = 20.0
"""How long a server may be silent. It doubles when it runs out, so that a slow call does end."""
LONGEST_PAUSE = 2.0
LARGEST_COMMIT = 500_000_000
"""Bytes for one run. A server hangs up on much more, which would pass for an endless outage."""
RECEIPT_SECONDS = 86_400
"""How long a server remembers that a `put` won, since its entry may be overwritten at once."""

_log = logging.getLogger("agentsandbox.store")


class Driver(Protocol[C]):
    """What differs from one kind of server to another."""

    url: str

    async def connect(self) -> C: ...

    async def prepare(self, connection: C) -> None:
        """Checks the server's settings and the store's format, and migrates it."""

    async def disconnect(self, connection: C) -> None:
        """Drops the connection without waiting for the server."""

    def is_outage(self, error: Exception) -> bool:
        """Whether the same call may succeed later with nothing mended."""

    def explain(self, error: Exception) -> StoreError: ...


def new_stamp() -> int:
    """Marks a call's writes, so that a repeat knows them. It leaves room to add a position."""
    return int.from_bytes(os.urandom(8)) >> 2


def check_sizes(sizes: Iterable[int]) -> None:
    """Refuses what is too large for one message to a server."""
    total = 0
    for size in sizes:
        total += size
        if size > LARGEST_COMMIT or total > 2 * LARGEST_COMMIT:
            raise StoreError(
                f"A commit of {total // 1_000_000} MB is too large for the store. "
                "Keep values this large in files, and pass their paths."
            )


async def by_receipt(put: Awaitable[object], url: str) -> bool:
    """Whether a `put` won. A refusal proves nothing once its receipt could have expired."""
    began = time.time()
    won = bool(await put)
    if not won and time.time() - began >= RECEIPT_SECONDS:
        raise StoreError(
            f"The store {url} was away for too long to tell whether an entry was written. "
            "Read the entry before you write it again."
        )
    return won


class Remote(Generic[C]):
    def __init__(self, driver: Driver[C]) -> None:
        self._driver = driver
        self._pools: dict[asyncio.AbstractEventLoop, Pool[C]] = {}
        self._reached = self._gone = False
        weakref.finalize(self, close_soon, self._pools)

    async def call(self, work: Callable[[C], Awaitable[T]]) -> T:
        """Repeats `work` until the server answers, so it must be safe to repeat."""
        pause, patience = 0.0, REPLY_SECONDS
        while True:
            try:
                result = await self._try(work, patience)
                break
            except StoreError:
                raise
            except Exception as error:
                self._raise_unless_passing(error, log=pause > 0)
                if isinstance(error, _Silent):
                    patience *= 2
            # The first repeat is immediate and quiet: an idle connection may merely have lapsed.
            await asyncio.sleep(pause)
            pause = min(max(2 * pause, 0.05), LONGEST_PAUSE)
        if self._gone:
            self._gone = False
            _log.warning("The store %s is back.", self._driver.url)
        return result

    async def close(self) -> None:
        if pool := self._pools.get(asyncio.get_running_loop()):
            await pool.close()
        close_soon(self._pools)

    def _raise_unless_passing(self, error: Exception, log: bool) -> None:
        url, cause = self._driver.url, str(error).rstrip(".") or "it did not answer"
        if not (isinstance(error, TimeoutError) or self._driver.is_outage(error)):
            raise self._driver.explain(error) from error
        if not self._reached:
            raise StoreError(
                f"The store {url} cannot be reached ({cause}). "
                "Check that the server is running, and that the host and port are right."
            ) from error
        if log and not self._gone:
            self._gone = True
            _log.warning("The store %s has gone away (%s). Waiting for it.", url, cause)

    async def _try(self, work: Callable[[C], Awaitable[T]], patience: float) -> T:
        driver = self._driver
        pool = self._pools.get(asyncio.get_running_loop()) or Pool(self._pools, driver.disconnect)
        async with pool.slots:
            if fresh := not pool.idle:
                async with asyncio.timeout(CONNECT_SECONDS):
                    connection = await driver.connect()
            else:
                connection = pool.idle.pop()
            try:
                async with asyncio.Timeout(None) as limit:
                    pool.watch(limit, patience)
                    try:
                        if fresh:
                            await driver.prepare(connection)
                            self._reached = True
                        result = await work(connection)
                    finally:
                        pool.young.pop(limit, None)
            except BaseException as error:
                # Its state is unknown, and whatever broke it has probably broken the others.
                await driver.disconnect(connection)
                if isinstance(error, Exception):
                    await pool.drop_idle()
                if isinstance(error, TimeoutError):
                    raise _Silent from error
                raise
            if pool.closed:
                await driver.disconnect(connection)
            else:
                pool.idle.append(connection)
            return result


class _Silent(TimeoutError):
    """The server took a call, and did not reply."""
