"""The jobs that a worker holds, from their start until their run has stored their result."""

import asyncio
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentsandbox.runtime.failures import Fault
from agentsandbox.values import encode
from agentsandbox.workers.address import Address
from agentsandbox.workers.link import Link
from agentsandbox.workers.parcels import pack_ending
from agentsandbox.workers.protocol import PARKED_SECONDS, PATIENCE
from agentsandbox.workers.serving.execution import Steps
from agentsandbox.workers.serving.job import Job

PARK_AFTER = 3
_KEEP_PARKED = 6 * PATIENCE


class Holder(Link):
    def __init__(self, address: Address, folder: Path) -> None:
        super().__init__(address)
        self.steps = Steps(folder, self._report)
        self.jobs: dict[str, Job] = {}
        self.running: dict[Job, Callable[[], object]] = {}
        """Those that have a slot, each with what frees it."""
        self.silent: dict[str, int] = {}
        """The schedulers that have failed to answer, and at which beat."""
        self._starting: list[Job] = []
        self._reported = deque[tuple[Job, bytes, float]]()
        self._collecting = False

    def begin(self, job: Job, free_slot: Callable[[], object]) -> None:
        self.jobs[job.id], self.running[job] = job, free_slot
        if timeout := job.order.timeout:
            job.deadline = self.loop.time() + timeout
            # A beat late, so that it only acts if the scheduler has not.
            job.timer = self.loop.call_later(timeout + self.beat, self._time_out, job)
        if not self._starting:
            self.loop.call_soon(self._start)
        self._starting.append(job)

    def _start(self) -> None:
        jobs, self._starting = self._starting, []
        self.steps.start(jobs)

    def _report(self, job: Job, parcel: bytes) -> None:
        """From the steps' thread. Waking the other is slow, so jobs share that."""
        self._reported.append((job, parcel, self.loop.time()))
        if not self._collecting and not self.loop.is_closed():
            self._collecting = True
            self.loop.call_soon_threadsafe(self._collect)

    def _collect(self) -> None:
        self._collecting = False
        while self._reported:
            job, parcel, at = self._reported.popleft()
            # After the questions and events that it posted first.
            self.loop.call_soon(self._end, job, parcel, at)

    def _end(self, job: Job, parcel: bytes, at: float) -> None:
        if job.over:
            job.tell("ended")
        elif at > job.deadline:
            self._time_out(job)
        else:
            self._finish(job, parcel)
        self.running.pop(job)()

    def _time_out(self, job: Job) -> None:
        self._finish(job, pack_ending(Fault.timeout(job.order.timeout or 0), None))
        self._stop(job)

    def _finish(self, job: Job, parcel: bytes) -> None:
        signature = job.signature
        read = [it.name for it in signature.parameters if job.order.values.get(it.name)]
        job.result = [parcel, signature.module.merge, read, job.unconfirmed_spending()]
        job.finished_at = self.beats
        job.tell("result", job.result)
        if job.timer:
            job.timer.cancel()

    def _stop(self, job: Job) -> None:
        if not job.over and job in self.running:
            self.steps.cancel(job)
        job.over = True
        job.refuse_questions()
        if job.timer:
            job.timer.cancel()

    def abandon(self, job: Job) -> None:
        """Its scheduler starts the step again."""
        if not job.over and not job.result:
            job.tell("unknown", True)
            self._stop(self.jobs.pop(job.id))

    def park(self, job: Job) -> asyncio.Task[None]:
        """Leaves its result in the broker, where it outlasts this worker."""
        data, key = encode([self.id, job.id, job.result]), job.order.key

        async def put() -> None:
            await self.surely(lambda transport: transport.put(key, data, PARKED_SECONDS))
            if job.id not in self.jobs:
                self.discard(key)

        job.parking = job.parking or self.spawn(put())
        return job.parking

    def each_beat(self) -> None:
        held: dict[str, tuple[list[str], list[str]]] = {}
        for job in list(self.jobs.values()):
            held.setdefault(job.owner, ([], []))[bool(job.result)].append(job.id)
            if not job.result:
                # A large value may take several beats to come.
                job.repeat_questions(with_blobs=not self.beats % PATIENCE)
                continue
            waited = self.beats - job.finished_at
            parked = (waited >= PARK_AFTER or not job.owner) and self.park(job).done()
            if parked and waited > _KEEP_PARKED:
                del self.jobs[job.id]
        for job in self.running:
            if job.id not in self.jobs:
                held.setdefault(job.owner, ([], []))[0].append(job.id)
        for owner, (running, finished) in held.items():
            if owner:
                self.send(owner, "holding", running, finished)

    def on_seek(self, sender: str, keys: list[str]) -> None:
        wanted = set(keys)
        for job in self.jobs.values():
            if job.order.key in wanted:
                self.send(sender, "have", job.order.key, job.id)

    def on_probe(self, sender: str, id: str, attempt: int) -> None:
        """It is also how a resumed run takes a job over. An earlier attempt cannot take it back."""
        if not (job := self.jobs.get(id)):
            self.send(sender, "unknown", id, False)
        elif attempt >= job.attempt:
            job.owner, job.attempt = sender, attempt
            self.silent.pop(sender, None)
            if job.result:
                job.result[3] = job.unconfirmed_spending()
                job.tell("result", job.result)
            else:
                self.send(sender, "holding", [id], [])
                job.repeat_questions(with_blobs=True)

    def on_forget(self, sender: str, id: str) -> None:
        if (job := self.jobs.get(id)) and job.owner == sender:
            self._stop(self.jobs.pop(id))
            if job.parking and job.parking.done():
                self.discard(job.order.key)

    def on_call_off(self, sender: str, keys: list[str]) -> None:
        wanted = set(keys)
        for job in [job for job in self.jobs.values() if job.order.key in wanted]:
            self.on_forget(job.owner, job.id)

    def on_detach(self, sender: str, id: str) -> None:
        if (job := self.jobs.get(id)) and job.owner == sender:
            job.owner = ""

    def on_answer(self, sender: str, id: str, number: int, error: str | None, value: Any) -> None:
        self.silent.pop(sender, None)
        if (job := self.jobs.get(id)) and job.owner == sender:
            job.take_answer(number, error, value)
