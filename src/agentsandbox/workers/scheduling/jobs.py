"""The calls that workers have: their heartbeats, their results, and finding them again."""

import asyncio
from typing import Any

from agentsandbox.engine.steps import CUT_OFF
from agentsandbox.runtime.processes.calls import handle_record
from agentsandbox.values import decode
from agentsandbox.workers.address import Address
from agentsandbox.workers.link import Link
from agentsandbox.workers.parcels import unpack
from agentsandbox.workers.protocol import PATIENCE, WORKERS
from agentsandbox.workers.scheduling.calls import Call

_PROBE_AFTER = 3


class Jobs(Link):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.jobs: dict[str, Call] = {}
        """The fence: only a job that is in here can end its attempt."""
        self._unstored: dict[str, Call] = {}
        self._stopped: dict[str, Call] = {}
        """For a while, since what they spend still counts."""
        self._sought: dict[str, tuple[Call, asyncio.Future[None], int]] = {}
        self._unsent: list[str] = []

    def requeue(self, call: Call) -> None:
        raise NotImplementedError

    def patience_with(self, worker: str) -> float:
        raise NotImplementedError

    def assign(self, call: Call, worker: str, job: str) -> None:
        call.worker, call.job, call.heard, self.jobs[job] = worker, job, self.beats, call
        call.restart_clock()

    def release(self, call: Call, detach: bool) -> None:
        """The attempt is ending, with or without its job."""
        if self.jobs.pop(call.job, None):
            call.farewell = "detach" if detach else "forget"
            self.send(call.worker, call.farewell, call.job)
            self._stopped[call.job], call.heard = call, self.beats

    async def seek(self, call: Call, beats: int) -> bool:
        """Whether a worker has its job from an earlier process, or has left the result."""
        if await self._take_parked(call):
            return True
        found = self.loop.create_future()
        self._sought[call.key] = call, found, self.beats + beats
        if not self._unsent:
            self.loop.call_later(self.beat / 20, self._ask_around)
        self._unsent.append(call.key)
        try:
            await found
        finally:
            self._sought.pop(call.key, None)
        return bool(call.job) or await self._take_parked(call)

    def _ask_around(self) -> None:
        keys, self._unsent = self._unsent, []
        self.send(WORKERS, "seek", keys)

    async def _take_parked(self, call: Call) -> bool:
        if not (data := await self.surely(lambda transport: transport.get(call.key))):
            return False
        worker, job, result = decode(data)
        if call.job not in ("", job):
            return False
        call.worker, call.job, call.parked = worker, job, True
        self._end(call, result)
        return True

    def _end(self, call: Call, result: list[Any] | None) -> None:
        if not call.ending.done():
            self.jobs.pop(call.job, None)
            call.running, call.attempt.deadline = False, None
            call.ending.set_result(result)
            if result:
                self._unstored[call.job] = call

    def acknowledge(self) -> None:
        """A worker keeps a result until the store has it."""
        for job, call in list(self._unstored.items()):
            journal = call.driver.recorder.journal
            if call.mark is None and call.attempt.over:
                call.mark = journal.taken + len(journal.pending) if journal else 0
            if journal and (journal.error or call.attempt.step.state is CUT_OFF):
                self.send(self._unstored.pop(job).worker, "detach", job)
            elif call.mark is not None and (not journal or journal.durable >= call.mark):
                self.send(self._unstored.pop(job).worker, "forget", job)
                if call.parked:
                    self.discard(call.key)

    def last_words(self) -> None:
        self.acknowledge()

    def each_beat(self) -> None:
        for call in list(self.jobs.values()):
            silence = self.beats - call.heard
            if silence > self.patience_with(call.worker):
                call.heard = self.beats
                self.spawn(self._give_up(call, call.job, never_begun=False))
            elif silence >= _PROBE_AFTER:
                self._probe(call)
        for job in [job for job, it in self._stopped.items() if self.beats - it.heard > PATIENCE]:
            self._stopped.pop(job).running = False
        for _, found, last in self._sought.values():
            if self.beats > last and not found.done():
                found.set_result(None)
        if self._sought:
            self.send(WORKERS, "seek", list(self._sought))

    def _probe(self, call: Call) -> None:
        self.send(call.worker, "probe", call.job, call.about.attempt)

    async def _give_up(self, call: Call, job: str, never_begun: bool) -> None:
        if await self._take_parked(call) or self.jobs.get(job) is not call:
            return
        if never_begun:
            self._take_back(call)
        else:
            self._end(call, None)

    def _take_back(self, call: Call) -> None:
        del self.jobs[call.job]
        call.job, call.running, call.attempt.deadline = "", False, None
        self.requeue(call)

    def _heard_of(self, job: str) -> Call | None:
        if call := self.jobs.get(job):
            call.heard, call.begun = self.beats, True
        return call

    def on_have(self, worker: str, key: str, job: str) -> None:
        if key in self._sought and not (found := self._sought[key][1]).done():
            self.assign(call := self._sought[key][0], worker, job)
            self._stopped.pop(job, None)
            self._unstored.pop(job, None)
            call.begun = True
            self._probe(call)
            found.set_result(None)

    def on_holding(self, worker: str, running: list[str], finished: list[str]) -> None:
        for job in (*running, *finished):
            if stopped := self._stopped.get(job):
                stopped.heard = self.beats
                self.send(worker, stopped.farewell, job)
            elif not self._heard_of(job) and job not in self._unstored:
                self.send(worker, "forget", job)
        for job in finished:
            if job in self.jobs:
                self._probe(self.jobs[job])

    def on_refused(self, worker: str, job: str) -> None:
        if call := self.jobs.get(job):
            self._take_back(call)

    def on_unknown(self, worker: str, job: str, was_begun: bool) -> None:
        if call := self.jobs.get(job):
            begun = was_begun or call.begun or call.attempt.step.past_return
            self.spawn(self._give_up(call, job, never_begun=not begun))

    def on_result(self, worker: str, job: str, result: list[Any]) -> None:
        if call := self.jobs.get(job):
            self._end(call, result)
        elif job not in self._unstored and job not in self._stopped:
            self.send(worker, "forget", job)

    def on_ended(self, worker: str, job: str) -> None:
        if call := self._stopped.get(job):
            call.running = False

    def on_emit(self, worker: str, job: str, parcel: bytes) -> None:
        if call := self._heard_of(job):
            call.about.emit(unpack(parcel))

    def on_log(self, worker: str, job: str, fields: dict[str, Any]) -> None:
        if self._heard_of(job):
            handle_record(fields)

    def on_ask(self, worker: str, job: str, number: int, name: str, arguments: list[Any]) -> None:
        async def reply(call: Call) -> None:
            self.send(worker, "answer", job, number, *await call.answer(number, name, arguments))

        if call := self._heard_of(job) or (name == "spend" and self._stopped.get(job)):
            self.spawn(reply(call))
