"""Gives attempts to the workers that claim them, and keeps track of both."""

import asyncio
import logging
from collections import Counter
from itertools import count
from typing import Any

from agentsandbox.observe import load
from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import PATIENCE, SCHEDULERS, WORKERS, Offer
from agentsandbox.workers.scheduling.backlog import Backlog
from agentsandbox.workers.scheduling.calls import Call
from agentsandbox.workers.scheduling.jobs import Jobs
from agentsandbox.workers.scheduling.orders import LargeValues, order_for
from agentsandbox.workers.scheduling.roster import Roster
from agentsandbox.workers.transports import Transport

_SETTLE_SECONDS = 0.3
_REMIND_BEATS = 300
_logger = logging.getLogger("agentsandbox.run")


class Dispatcher(Jobs):
    topic = SCHEDULERS

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.roster, self.backlog, self.large = Roster(self.beat), Backlog(self.id), LargeValues()
        self._offers: dict[str, Offer] = {}
        self._unoffered: set[Call] = set()
        self._unable: dict[str, int] = {}
        """Since which beat no worker has had each type that is wanted."""
        self._numbers = count()
        self._was_waiting = False
        self.spawn(self._while_open())

    async def await_change(self, call: Call) -> None:
        """For a call whose type no worker has."""
        self._unoffered.add(call)
        try:
            await self.roster.changed.wait()
        finally:
            self._unoffered.discard(call)

    def queue(self, call: Call, offer: Offer) -> None:
        self._offers[offer.name] = offer
        self.backlog.add(call)

    def requeue(self, call: Call) -> None:
        self.backlog.add(call)

    def release(self, call: Call, detach: bool) -> None:
        if not call.job:
            self.backlog.remove(call)
        super().release(call, detach)

    def patience_with(self, worker: str) -> float:
        return member.patience if (member := self.roster.members.get(worker)) else PATIENCE

    def waiting(self) -> dict[str, int]:
        """Any thread may call it."""
        counts = Counter(call.type for call in list(self._unoffered))
        counts.update({type: len(line.calls) for type, line in list(self.backlog.lines.items())})
        return dict(+counts)

    async def while_connected(self, transport: Transport) -> None:
        self.send(WORKERS, "roll_call")
        self.send(SCHEDULERS, "roll_call")
        self.loop.call_later(_SETTLE_SECONDS, self._settle)
        await self.backlog.supply(transport)

    def _settle(self) -> None:
        self.roster.settled.set()
        self.roster.review()

    async def _while_open(self) -> None:
        load.fleets[self] = self._load
        try:
            while True:
                await asyncio.sleep(self.beat / 4)
                self.acknowledge()
        finally:
            del load.fleets[self]

    def _load(self) -> load.FleetLoad:
        workers = [member.info for member in list(self.roster.members.values())]
        busy, slots = sum(it.busy for it in workers), sum(it.slots for it in workers)
        return load.FleetLoad(sum(self.waiting().values()), busy, slots)

    def each_beat(self) -> None:
        super().each_beat()
        self.roster.forget_silent(self.beats)
        self.backlog.recount()
        if (waiting := self.waiting()) or self._was_waiting:
            self.send(SCHEDULERS, "waiting", waiting)
            self.send(WORKERS, "waiting", waiting)
        elif not self.jobs:
            self.large.clear()
        self._was_waiting = bool(waiting)
        if self.roster.settled.is_set():
            self._explain(waiting)

    def _explain(self, waiting: dict[str, int]) -> None:
        unable = {call.type for call in self._unoffered}
        unable |= {type for type in waiting if not self.roster.offer(type)}
        self._unable = {type: self._unable.get(type, self.beats) for type in unable}
        for type, since in self._unable.items():
            if (self.beats - since) % _REMIND_BEATS == 2:
                _logger.warning(
                    'Steps of the type "%s" are waiting, as %s\nTo start one: '
                    "agentsandbox worker --broker %s --import FILE --types %s",
                    *(type, self.roster.why_none(type), self.address.shown, type),
                )

    def on_worker(self, sender: str, about: list[Any], beat: float, offers: list[Any]) -> None:
        self.roster.enter(sender, self.beats, about, beat, offers)

    def on_leaving(self, sender: str) -> None:
        self.roster.leave(sender)

    def on_roll_call(self, sender: str) -> None:
        if sender != self.id and (waiting := self.waiting()):
            self.send(sender, "waiting", waiting)

    def on_waiting(self, sender: str, counts: dict[str, int]) -> None:
        if sender != self.id:
            self.roster.note_waiting(sender, self.beats, counts)

    def on_claim(self, worker: str, number: int, type: str, again: bool) -> None:
        if not again:
            self.backlog.ticket_came_back(type)
        offers = member.offers if (member := self.roster.members.get(worker)) else {}
        while call := self.backlog.redeem(type, offers):
            if call.ending.done() or call.attempt.over:
                continue
            offer = offers.get(call.type) or self._offers[call.type]
            try:
                with call.attempt.lock:
                    order = order_for(call, offer)
            except Exception as error:
                call.ending.set_exception(error)
                continue
            self.assign(call, worker, f"{self.id}.{next(self._numbers)}")
            if not offer.is_async:
                # The supervisor then starts no retry while it is `running`.
                call.running, call.attempt.thread = True, call  # type: ignore[assignment]
            more = bool(self.backlog.lines[type].calls)
            return self.send(worker, "job", number, call.job, order, more)
        return self.send(worker, "nothing", number)
