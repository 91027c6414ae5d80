"""A broker, as the process that holds runs uses it."""

import asyncio
import os
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from agentsandbox.engine.steps import CUT_OFF, RUNNING
from agentsandbox.errors import BrokerError, InputError, Problem
from agentsandbox.modules.step import Step
from agentsandbox.runtime.attempts import Attempt, Outcome
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.keys import Key
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.remote import BROKER_VARIABLE
from agentsandbox.runtime.run import Run
from agentsandbox.stores import Store
from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import WORKERS, WorkerInfo
from agentsandbox.workers.scheduling.attempting import attempt_on_worker
from agentsandbox.workers.scheduling.calls import job_key
from agentsandbox.workers.scheduling.dispatcher import Dispatcher
from agentsandbox.workers.scheduling.secrecy import key_to_begin

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver


class Broker:
    """It connects when first used, and may be used again after `close`."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self.url = self._address.shown
        """With no password."""
        self._dispatchers: dict[asyncio.AbstractEventLoop, Dispatcher] = {}

    async def check(self) -> None:
        """Raises `BrokerError` if it has never been reached, and cannot be now."""
        await self._dispatcher().reach()

    async def workers(self) -> list[WorkerInfo]:
        """Those that are alive."""
        return (await self._informed()).roster.workers()

    async def queues(self) -> dict[str, int]:
        """How many attempts wait for a worker, by module type, in all processes together."""
        dispatcher = await self._informed()
        return dispatcher.roster.queues(dispatcher.waiting())

    def attempt(
        self, attempt: Attempt, about: Step, driver: "Driver"
    ) -> Awaitable[Outcome | Fault]:
        """For the runtime."""
        return attempt_on_worker(self._dispatcher(), attempt, about, driver)

    async def key_for(self, library: Library, store: Store) -> Key | None:
        """For the runtime."""
        await self.check()
        return await key_to_begin(self._dispatcher().roster, library, store)

    async def call_off(self, run: Run) -> None:
        """For a run that is being cancelled: stops what a process that is gone left on workers."""
        left = [
            job_key(run, step)
            for step in run.machine.steps.values()
            if step.state in (RUNNING, CUT_OFF) and step.node.policy.run_in == "worker"
        ]
        if left:
            # With no broker they end by their timeout, and the run is cancelled all the same.
            with suppress(BrokerError):
                await self.check()
                self._dispatcher().send(WORKERS, "call_off", left)

    async def close(self) -> None:
        if dispatcher := self._dispatchers.pop(asyncio.get_running_loop(), None):
            await dispatcher.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _informed(self) -> Dispatcher:
        await (dispatcher := self._dispatcher()).reach()
        await dispatcher.roster.settled.wait()
        return dispatcher

    def _dispatcher(self) -> Dispatcher:
        if (loop := asyncio.get_running_loop()) not in self._dispatchers:
            for closed in [each for each in self._dispatchers if each.is_closed()]:
                del self._dispatchers[closed]
            self._dispatchers[loop] = Dispatcher(self._address)
        return self._dispatchers[loop]


def broker_url(url: str | None) -> str:
    if not (url := url or os.environ.get(BROKER_VARIABLE)):
        remedy = f"Give its URL as --broker or {BROKER_VARIABLE}, such as redis://localhost:6379/0."
        raise InputError(Problem("no broker is set.", remedy))
    return url


def open_broker(url: str | None = None) -> Broker:
    """The broker at `url`, else at `$AGENTSANDBOX_BROKER`. Raises `InputError` for a bad URL."""
    return Broker(Address.parse(broker_url(url)))
