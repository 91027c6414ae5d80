"""Starts one run for each time of each schedule, however many servers try.

A run's id follows from its time, so only one server can create it. The schedule's *mark* in the
store then moves past that time, and only after that does the run begin: it cannot finish and be
pruned while a server could still think that it is owed.
"""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from agentsandbox.definition import Schedule
from agentsandbox.definition.triggers import scheduled_input
from agentsandbox.errors import AgentSandboxError, RunBusy
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runs import Runs
from agentsandbox.runtime import clock
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.server.keeping.live import LiveRuns, logger
from agentsandbox.server.keeping.reserving import Reservation, id_for
from agentsandbox.server.keeping.times import latest_time, local, next_time
from agentsandbox.stores import FINISHED, Entry

if TYPE_CHECKING:
    from agentsandbox.server.catalog import Catalog

GRACE_SECONDS = 60
"""A time that is longer ago than this has been missed."""

_PREFIX = "schedule/"


@dataclass(frozen=True, slots=True)
class ScheduleInfo:
    pipeline: str
    cron: str
    timezone: str
    next_at: datetime | None
    """In the past if its run is held up."""
    last_at: datetime | None
    """The intended time of the last run."""
    last_run_id: str | None
    problem: str | None
    """Why this server cannot start the run that is due."""


@dataclass(frozen=True, slots=True)
class _Mark:
    """How far a schedule has got. This is a stored format."""

    pattern: str
    revision: int
    until: float
    """Every time up to this one has been dealt with."""
    last_at: float | None = None
    last_run_id: str | None = None
    last_cursor: int = 0
    """The last run's place in the store's order."""


class Schedules:
    def __init__(self, runs: Runs, catalog: "Catalog", live: LiveRuns) -> None:
        self._store, self._catalog, self._live = runs.store, catalog, live
        self._problems: dict[str, str] = {}

    async def start_due(self) -> None:
        # The marks first, so that none of them comes from a later catalog than the one read here.
        entries = await self._entries()
        for name, (revision, orchestrator) in (await self._scheduled()).items():
            entry = entries.pop(name, None)
            try:
                if orchestrator:
                    await self._advance(name, revision, orchestrator, entry)
                self._problems.pop(name, None)
            except AgentSandboxError as error:
                if self._problems.get(name) != str(error):
                    logger.warning('The scheduled run of "%s" is held up: %s', name, error)
                self._problems[name] = str(error)
        for entry in entries.values():
            await self._store.put(entry.key, None, entry.version)

    async def listed(self) -> list[ScheduleInfo]:
        entries, found = await self._entries(), []
        for name, (revision, orchestrator) in (await self._scheduled()).items():
            if orchestrator and (schedule := orchestrator.definition.spec.schedule):
                mark = _brought_up_to_date(entries.get(name), schedule, revision)
                times = next_time(schedule, mark.until), mark.last_at
                next_at, last_at = (None if it is None else local(schedule, it) for it in times)
                about = next_at, last_at, mark.last_run_id, self._problems.get(name)
                found.append(ScheduleInfo(name, schedule.cron, schedule.timezone, *about))
        return found

    async def _entries(self) -> dict[str, Entry]:
        return {it.key.removeprefix(_PREFIX): it for it in await self._store.entries(_PREFIX)}

    async def _scheduled(self) -> dict[str, tuple[int, Orchestrator | None]]:
        """With None for a pipeline that this server cannot load, and that another may."""
        found: dict[str, tuple[int, Orchestrator | None]] = {}
        for each in await self._catalog.list():
            try:
                orchestrator = await self._catalog.orchestrator(each.name, each.revision)
            except AgentSandboxError:
                found[each.name] = each.revision, None
            else:
                if orchestrator.definition.spec.schedule:
                    found[each.name] = each.revision, orchestrator
        return found

    async def _advance(
        self, name: str, revision: int, orchestrator: Orchestrator, entry: Entry | None
    ) -> None:
        schedule, version = orchestrator.definition.spec.schedule, entry.version if entry else 0
        assert schedule
        mark, now = _brought_up_to_date(entry, schedule, revision), clock.now()
        if not entry or mark != _read(entry):
            await self._move(name, mark, version)
            return
        due = next_time(schedule, mark.until)
        if due is None or due > now:
            return
        if schedule.missed != "all":
            due = latest_time(schedule, mark.until, now) or due
        missed = now - due > GRACE_SECONDS
        if missed and schedule.missed == "skip":
            reason = "its time was missed"
        elif schedule.overlap == "allow" or not await self._is_unfinished(mark.last_run_id):
            await self._live.launch(partial(self._start, name, orchestrator, due, mark, version))
            return
        elif schedule.overlap == "wait" or (missed and schedule.missed == "all"):
            return
        else:
            reason = f'run "{mark.last_run_id}" has not finished'
        if await self._move(name, replace(mark, until=due), version):
            logger.warning('"%s" skips its run of %s: %s.', name, local(schedule, due), reason)

    async def _start(
        self, name: str, orchestrator: Orchestrator, due: float, mark: _Mark, version: int
    ) -> RunHandle | None:
        spec, run_id = (
            orchestrator.definition.spec,
            id_for(name, time.strftime("%Y%m%dT%H%MZ", time.gmtime(due))),
        )
        assert spec.schedule
        given = scheduled_input(spec, local(spec.schedule, due))
        async with Reservation(orchestrator) as reservation:
            with suppress(RunBusy):
                await reservation.make(given, run_id)
            for info in await self._store.runs(run_id=run_id):
                moved = _Mark(mark.pattern, mark.revision, due, due, run_id, info.cursor)
                if not await self._move(name, moved, version):
                    entry = await self._store.entry(_PREFIX + name)
                    # The mark moved before this run existed: this server has been asleep.
                    if not entry or _read(entry).last_cursor < info.cursor:
                        await reservation.drop()
            return reservation.begin()

    async def _is_unfinished(self, run_id: str | None) -> bool:
        found = await self._store.runs(run_id=run_id) if run_id else []
        return any(info.status not in FINISHED for info in found)

    async def _move(self, name: str, mark: _Mark, version: int) -> bool:
        return await self._store.put(_PREFIX + name, json.dumps(asdict(mark)).encode(), version)


def _read(entry: Entry) -> _Mark:
    return _Mark(**json.loads(entry.data))


def _brought_up_to_date(entry: Entry | None, schedule: Schedule, revision: int) -> _Mark:
    """A new or edited schedule begins now."""
    pattern = f"{schedule.cron} {schedule.timezone}"
    if not entry:
        return _Mark(pattern, revision, clock.now())
    if (mark := _read(entry)).pattern == pattern:
        return mark
    return replace(mark, pattern=pattern, revision=revision, until=max(mark.until, clock.now()))
