"""Where a stored run is replayed: in a thread, if a server uses its store."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import copy_context
from typing import TypeVar
from weakref import WeakKeyDictionary

from agentsandbox.runtime.writer import RENEW_SECONDS
from agentsandbox.stores import Lease, Store

T = TypeVar("T")


served_stores: "WeakKeyDictionary[Store, Executor]" = WeakKeyDictionary()
"""Each with the threads in which its runs are replayed."""


async def replayed(store: Store, replay: Callable[[], T], lease: Lease | None = None) -> T:
    """A long journal, or the imports of its run, must not hold up a server's other runs.

    Without a server it stays in this thread, where the user's code expects to be imported.
    """
    if store not in served_stores:
        return replay()
    loop = asyncio.get_running_loop()
    work = loop.run_in_executor(served_stores[store], copy_context().run, replay)
    try:
        while not (await asyncio.wait([work], timeout=RENEW_SECONDS))[0]:
            if lease:
                await store.renew([lease])
        return work.result()
    finally:
        work.cancel()
