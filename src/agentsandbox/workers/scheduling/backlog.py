"""The calls that wait for a worker, and the tickets that stand for them in the broker."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING

from agentsandbox.workers.protocol import PATIENCE
from agentsandbox.workers.transports import Transport

if TYPE_CHECKING:
    from agentsandbox.workers.scheduling.calls import Call

_MOST_TICKETS = 10_000
_AT_A_TIME = 64


@dataclass(slots=True)
class Line:
    """Of one type."""

    heap: list[tuple[int, int, "Call"]] = field(default_factory=list)
    """It also holds calls that have left, until they come to the top."""
    calls: set["Call"] = field(default_factory=set)
    tickets: int = 0
    """How many we believe to be in the broker."""
    was_short: bool = False
    unserved: int = 0
    """Beats since a ticket last came back."""

    @property
    def wanted(self) -> int:
        return min(len(self.calls), _MOST_TICKETS)

    def first(self) -> "Call | None":
        while self.heap and self.heap[0][2] not in self.calls:
            heappop(self.heap)
        return self.heap[0][2] if self.heap else None


class Backlog:
    def __init__(self, scheduler: str) -> None:
        self._scheduler = scheduler
        self.lines: dict[str, Line] = {}
        self._work = asyncio.Event()
        self._count_due = False
        self._entries = 0

    def add(self, call: "Call") -> None:
        line = self.lines.get(call.type) or self.lines.setdefault(call.type, Line())
        self._entries += 1
        line.calls.add(call)
        heappush(line.heap, (-call.priority, self._entries, call))
        self._work.set()

    def remove(self, call: "Call") -> None:
        if line := self.lines.get(call.type):
            line.calls.discard(call)
            if len(line.heap) > 2 * len(line.calls) + _AT_A_TIME or not line.calls:
                line.heap = [entry for entry in line.heap if entry[2] in line.calls]
                heapify(line.heap)

    def redeem(self, type: str, able: Collection[str]) -> "Call | None":
        """The call for a claim: of another type that the worker has, if that is more urgent."""
        if not (line := self.lines.get(type)):
            return None
        best = line.first()
        for name, other in self.lines.items():
            rival = other.first() if name in able else None
            if best and rival and rival.priority > best.priority:
                best = rival
        if best:
            self.remove(best)
        return best

    def ticket_came_back(self, type: str) -> None:
        if line := self.lines.get(type):
            line.tickets, line.unserved = max(line.tickets - 1, 0), 0
            if line.tickets < line.wanted:
                self._work.set()

    def recount(self) -> None:
        self._count_due = True
        self._work.set()

    async def supply(self, transport: Transport) -> None:
        """Keeps a ticket in the broker for each call."""
        while True:
            self._work.clear()
            count_due, self._count_due = self._count_due, False
            for type, line in list(self.lines.items()):
                if count_due and line.calls:
                    _allow_for_losses(line, await transport.depth(type))
                if (count := min(line.wanted - line.tickets, _AT_A_TIME)) > 0:
                    line.tickets += count
                    await transport.submit(type, self._scheduler, count)
                    self._work.set()
            await self._work.wait()


def _allow_for_losses(line: Line, depth: int) -> None:
    """A worker may die with a ticket in hand, and a broker may restart with none."""
    short = depth < min(line.tickets, line.wanted)
    # Only if it is so twice, since a ticket that is on its way back is not in the queue either.
    if short and line.was_short:
        line.tickets, short = depth, False
    line.was_short, line.unserved = short, line.unserved + 1
    # The tickets of others can hide a loss. Ever more seldom, as a long wait may have good reason.
    rounds, rest = divmod(line.unserved, PATIENCE)
    if not rest and rounds.bit_count() == 1:
        line.tickets = max(min(line.tickets, line.wanted) - 1, 0)
