"""Connections belong to the event loop that made them, and go when it does."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from agentsandbox.modules.resources import at_loop_shutdown

C = TypeVar("C")

CONNECTIONS = 4
"""For each store and event loop. Runs share commits, so a few are enough."""

YOUTH_SECONDS = 0.1
"""How long a call may go on before its time limit begins to count."""


class Pool(Generic[C]):
    """The running loop's connections. It stays in `pools` until it is closed."""

    def __init__(
        self,
        pools: "dict[asyncio.AbstractEventLoop, Pool[C]]",
        disconnect: Callable[[C], Awaitable[None]],
    ) -> None:
        self.idle: list[C] = []
        self.slots = asyncio.Semaphore(CONNECTIONS)
        self.closed = False
        self.young: dict[asyncio.Timeout, float] = {}
        """The limits of the calls that have no timer yet, and how long each may take."""
        self._timer: asyncio.TimerHandle | None = None
        self._disconnect = disconnect
        self._pools, self._loop = pools, asyncio.get_running_loop()
        pools[self._loop] = self
        self._close_now = at_loop_shutdown(self._shut_down)

    def watch(self, limit: asyncio.Timeout, seconds: float) -> None:
        """Most calls are short and need no timer, so only one that has lasted a while gets it."""
        self.young[limit] = seconds
        self._timer = self._timer or self._loop.call_later(YOUTH_SECONDS, self._set_timers)

    def _set_timers(self) -> None:
        self._timer = None
        while self.young:
            limit, seconds = self.young.popitem()
            limit.reschedule(self._loop.time() + seconds)

    async def drop_idle(self) -> None:
        while self.idle:
            await self._disconnect(self.idle.pop())

    async def close(self) -> None:
        if not self.closed:
            await self._close_now()

    def close_soon(self) -> None:
        """Closes from any thread. A loop that is not running does so when it shuts down."""
        if self._loop.is_running():
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._abandon)

    def _abandon(self) -> None:
        if not self.closed:
            self._closing = self._loop.create_task(self.close())

    async def _shut_down(self) -> None:
        self.closed = True
        del self._pools[self._loop]
        await self.drop_idle()


def close_soon(pools: dict[asyncio.AbstractEventLoop, Pool[C]]) -> None:
    for pool in list(pools.values()):
        pool.close_soon()
