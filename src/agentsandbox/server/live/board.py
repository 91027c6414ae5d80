"""The changes to the statuses of all runs, whoever executes them. Its readers share one poll."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Collection
from itertools import islice
from typing import Any, get_args

from agentsandbox.runtime.inspection.plain import run_as_json
from agentsandbox.server.live.following import Sent, event
from agentsandbox.stores import FINISHED, RunInfo, Status, Store

_POLL_SECONDS = 0.4
_WATCHED = 500
"""The newest runs, and as many of those that are running, and of those that could go on."""
_MOST_LOOKUPS = 100
_KEPT = 5000
_RESTING = set(get_args(Status)) - FINISHED - {"running"}
_GROUPS: list[Collection[Status]] = [(), _RESTING, ["running"]]


class Board:
    def __init__(self, store: Store) -> None:
        self._store, self._era = store, os.urandom(4).hex()
        self._known: dict[str, RunInfo] | None = None
        self._events: deque[dict[str, Any]] = deque(maxlen=_KEPT)
        self._count, self._polled_at = 0, 0.0
        self._polling = asyncio.Lock()

    async def since(self, after: str | None) -> tuple[list[Sent], str]:
        """Also the place to ask from next time. With no place, there is nothing yet."""
        async with self._polling:
            if after is None or time.monotonic() - self._polled_at >= _POLL_SECONDS:
                await self._poll()
        place = f"{self._era}.{self._count}"
        era, _, number = (after or place).partition(".")
        known = era == self._era and number.isdecimal() and len(number) < 16
        if not (known and 0 <= (missed := self._count - int(number)) <= len(self._events)):
            return [Sent(place, event("reset"))], place
        newest = enumerate(islice(reversed(self._events), missed))
        return [Sent(f"{era}.{self._count - back}", it) for back, it in newest][::-1], place

    async def _poll(self) -> None:
        now = {
            info.id: info
            for statuses in _GROUPS
            for info in await self._store.runs(statuses=statuses, limit=_WATCHED)
        }
        if (known := self._known) is not None:
            left = [
                it.id for it in known.values() if it.status not in FINISHED and it.id not in now
            ]
            for run_id in left[:_MOST_LOOKUPS]:
                now |= {info.id: info for info in await self._store.runs(run_id=run_id)}
            newest = max((info.cursor for info in known.values()), default=0)
            begun = sum(info.cursor > newest for info in now.values())
            if begun >= _WATCHED or left[_MOST_LOOKUPS:]:
                self._add(event("reset"))
            for info in sorted(now.values(), key=lambda info: info.updated_at):
                if known.get(info.id) != info:
                    self._add(event("run", run=run_as_json(info)))
        self._known, self._polled_at = now, time.monotonic()

    def _add(self, data: dict[str, Any]) -> None:
        self._events.append(data)
        self._count += 1
