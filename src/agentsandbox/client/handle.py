"""Follows a run that a server executes.

A request that waits learns how it stops. The stream of events is only for show, so losing it
loses no result.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Any

from agentsandbox.client.api import Api, path_of
from agentsandbox.client.faults import Unavailable
from agentsandbox.client.shapes import revive
from agentsandbox.errors import AgentSandboxError
from agentsandbox.observe.events import RunEvent
from agentsandbox.runtime.handle import Progress
from agentsandbox.runtime.inspection.reports import Cause
from agentsandbox.runtime.results import RunResult
from agentsandbox.runtime.waiting import SHORT_SECONDS

OUTAGE_SECONDS = 60
_WAIT_SECONDS = 25
_RETRY_SECONDS = 0.5
_LOOK_SECONDS = 5
_BUSY = ("ready", "running")

_logger = logging.getLogger("agentsandbox.server")
_steps = logging.getLogger("agentsandbox.step")


@dataclass(slots=True)
class Outcome(RunResult):
    """Its rows stay on the server."""

    counts: Counter[str] | None = None
    causes: list[Cause] = field(default_factory=list)


def outcome_of(data: dict[str, Any]) -> Outcome:
    outcome: Outcome = revive(Outcome, data | {"rows": None})
    outcome.counts = +Counter(data["rows"]) if data.get("rows") is not None else None
    return outcome


class RemoteHandle:
    """`before` is how the run stood before it was moved; empty for a new one."""

    def __init__(
        self, api: Api, run_id: str, before: dict[str, Any], rows: bool, wait: bool, out: str | None
    ) -> None:
        self.run_id = run_id
        self._api, self._wait, self._out = api, wait, out
        self._after: str | None = before.get("event_id")
        self._path = path_of("runs", run_id)
        self._steps_done = sum(it.get("succeeded", 0) for it in before.get("nodes", {}).values())
        self._running = dict[str, None]()
        self._has_rows, self._rows = rows, _rows_of(before.get("batch"))
        self._rows_wanted, self._moved = asyncio.Event(), asyncio.Event()
        self._events: asyncio.Queue[RunEvent | None] | None = None
        self._last = self._going = Outcome(run_id, "running", {}, out=out)
        self._task = asyncio.create_task(self._follow())

    @property
    def done(self) -> bool:
        return self._task.done()

    async def wait(self) -> RunResult:
        await asyncio.wait([self._task])
        return self._last if self._task.cancelled() else self._task.result()

    async def interrupt(self) -> RunResult:
        """Stops following. The run goes on."""
        self._task.cancel()
        return await self.wait()

    async def events(self) -> AsyncIterator[RunEvent]:
        """What built-in modules emit, and the steps' changes."""
        queue = self._events = asyncio.Queue[RunEvent | None]()
        self._task.add_done_callback(lambda _: queue.put_nowait(None))
        while event := await queue.get():
            yield event

    def progress(self) -> Progress:
        self._rows_wanted.set()
        return replace(self._rows, steps_done=self._steps_done, running=list(self._running))

    async def _follow(self) -> Outcome:
        helpers = [asyncio.create_task(self._listen()), asyncio.create_task(self._count_rows())]
        try:
            outcome = await self._to_its_stop()
        finally:
            for helper in helpers:
                helper.cancel()
            await asyncio.gather(*helpers, return_exceptions=True)
        with suppress(AgentSandboxError):
            await self._hear(only_the_past=True)
        if self._out and outcome.counts is not None:
            from agentsandbox.tables.table import format_of

            file = Path(self._out)
            await self._api.download(f"{self._path}/rows/file", file, format=format_of(file, None))
            outcome.out = self._out
        return outcome

    async def _to_its_stop(self) -> Outcome:
        while True:
            self._moved.clear()
            data = await self._ask()
            outcome = outcome_of(data)
            if outcome.status == "running":
                await asyncio.sleep(_RETRY_SECONDS / 5)
            elif outcome.status == "waiting" and (self._wait or _naps(outcome, data["now"])):
                self._last = outcome
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._moved.wait(), _LOOK_SECONDS)
                self._last = self._going
            else:
                return outcome

    async def _ask(self) -> Any:
        """It outlasts a restart of the server."""
        lost_at = None
        while True:
            try:
                # Once it is back, a quick answer ends the outage.
                wait = 0 if lost_at else _WAIT_SECONDS
                return await self._api.get(f"{self._path}/outcome", wait=wait)
            except Unavailable as error:
                if not lost_at:
                    cause = str(error).partition("\n")[0]
                    _logger.warning("%s Trying again for %d s.", cause, OUTAGE_SECONDS)
                if monotonic() - (lost_at := lost_at or monotonic()) >= OUTAGE_SECONDS:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)

    async def _listen(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._hear()
            await asyncio.sleep(2 * _RETRY_SECONDS)

    async def _hear(self, only_the_past: bool = False) -> None:
        """A stream gives all that is past, and then the run's status."""
        async with aclosing(self._api.events(f"{self._path}/events", self._after)) as events:
            async for self._after, event in events:
                if event["kind"] == "step":
                    self._take_step(event["step"])
                elif event["kind"] == "note":
                    self._take_note(event["note"])
                elif event["kind"] == "reset":
                    self._running.clear()
                elif only_the_past:
                    return
                else:
                    self._moved.set()

    def _take_step(self, step: dict[str, Any]) -> None:
        if step["nests"]:
            return
        if step["status"] in _BUSY:
            self._running[step["path"]] = None
            return
        self._running.pop(step["path"], None)
        self._steps_done += step["status"] == "succeeded"
        if self._events:
            at = step["ended_at"] or step["ready_at"]
            self._events.put_nowait(RunEvent(step["status"], self.run_id, step["path"], at))

    def _take_note(self, note: dict[str, Any]) -> None:
        if note["kind"] == "log":
            level = logging.getLevelNamesMapping().get(note["level"].upper(), logging.INFO)
            about = {"run_id": self.run_id, "step": note["step"], "attempt": note["attempt"]}
            _steps.log(level, "%s", note["data"], extra=about)
        elif self._events and note["builtin"]:
            event = RunEvent("emitted", self.run_id, note["step"], note["at"], note["data"])
            self._events.put_nowait(event)

    async def _count_rows(self) -> None:
        """Not from events, of which a fast batch has more than a stream keeps."""
        while self._has_rows:
            self._rows_wanted.clear()
            with suppress(Unavailable):
                state = await self._api.get(self._path, partial=True)
                rows = _rows_of(state["batch"])
                # A server that is reading the journal anew counts up from 0.
                if state["progress"] == 1 or rows.rows_done >= self._rows.rows_done:
                    self._rows = rows
            await asyncio.sleep(2 * _RETRY_SECONDS)
            await self._rows_wanted.wait()


def _rows_of(batch: dict[str, Any] | None) -> Progress:
    if not batch:
        return Progress(0, [])
    good, failed = batch["rows"]["succeeded"], batch["rows"]["failed"]
    return Progress(0, [], batch["count"], good + failed, failed)


def _naps(outcome: Outcome, now: float) -> bool:
    """A server lets go of a run for a sleep that a command would stay for."""
    only_sleeps = not (outcome.questions or outcome.signals)
    return only_sleeps and outcome.wake_at is not None and outcome.wake_at - now <= SHORT_SECONDS
