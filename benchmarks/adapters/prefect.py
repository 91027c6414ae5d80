"""Prefect, with its server on SQLite and results persisted, so that a run could be resumed.

It cannot be made as durable as the others: results are not flushed, and the states of tasks reach
the server in the background.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from benchmarks.adapters import Place
from benchmarks.adapters.serving import LOOPBACK, free_port, serving
from benchmarks.workloads import Run


class Prefect:
    def __init__(self) -> None:
        # It reads its settings as it is imported.
        from prefect import flow, task

        @task
        async def increment(count: int) -> int:
            return count + 1

        @task
        async def count_up(size: int) -> list[int]:
            return list(range(size))

        @task
        async def add_up(parts: list[int]) -> int:
            return sum(parts)

        @flow
        async def count_to(size: int) -> int:
            count = 0
            while count < size:
                count = await increment(count)
            return count

        @flow
        async def sum_successors(size: int) -> int:
            return await add_up(await asyncio.gather(*map(increment, await count_up(size))))

        self.count_to, self.sum_successors = count_to, sum_successors

    def chain(self, size: int) -> Run:
        return partial(self.count_to, size)

    def for_each(self, size: int) -> Run:
        return partial(self.sum_successors, size)


@asynccontextmanager
async def connect(place: Place, variant: str) -> AsyncIterator[Prefect]:
    port, folder = free_port(), Path(place.address).parent
    os.environ.update(
        PREFECT_HOME=str(folder),
        PREFECT_API_URL=f"http://{LOOPBACK}:{port}/api",
        PREFECT_LOGGING_LEVEL="ERROR",
        PREFECT_RESULTS_PERSIST_BY_DEFAULT="true",
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{place.address}",
        PREFECT_SERVER_UI_ENABLED="false",
    )
    command = [sys.executable, "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    with serving([*command, f"--host={LOOPBACK}", f"--port={port}"], port, folder):
        yield Prefect()
        from prefect.events.worker import EventsWorker

        # Or it would go on trying at exit, when the server has gone.
        await asyncio.to_thread(EventsWorker.drain_all, timeout=5)
