"""Keeps an event loop that is never idle from starving the threads that it waits for.

Python takes the GIL for a waiting thread only after 5 ms in which nobody has let go of it. Such a
loop lets go more often than that, but too briefly for anyone to take it.
"""

import time
from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextvars import Context
from weakref import WeakSet

_OFTEN, _SELDOM = 0.005, 0.05
"""Seconds between two looks at a loop that is busy, and at one that is not."""
_BUSY = 2 / 3
"""The share of its time that a busy loop works. One that is handing over quick calls has half."""
_PAUSE = 0.0001


class Turns:
    """While `wanted()` holds, each busy loop that has called `give` pauses now and then."""

    def __init__(self, wanted: Callable[[], object]) -> None:
        self._wanted = wanted
        self._loops = WeakSet[AbstractEventLoop]()

    def give(self, loop: AbstractEventLoop) -> None:
        if loop not in self._loops:
            self._loops.add(loop)
            self._look_after(_OFTEN, loop)

    def _look_after(self, seconds: float, loop: AbstractEventLoop) -> None:
        busy_from = time.thread_time() + seconds * _BUSY
        loop.call_later(seconds, self._look, loop, busy_from, context=Context())

    def _look(self, loop: AbstractEventLoop, busy_from: float) -> None:
        if not self._wanted():
            self._loops.discard(loop)
        elif time.thread_time() < busy_from:
            self._look_after(_SELDOM, loop)
        else:
            time.sleep(_PAUSE)
            self._look_after(_OFTEN, loop)
