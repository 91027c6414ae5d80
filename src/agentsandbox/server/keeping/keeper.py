"""The one place where a server holds live runs."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from agentsandbox.errors import AgentSandboxError
from agentsandbox.runs import Runs
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.replaying import served_stores
from agentsandbox.server.catalog import Catalog
from agentsandbox.server.keeping.live import H, LiveRuns, logger
from agentsandbox.server.keeping.schedules import ScheduleInfo, Schedules
from agentsandbox.server.keeping.takeups import TakeUps
from agentsandbox.server.keeping.webhooks import receive

POLL_SECONDS = 0.5
_REPLAYS_AT_ONCE = 3


class Keeper:
    """Carries on the runs that are due, and starts those that schedules and webhooks ask for.

    A run that only waits is let go of, so `most_runs` counts the runs that have work to do.
    """

    def __init__(self, runs: Runs, catalog: Catalog, most_runs: int = 1000) -> None:
        self._catalog = catalog
        served_stores[runs.store] = ThreadPoolExecutor(_REPLAYS_AT_ONCE, "agentsandbox-replay")
        self._live = LiveRuns(most_runs, self._ended)
        self._take_ups = TakeUps(runs, self._live)
        self._schedules = Schedules(runs, catalog, self._live)
        self._nudged = asyncio.Event()
        self._chores: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        self._chores = [
            asyncio.create_task(_repeat(self._schedules.start_due, asyncio.Event())),
            asyncio.create_task(_repeat(self._take_ups.take_due, self._nudged)),
        ]

    async def close(self, grace: float = 0) -> None:
        """Hands its runs over. Steps that outlast `grace` seconds are cut off, to run again."""
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await self._live.close(grace)

    async def launch(self, start: Callable[[], Awaitable[H]]) -> H:
        """Calls `start`, which gives a run's handle, and keeps the run. Raises `TooBusy`."""
        return await self._live.launch(start)

    def handle(self, run_id: str) -> RunHandle | None:
        """The run's handle, while this server is executing it."""
        return self._live.handle(run_id)

    def nudge(self, run_id: str) -> None:
        """After an answer or a signal, spares the run the wait for the next poll."""
        if not self.handle(run_id):
            self._nudged.set()

    async def schedules(self) -> list[ScheduleInfo]:
        return await self._schedules.listed()

    async def webhook(self, name: str, headers: Mapping[str, str], body: bytes) -> tuple[str, bool]:
        """The id of the delivery's run, and whether it is new.

        Raises `NoWebhook`, `BadSignature`, `TooBusy`, and `InputError` if the body does not fit.
        """
        return await receive(self._catalog, self._live, name, headers, body)

    def _ended(self, run_id: str, error: Exception | None) -> None:
        self._take_ups.ended(run_id, error)
        if self._live.room == 1:
            self._nudged.set()


async def _repeat(chore: Callable[[], Awaitable[bool | None]], nudged: asyncio.Event) -> None:
    """A chore that has more to do says so. No error ends it, and one that lasts is logged once."""
    complaint = None
    while True:
        nudged.clear()
        try:
            more, complaint = await chore(), None
        except Exception as error:
            if complaint != str(error):
                trace = None if isinstance(error, AgentSandboxError) else error
                logger.error("Runs and schedules have to wait: %s", error, exc_info=trace)
            more, complaint = False, str(error)
        if not more:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await nudged.wait()
