"""A shared `rate_limit`: the store has the time of the next free start, and desks book it.

A desk has one booking at a time, so processes take turns, and it sleeps until then without polling.
"""

import asyncio
import json
import math
import random

from agentsandbox.runtime import clock
from agentsandbox.runtime.limits import CATCH_UP
from agentsandbox.runtime.sharing.desks import Desk
from agentsandbox.stores import Store

_BOOKING_SECONDS = 0.05
"""At a high rate, one visit to the store books the starts of this long."""


class PaceDesk(Desk):
    def __init__(self, store: Store, key: str) -> None:
        super().__init__(store, key)
        self._booked = 0
        """How many starts are left of its booking."""
        self._next = self._end = self._interval = 0.0
        """The time of its own next start, and that at which its booking ends."""

    async def visit(self) -> float | None:
        while applicant := self.first():
            if not self._booked:
                await self._book(applicant.amount)
            elif (now := clock.now()) < self._next:
                return self._next - now
            else:
                self._booked -= 1
                self._next = max(self._next, now - CATCH_UP) + self._interval
                del self.waiting[applicant]
                applicant.admit()
                # After a delay, the rest of the booking lies in someone else's time.
                if self._next > self._end + _BOOKING_SECONDS:
                    self._booked = 0
        if self._booked:
            await self._give_back()
        return None

    async def _book(self, interval: float) -> None:
        entry = await self.store.entry(self.key)
        start = max(clock.now(), self._next, json.loads(entry.data)["expires"] if entry else 0)
        count = min(len(self.waiting), math.ceil(_BOOKING_SECONDS / interval))
        end = start + count * interval
        if await self.store.put(self.key, _packed(end), entry.version if entry else 0):
            self._booked, self._next, self._end, self._interval = count, start, end, interval
        else:
            await asyncio.sleep(random.uniform(0, _BOOKING_SECONDS / 5))

    async def _give_back(self) -> None:
        """Or a cancelled run would cost the next one a whole interval."""
        self._booked, entry = 0, await self.store.entry(self.key)
        if entry and entry.data == _packed(self._end):
            await self.store.put(self.key, _packed(self._next), entry.version)


def _packed(free_at: float) -> bytes:
    return json.dumps({"expires": free_at}).encode()
