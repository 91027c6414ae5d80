"""Threads for modules that block.

The standard pool has a fixed size, which would make parallel steps wait for each other, and it
holds the process at exit for as long as a step that has timed out goes on.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self

from agentsandbox.modules.turns import Turns
from agentsandbox.observe.load import PoolLoad, pools

MAX_THREADS = 1024
_IDLE_SECONDS = 30


class ThreadCall:
    """Awaiting it makes the call, and gives the result and the exception, one of them None.

    To its task it is a future. A real one would wake the task a turn of the event loop later.
    """

    _asyncio_future_blocking = False
    _wake: Callable[[], object] | None = None
    """Set while the task waits."""
    on_end: Callable[[], object] | None = None
    """For one that was cancelled while it ran: called on the event loop once it has ended."""
    running = cancelled = False

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._variables = function, copy_context()
        self._loop = asyncio.get_running_loop()
        self._outcome: tuple[Any, BaseException | None] = None, None

    def __await__(self) -> Generator[Self, None, tuple[Any, BaseException | None]]:
        self._asyncio_future_blocking = True
        yield self
        return self._outcome

    def run(self) -> None:
        try:
            if not self.cancelled:
                self._outcome = self._variables.run(self._function), None
        except BaseException as error:
            self._outcome = None, error
        finally:
            self.running = False

    def deliver(self) -> None:
        if wake := self._wake:
            self._wake = None
            wake()
        elif (on_end := self.on_end) and not self.running:
            self.on_end = None
            on_end()

    # What its task calls

    def get_loop(self) -> asyncio.AbstractEventLoop:
        return self._loop

    def add_done_callback(self, wake: Callable[[Self], object], *, context: Context) -> None:
        self._wake, self.running = partial(context.run, wake, self), True
        try:
            _pool.submit(self)
        except RuntimeError as error:
            # No thread could be started. Raised from here, that would leave the task hanging.
            self._outcome, self.running = (None, error), False
            self._loop.call_soon(self.deliver)

    def cancel(self, msg: object = None) -> bool:
        self.cancelled = True
        self._loop.call_soon(self.deliver)
        return True

    def result(self) -> None:
        if self.cancelled:
            raise asyncio.CancelledError


class AsyncThreadCall(ThreadCall):
    """An async function on an event loop of its own. Unlike a plain one, it can be cancelled."""

    _task: asyncio.Task[Any] | None = None

    def __init__(self, function: Callable[[], Awaitable[Any]]) -> None:
        super().__init__(lambda: asyncio.run(self._main(function)))

    async def _main(self, function: Callable[[], Awaitable[Any]]) -> Any:
        self._task = asyncio.current_task()
        return None if self.cancelled else await function()

    def cancel(self, msg: object = None) -> bool:
        super().cancel()
        if self._task:
            with suppress(RuntimeError):
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        return True


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._calls: SimpleQueue[ThreadCall] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = self._unfinished = 0
        self._turns = Turns(lambda: self._unfinished)

    def submit(self, call: ThreadCall) -> None:
        with self._lock:
            if self._unfinished >= self._threads < MAX_THREADS:
                threading.Thread(target=self._work, name="agentsandbox-step", daemon=True).start()
                self._threads += 1
            self._unfinished += 1
        self._turns.give(call.get_loop())
        self._calls.put(call)

    def load(self) -> PoolLoad:
        return PoolLoad(self._unfinished, MAX_THREADS)

    def _work(self) -> None:
        while True:
            try:
                self._serve(self._calls.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return

    def _serve(self, call: ThreadCall) -> None:
        call.run()
        with self._lock:
            self._unfinished -= 1
        # The loop may have closed while a step that had timed out went on.
        with suppress(RuntimeError):
            call.get_loop().call_soon_threadsafe(call.deliver)


_pool = _Pool()
pools["thread"] = _pool.load
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
