"""A shared `concurrency`: a line in the store, of which the first few have the places.

A desk stands in the line once for each place that it holds or wants. It wants no more than the
limit at a time, so the line stays short and processes take turns. This is a stored format.
"""

import asyncio
import json
import os
import random
from dataclasses import dataclass
from itertools import count

from agentsandbox.runtime import clock
from agentsandbox.runtime.sharing.desks import Applicant, Desk
from agentsandbox.runtime.writer import RENEW_SECONDS
from agentsandbox.stores import LEASE_SECONDS, Entry, Store, owners

_SHORTEST_POLL, _LONGEST_POLL = 0.01, 1.0

Spot = tuple[str, int]
"""A desk's name, and a number of its own."""


@dataclass(slots=True)
class _Line:
    spots: list[Spot]
    desks: dict[str, tuple[str, float]]
    """Each one's process, and when it is taken for dead."""

    @classmethod
    def of_the_living(cls, entry: Entry | None, now: float) -> "_Line":
        stored = json.loads(entry.data) if entry else {"spots": [], "desks": {}}
        desks = {
            name: (owner, expires)
            for name, (owner, expires) in stored["desks"].items()
            if expires > now and not owners.has_died(owner)
        }
        return cls([(name, number) for name, number in stored["spots"] if name in desks], desks)

    def packed(self) -> bytes | None:
        if not self.spots:
            return None
        desks = {name: self.desks[name] for name, _ in self.spots}
        expires = max(expires for _, expires in desks.values())
        return json.dumps({"expires": expires, "spots": self.spots, "desks": desks}).encode()


class PlaceDesk(Desk):
    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._name, self._numbers = os.urandom(6).hex(), count()
        self._held: dict[Applicant, Spot] = {}
        self._wanted: list[Spot] = []
        self._last_seen: list[Spot] = []
        self._moved_at = 0.0

    def leave(self, applicant: Applicant) -> None:
        self._held.pop(applicant, None)
        super().leave(applicant)

    def has_holders(self) -> bool:
        return bool(self._held)

    async def visit(self) -> float | None:
        while True:
            entry, now = await self.store.entry(self.key), clock.now()
            line = self._with_own_spots(_Line.of_the_living(entry, now), now)
            data, old = line.packed(), entry.data if entry else None
            if data == old or await self.store.put(self.key, data, entry.version if entry else 0):
                break
            await asyncio.sleep(random.uniform(0, _SHORTEST_POLL))
        # A process that has been asleep since it read the line may have lost its spots in it.
        if clock.now() > now + LEASE_SECONDS / 2:
            return 0
        for place, spot in enumerate(line.spots):
            if spot in self._wanted[:1] and (first := self.first()) and place < first.amount:
                del self.waiting[first]
                self._held[first] = self._wanted.pop(0)
                first.admit()
        return self._pause(line)

    def _with_own_spots(self, line: _Line, now: float) -> _Line:
        name, first = self._name, self.first()
        wanted = min(len(self.waiting), int(first.amount)) if first else 0
        del self._wanted[wanted:]
        self._wanted += [(name, next(self._numbers)) for _ in range(wanted - len(self._wanted))]
        own, listed = {*self._held.values(), *self._wanted}, set(line.spots)
        line.spots = [
            # If it was taken for dead, what it has running counts all the same.
            *(spot for spot in self._held.values() if spot not in listed),
            *(spot for spot in line.spots if spot[0] != name or spot in own),
            *(spot for spot in self._wanted if spot not in listed),
        ]
        if name not in line.desks or line.desks[name][1] <= now + LEASE_SECONDS - RENEW_SECONDS:
            line.desks[name] = owners.this_process(), now + LEASE_SECONDS
        return line

    def _pause(self, line: _Line) -> float | None:
        """The longer the line has stood still, the less often it is looked at."""
        now, first = self.loop.time(), self.first()
        if line.spots != self._last_seen:
            self._last_seen, self._moved_at = line.spots, now
        if not first:
            return RENEW_SECONDS if self._held else None
        if not self._wanted:
            return 0
        if len(self._held) >= first.amount:
            return RENEW_SECONDS
        return min(max((now - self._moved_at) / 4, _SHORTEST_POLL), _LONGEST_POLL)
