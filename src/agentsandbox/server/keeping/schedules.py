"""Starts one run for each time of each schedule, however many servers try.

A run's id follows from its time, so only one server can create it. The schedule's *mark* in the
store then moves past that time, and only after that does the run begin: it cannot finish and be
pruned while a server could still think that it is owed.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from agentsandbox.definition.triggers import scheduled_input
from agentsandbox.errors import AgentSandboxError, RunBusy, StoreError
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runs import Runs
from agentsandbox.runtime import clock
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.server.catalog import Catalog, NotFound
from agentsandbox.server.keeping.live import LiveRuns, logger
from agentsandbox.server.keeping.marks import Mark, Marks, pattern_of, revision_of
from agentsandbox.server.keeping.reserving import Reservation, id_for
from agentsandbox.server.keeping.times import latest_time, local, next_time
from agentsandbox.stores import FINISHED

GRACE_SECONDS = 60
"""A time that is longer ago than this has been missed."""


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


class Schedules:
    def __init__(self, runs: Runs, catalog: Catalog, live: LiveRuns) -> None:
        self._store, self._catalog, self._live = runs.store, catalog, live
        self._marks = Marks(runs.store)
        self._problems: dict[str, str] = {}
        self._unscheduled: dict[str, int] = {}
        """The revisions that are known to have no schedule."""

    async def start_due(self) -> None:
        # The marks first, so that none of them comes from a later catalog than the one read here.
        marks = await self._marks.all()
        for name, orchestrator in (await self._scheduled()).items():
            try:
                await self._advance(orchestrator, marks.pop(name, None))
                self._problems.pop(name, None)
            except AgentSandboxError as error:
                if self._problems.get(name) != str(error):
                    logger.warning('The scheduled run of "%s" is held up: %s', name, error)
                self._problems[name] = str(error)
        for name, mark in marks.items():
            if await self._is_over(name):
                await self._marks.remove(mark)

    async def listed(self) -> list[ScheduleInfo]:
        marks, found = await self._marks.all(), []
        for name, orchestrator in (await self._scheduled()).items():
            schedule = orchestrator.definition.spec.schedule
            assert schedule
            mark = Mark.for_revision(orchestrator.definition, marks.get(name))
            times = next_time(schedule, mark.until), mark.last_at
            next_at, last_at = (None if it is None else local(schedule, it) for it in times)
            about = next_at, last_at, mark.last_run_id, self._problems.get(name)
            found.append(ScheduleInfo(name, schedule.cron, schedule.timezone, *about))
        return found

    async def _scheduled(self) -> dict[str, Orchestrator]:
        found = {}
        for each in await self._catalog.list():
            if self._unscheduled.get(each.name) == each.revision:
                continue
            try:
                orchestrator = await self._catalog.orchestrator(each.name)
            except StoreError:
                raise
            except AgentSandboxError:
                continue  # The catalog reports it, and another server may be able to load it.
            if orchestrator.definition.spec.schedule:
                found[each.name] = orchestrator
            else:
                self._unscheduled[each.name] = revision_of(orchestrator.definition)
        return found

    async def _is_over(self, name: str) -> bool:
        """Whether its schedule is gone, rather than out of this server's reach."""
        try:
            return self._unscheduled.get(name) == (await self._catalog.get(name)).revision
        except AgentSandboxError as error:
            return isinstance(error, NotFound)

    async def _advance(self, orchestrator: Orchestrator, stored: Mark | None) -> None:
        definition, now = orchestrator.definition, clock.now()
        schedule, mark = definition.spec.schedule, Mark.for_revision(definition, stored)
        assert schedule
        if mark != stored:
            await self._marks.put(mark)
            return
        due = next_time(schedule, mark.until)
        if mark.pattern != pattern_of(schedule) or due is None or due > now:
            return
        if schedule.missed != "all":
            due = latest_time(schedule, mark.until, now) or due
        missed = now - due > GRACE_SECONDS
        if missed and schedule.missed == "skip":
            reason = "its time was missed"
        elif schedule.overlap == "allow" or not await self._is_unfinished(mark.last_run_id):
            await self._live.launch(partial(self._start, orchestrator, due, mark))
            return
        elif schedule.overlap == "wait" or (missed and schedule.missed == "all"):
            return
        else:
            reason = f'run "{mark.last_run_id}" has not finished'
        if await self._marks.put(replace(mark, until=due)):
            logger.warning('"%s" skips its run of %s: %s.', mark.name, local(schedule, due), reason)

    async def _start(self, orchestrator: Orchestrator, due: float, mark: Mark) -> RunHandle | None:
        spec = orchestrator.definition.spec
        assert spec.schedule
        run_id = id_for(mark.name, time.strftime("%Y%m%dT%H%MZ", time.gmtime(due)))
        async with Reservation(orchestrator) as reservation:
            with suppress(RunBusy):
                await reservation.make(scheduled_input(spec, local(spec.schedule, due)), run_id)
            for info in await self._store.runs(run_id=run_id):
                moved = replace(mark, until=due, last_at=due, last_run_id=run_id)
                if await self._marks.put(replace(moved, last_cursor=info.cursor)):
                    break
                # If the mark had passed this time before the run existed, this server has slept.
                fresh = await self._marks.get(mark.name)
                if not fresh or (fresh.until >= due and fresh.last_cursor < info.cursor):
                    await reservation.drop()
            return reservation.begin()

    async def _is_unfinished(self, run_id: str | None) -> bool:
        found = await self._store.runs(run_id=run_id) if run_id else []
        return any(info.status not in FINISHED for info in found)
