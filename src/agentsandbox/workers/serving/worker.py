"""A worker: it announces itself, turns tickets into jobs as it has room, and drains."""

import asyncio
import logging
import os
import re
import socket
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from agentsandbox.modules.signatures import Signature
from agentsandbox.observe import load
from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import PATIENCE, SCHEDULERS, WORKERS, Order
from agentsandbox.workers.serving.holder import PARK_AFTER, Holder
from agentsandbox.workers.serving.job import Job
from agentsandbox.workers.serving.offers import offer_of
from agentsandbox.workers.serving.values import Blobs
from agentsandbox.workers.transports import Ticket, Transport

_CLAIM_BEATS = 2
# A ticket costs more than all the rest of a short job. These bound what others lose by its reuse.
_JOBS_PER_TICKET, _TICKET_SECONDS = 8, 0.5
_LINK_ID = re.compile("[0-9a-f]{16}")
_logger = logging.getLogger("agentsandbox.worker")


@dataclass(slots=True)
class _Turn:
    """The use of one slot for one ticket."""

    ticket: Ticket
    ends: float
    jobs: int = 0


class Worker(Holder):
    topic = WORKERS

    def __init__(self, address: Address, modules: Mapping[str, Signature], slots: int) -> None:
        super().__init__(address, Path.cwd())
        self.slots, self.draining = slots, False
        self._tickets = deque[Ticket]()
        self._claims: dict[int, tuple[_Turn, int]] = {}
        self._numbers, self._changed = count(), asyncio.Event()
        self.modules: Mapping[str, Signature] = {}
        self.offer(modules)
        load.pools["worker"] = lambda: load.PoolLoad(len(self.running), slots)

    def offer(self, modules: Mapping[str, Signature]) -> None:
        """Takes these from now on. Jobs that have begun keep their code."""
        if modules.keys() != self.modules.keys():
            self._changed.set()
        self.modules, self._offers = modules, [list(offer_of(it)) for it in modules.values()]
        # They may be instances of classes that have been replaced.
        self.steps.blobs = Blobs()
        self._announce(SCHEDULERS)

    def take(self, ticket: Ticket) -> None:
        match ticket:
            case (str(), str(scheduler), _) if _LINK_ID.fullmatch(scheduler):
                self._tickets.append(ticket)
                self._claim()
            case _:
                _logger.warning("Dropped a ticket that no scheduler has sent: %.200r", ticket[:2])
                ticket.done()

    def take_no_more(self) -> None:
        self.draining = True
        self._changed.set()
        self._announce(SCHEDULERS)
        self._claim()

    async def drain(self, grace: float) -> int:
        """Lets jobs finish, hands in their results, and closes. Gives how many were cut off."""
        self.take_no_more()
        await self._until(lambda: not (self._claims or self._unfinished()), grace)
        for job in (cut_off := self._unfinished()):
            self.abandon(job)
        await self._until(lambda: not self.jobs, PARK_AFTER * self.beat)
        if parking := [self.park(job) for job in self.jobs.values() if job.result]:
            await asyncio.wait(parking, timeout=3 * PATIENCE * self.beat)
        await self.close()
        return len(cut_off)

    async def close(self) -> None:
        await super().close()
        await asyncio.to_thread(self.steps.close)
        load.pools.pop("worker", None)

    def _unfinished(self) -> list[Job]:
        return [job for job in self.running if not job.over]

    async def _until(self, holds: Callable[[], bool], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not holds():
                    await asyncio.sleep(0.02)

    async def while_connected(self, transport: Transport) -> None:
        self._announce(SCHEDULERS)
        while not self.draining:
            self._changed.clear()
            consuming = transport.consume(list(self.modules), self.slots, self.take)
            both = [asyncio.create_task(consuming), asyncio.create_task(self._changed.wait())]
            try:
                ended, _ = await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in both:
                    task.cancel()
                await asyncio.gather(*both, return_exceptions=True)
            ended.pop().result()
        await asyncio.Future()

    def last_words(self) -> None:
        self.send(SCHEDULERS, "leaving")

    def each_beat(self) -> None:
        super().each_beat()
        self._announce(SCHEDULERS)
        for id in [id for id, since in list(self.silent.items()) if self.beats - since > PATIENCE]:
            self.silent.pop(id, None)
        for number, (turn, since) in list(self._claims.items()):
            if self.beats - since >= _CLAIM_BEATS:
                # Or each ticket that a dead scheduler has left would hold a slot for as long.
                self.silent[turn.ticket.scheduler] = self.beats
                self._claims.pop(number)[0].ticket.done()
        self._claim()

    def _announce(self, to: str) -> None:
        about = [socket.gethostname(), os.getpid(), self.slots, len(self.running), self.draining]
        self.send(to, "worker", about, self.beat, self._offers)

    def _claim(self) -> None:
        while self._tickets and (
            self.draining or len(self.running) + len(self._claims) < self.slots
        ):
            ticket = self._tickets.popleft()
            if self.draining or ticket.scheduler in self.silent or ticket.type not in self.modules:
                ticket.done()
            else:
                self._ask_for_job(_Turn(ticket, self.loop.time() + _TICKET_SECONDS))

    def _ask_for_job(self, turn: _Turn) -> None:
        self._claims[number := next(self._numbers)] = turn, self.beats
        self.send(turn.ticket.scheduler, "claim", number, turn.ticket.type, turn.jobs > 0)

    def _free(self, turn: _Turn) -> None:
        turn.ticket.done()
        self._claim()

    def _after_job(self, turn: _Turn, more: bool) -> None:
        turn.jobs += 1
        lasts = turn.jobs < _JOBS_PER_TICKET and self.loop.time() < turn.ends
        if more and lasts and not self.draining:
            self._ask_for_job(turn)
        else:
            self._free(turn)

    def on_roll_call(self, sender: str) -> None:
        self._announce(sender)

    def on_waiting(self, sender: str, counts: dict[str, int]) -> None:
        self.silent.pop(sender, None)

    def on_nothing(self, sender: str, number: int) -> None:
        if claim := self._claims.pop(number, None):
            self._free(claim[0])

    def on_job(self, sender: str, number: int, id: str, fields: list[Any], more: bool) -> None:
        order, claim = Order(*fields), self._claims.pop(number, None)
        if claim and (signature := self.modules.get(order.type)):
            job = Job(self, id, sender, order, signature)
            self.begin(job, lambda: self._after_job(claim[0], more))
            return
        self.send(sender, "refused", id)
        if claim:
            self._free(claim[0])
