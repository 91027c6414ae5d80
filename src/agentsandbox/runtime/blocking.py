"""Runs a coroutine for a caller that cannot await, on an event loop that all such callers share."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_EXIT_SECONDS = 10


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """On Ctrl-C the coroutine is cancelled, and has time to clean up."""
    with _starting:
        loop = _shared_loop()
    if asyncio._get_running_loop() is loop:
        # The caller is an async step, and holds up the very loop that would do the work.
        with ThreadPoolExecutor(1, "agentsandbox") as thread:
            variables = copy_context()
            return thread.submit(lambda: variables.run(asyncio.run, work)).result()
    ended = threading.Event()

    async def main() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(main(), loop)
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(_EXIT_SECONDS)
        raise


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    started: Future[asyncio.Future[None]] = Future()

    async def serve() -> None:
        started.set_result(stop := asyncio.get_running_loop().create_future())
        await stop

    def run() -> None:
        # Its last act is to start a thread, which Python 3.12 refuses as the program ends.
        with suppress(RuntimeError):
            asyncio.run(serve())

    thread = threading.Thread(target=run, name="agentsandbox", daemon=True)
    thread.start()
    stop = started.result()

    @atexit.register
    def shut_down() -> None:
        with suppress(RuntimeError):
            stop.get_loop().call_soon_threadsafe(stop.set_result, None)
        thread.join(_EXIT_SECONDS)

    return stop.get_loop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_loop.cache_clear)
