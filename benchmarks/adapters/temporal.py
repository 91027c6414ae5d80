"""Temporal, with its development server on SQLite, and a worker with no workflow sandbox.

Steps are activities. Local activities are faster, but one may start before the last is saved.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.adapters import Place
from benchmarks.adapters.serving import LOOPBACK, free_port, serving
from benchmarks.workloads import Run, unique_name

QUEUE = "benchmark"
SETTINGS = (
    "frontend.enableServerVersionCheck=false",
    # These two hand a task straight to the worker that asked for it.
    "system.enableActivityEagerExecution=true",
    "system.enableEagerWorkflowStart=true",
    # By default the server looks for new tasks at most 20 times a second.
    "history.transferProcessorMaxPollRPS=10000",
)


@activity.defn
async def increment(count: int) -> int:
    return count + 1


@activity.defn
async def count_up(size: int) -> list[int]:
    return list(range(size))


@activity.defn
async def add_up(parts: list[int]) -> int:
    return sum(parts)


async def step(function: Any, given: Any) -> Any:
    limit = timedelta(minutes=1)
    return await workflow.execute_activity(function, given, start_to_close_timeout=limit)


@workflow.defn
class CountTo:
    @workflow.run
    async def run(self, size: int) -> int:
        count = 0
        while count < size:
            count = await step(increment, count)
        return count


@workflow.defn
class SumSuccessors:
    @workflow.run
    async def run(self, size: int) -> int:
        numbers = await step(count_up, size)
        return await step(add_up, await asyncio.gather(*(step(increment, n) for n in numbers)))


class Temporal:
    def __init__(self, client: Client) -> None:
        self.client = client

    def ready(self, flow: Any, size: int) -> Run:
        return lambda: self.client.execute_workflow(
            flow.run, size, id=unique_name(), task_queue=QUEUE, request_eager_start=True
        )

    def chain(self, size: int) -> Run:
        return self.ready(CountTo, size)

    def for_each(self, size: int) -> Run:
        return self.ready(SumSuccessors, size)


@asynccontextmanager
async def connect(place: Place, variant: str) -> AsyncIterator[Temporal]:
    port = free_port()
    command = ["temporal", "server", "start-dev", "--headless", f"--db-filename={place.address}"]
    command += [f"--ip={LOOPBACK}", f"--port={port}"]
    command += ["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"]
    command += [f"--dynamic-config-value={setting}" for setting in SETTINGS]
    with serving(command, port, Path(place.address).parent):
        client = await Client.connect(f"{LOOPBACK}:{port}")
        async with Worker(
            client,
            task_queue=QUEUE,
            workflows=[CountTo, SumSuccessors],
            activities=[increment, count_up, add_up],
            workflow_runner=UnsandboxedWorkflowRunner(),
        ):
            yield Temporal(client)
