"""Pools and models that outlive a step."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")

_kept: dict[tuple[str, asyncio.AbstractEventLoop | None], Any] = {}
_locks: dict[str, threading.Lock] = {}
# asyncio holds async generators only weakly.
_closers: set[AsyncGenerator[None, None]] = set()


def resource(name: str, factory: Callable[[], T]) -> T:
    """One object per name and process; an async client is per event loop, and closes with it."""
    loop = asyncio._get_running_loop()
    if (name, loop) in _kept:
        return cast(T, _kept[name, loop])
    with _locks.setdefault(name, threading.Lock()):
        for key in ((name, None), (name, loop)):
            if key in _kept:
                return cast(T, _kept[key])
        made = factory()
        if loop and isinstance(made, AbstractAsyncContextManager):
            _close_with_loop((name, loop), made)
            _kept[name, loop] = made
        else:
            _kept[name, None] = made
        return made


def _close_with_loop(
    key: tuple[str, asyncio.AbstractEventLoop], client: AbstractAsyncContextManager[Any]
) -> None:
    async def close() -> None:
        del _kept[key]
        await client.__aexit__(None, None, None)

    at_loop_shutdown(close)


def at_loop_shutdown(action: Callable[[], Awaitable[None]]) -> Callable[[], Awaitable[None]]:
    """Has the running loop await `action` as it ends. What it returns does that sooner instead."""

    # asyncio's only shutdown hook is that it closes the async generators that have been started.
    async def wait_for_shutdown() -> AsyncGenerator[None, None]:
        try:
            yield
        finally:
            _closers.discard(closer)
            await action()

    closer = wait_for_shutdown()
    _closers.add(closer)
    with suppress(StopIteration):
        closer.asend(None).send(None)
    return closer.aclose
