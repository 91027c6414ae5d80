"""Lets the processes of `taskiq worker` take steps, beside their own tasks.

Tickets have a Taskiq broker and receiver of their own there, so the team's serializer, middlewares
and result backend never see one.
"""

import asyncio
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentsandbox.errors import InputError, Problem
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.workers.address import Address
from agentsandbox.workers.broker import broker_url
from agentsandbox.workers.serving.guest import Guest, keep_step_logs
from agentsandbox.workers.serving.offers import choose

if TYPE_CHECKING:
    from taskiq import AsyncBroker, TaskiqState


def install(
    app: "AsyncBroker", broker: str | None = None, types: Sequence[str] = (), slots: int = 64
) -> None:
    """Makes the workers of `app` take the module types registered so far, or only `types`.

    `broker` is the fleet's URL, by default `$AGENTSANDBOX_BROKER`. `slots` are for each process.
    """
    from taskiq import TaskiqEvents

    if (address := Address.parse(broker_url(broker))).celery:
        remedy = "Take celery+ off it, here and where pipelines are run."
        raise InputError(Problem(f"{address.shown} is not a Taskiq broker.", remedy))
    if slots < 1:
        raise InputError(Problem(f"slots is {slots}, so no step could run.", "Give 1 or more."))
    keep_step_logs()
    modules, guests = choose(types, ModuleRegistry.registered()), list[Guest]()

    @app.on_event(TaskiqEvents.WORKER_STARTUP)
    def start(state: "TaskiqState") -> None:
        guests.append(Guest(address, modules, slots))

    @app.on_event(TaskiqEvents.WORKER_SHUTDOWN)
    async def stop(state: "TaskiqState") -> None:
        """Taskiq cancels it at its `--shutdown-timeout`."""
        while guests:
            await asyncio.wrap_future(guests.pop().drain(math.inf))
