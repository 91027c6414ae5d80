"""Tickets as Taskiq tasks, on either of its brokers."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from taskiq import AckableMessage, AsyncBroker, TaskiqMessage, TaskiqMiddleware
from taskiq.kicker import AsyncKicker
from taskiq.receiver import Receiver

from agentsandbox.workers.transports import Ticket

TASK = "agentsandbox.ticket"


async def send_tickets(
    engine: AsyncBroker, queue: str, type: str, scheduler: str, count: int
) -> None:
    kicker = AsyncKicker[Any, Any](TASK, engine, {"queue_name": queue})
    async with asyncio.TaskGroup() as group:
        for _ in range(count):
            group.create_task(kicker.kiq(type, scheduler))


async def receive_tickets(
    engine: AsyncBroker,
    take: Callable[[Ticket], None],
    at_once: int,
    longest_hold: float | None = None,
) -> None:
    """Goes on until the connection is lost, and then raises.

    A task lasts until its ticket is done, or for `longest_hold`, and Taskiq then acknowledges it.
    """

    async def ticket(type: str, scheduler: str) -> None:
        done = asyncio.Future[None]()
        take(Ticket(type, scheduler, lambda: done.set_result(None)))
        either = done, listening
        await asyncio.wait(either, timeout=longest_hold, return_when=asyncio.FIRST_COMPLETED)

    engine.register_task(ticket, TASK)
    engine.add_middlewares(_NoLabels())
    # It need not wait for its tasks, since a job outlasts the connection that brought its ticket.
    receiver = _Receiver(engine, max_async_tasks=at_once, run_startup=False, wait_tasks_timeout=0)
    stop = asyncio.Event()
    listening = asyncio.create_task(receiver.listen(stop))
    try:
        await asyncio.wait([listening])
    finally:
        # Not by a cancel, after which Taskiq would log a lost connection with a traceback.
        stop.set()
        await asyncio.gather(listening, return_exceptions=True)
    listening.result()
    raise ConnectionError("it has stopped delivering tickets")


class _NoLabels(TaskiqMiddleware):
    def pre_execute(self, message: TaskiqMessage) -> TaskiqMessage:
        """With a stray `ack_type`, a message would never be acknowledged, and keep its place."""
        message.labels.clear()
        return message


class _Receiver(Receiver):
    async def callback(self, message: bytes | AckableMessage, raise_err: bool = False) -> None:
        # Only an acknowledgement raises, on a connection that has gone. The link reports that.
        with suppress(Exception):
            await super().callback(message, raise_err)
