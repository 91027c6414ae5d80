"""Taskiq as it is shipped, with no result backend. With no argument it sends; with one it works."""

import asyncio
import sys
import time

from taskiq.api import run_receiver_task

from benchmarks.queues import tally

if tally.URL.startswith("redis"):
    from taskiq_redis import RedisStreamBroker

    broker = RedisStreamBroker(tally.URL, consumer_id="0")
else:
    from taskiq_aio_pika import AioPikaBroker, Queue, QueueType

    broker = AioPikaBroker(tally.URL, qos=64, task_queues=[Queue(type=QueueType.CLASSIC)])


@broker.task("nothing")
async def nothing() -> None:
    tally.note()


async def work() -> None:
    broker.is_worker_process = True
    await broker.startup()
    await run_receiver_task(broker, max_async_tasks=64)


async def send() -> None:
    async def sender(tasks) -> None:
        for _ in tasks:
            await nothing.kiq()

    await broker.startup()
    for round in range(1, tally.ROUNDS + 1):
        began, tasks = time.perf_counter(), iter(range(tally.SIZE))
        await asyncio.gather(*(sender(tasks) for _ in range(64)))
        tally.wait_for(round)
        print(tally.SIZE / (time.perf_counter() - began))
    await broker.shutdown()


if __name__ == "__main__":
    asyncio.run(work() if sys.argv[1:] else send())
