"""The runs that a server is executing, and the bound on how many there are."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agentsandbox.errors import AgentSandboxError, RunBusy
from agentsandbox.runtime.handle import RunHandle

H = TypeVar("H", bound=RunHandle | None)

logger = logging.getLogger("agentsandbox.keeper")


class TooBusy(AgentSandboxError):
    """The server has no room for another run, or is shutting down. Nothing was started."""


class LiveRuns:
    """`ended` is told of each run that stops here, and of its error if it broke off."""

    def __init__(self, most: int, ended: Callable[[str, Exception | None], None]) -> None:
        self.most, self._ended = most, ended
        self.closed = False
        self._followed: dict[asyncio.Task[None], RunHandle] = {}
        self._handles: dict[str, RunHandle] = {}
        self._starting: set[asyncio.Task[Any]] = set()

    @property
    def room(self) -> int:
        return self.most - len(self._followed) - len(self._starting)

    def handle(self, run_id: str) -> RunHandle | None:
        handle = self._handles.get(run_id)
        return None if not handle or handle.done else handle

    async def launch(self, start: Callable[[], Awaitable[H]], spare: int = 0) -> H:
        """Raises `TooBusy`. `spare` is how far past the bound it may go."""
        if self.closed:
            raise TooBusy("The server is shutting down. Try again in a moment.")
        if self.room + spare <= 0:
            raise TooBusy(f"The server has {self.most} runs going, its limit. Try again shortly.")
        self._starting.add(task := asyncio.create_task(self._start(start)))
        # A run that is cut off halfway into the store would be left paused.
        return await asyncio.shield(task)

    async def close(self, grace: float) -> None:
        """Leaves every run for another server to take up, each as soon as its steps have ended."""
        self.closed = True
        for handle in self._followed.values():
            if not handle.done:
                handle.drain()
        if self._followed:
            await asyncio.wait(self._followed, timeout=grace)
        await asyncio.gather(*self._starting, return_exceptions=True)
        going = [handle for handle in self._followed.values() if not handle.done]
        leaving = [handle.interrupt(hand_over=True) for handle in going]
        await asyncio.gather(*leaving, *self._followed, return_exceptions=True)

    async def _start(self, start: Callable[[], Awaitable[H]]) -> H:
        try:
            handle = await start()
        finally:
            self._starting.discard(asyncio.current_task())
        self._keep(handle)
        return handle

    def _keep(self, handle: RunHandle | None) -> None:
        if handle:
            handle.serve()
            if self.closed:
                handle.drain()
            self._followed[asyncio.create_task(self._follow(handle))] = handle
            self._handles[handle.run_id] = handle

    async def _follow(self, handle: RunHandle) -> None:
        error = None
        try:
            await handle.wait()
        except RunBusy:
            logger.warning('Run "%s" has been taken over by another process.', handle.run_id)
        except Exception as raised:
            error = raised
        finally:
            task = asyncio.current_task()
            assert task
            del self._followed[task]
            if self._handles.get(handle.run_id) is handle:
                del self._handles[handle.run_id]
        self._ended(handle.run_id, error)
