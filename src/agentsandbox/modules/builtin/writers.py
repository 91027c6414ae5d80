"""Threads for the writes to a file or to the console, which block."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from agentsandbox.modules.step import Step

T = TypeVar("T")

# Writers that wait together share an fsync, and asyncio's own pool has only a few threads.
_WRITERS = 64


async def in_thread(write: Callable[[], T], step: Step) -> T:
    # By process, since threads do not survive a fork.
    pool = step.resource(f"writers {os.getpid()}", lambda: ThreadPoolExecutor(_WRITERS, "writer"))
    return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, write)
