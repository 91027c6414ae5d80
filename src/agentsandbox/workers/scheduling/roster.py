"""Who is there, from what workers and other schedulers announce."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentsandbox.errors import did_you_mean
from agentsandbox.modules.registry import highest_version, without_version
from agentsandbox.workers.protocol import PATIENCE, Offer, WorkerInfo


@dataclass(slots=True)
class Member:
    info: WorkerInfo
    offers: dict[str, Offer]
    patience: float
    """In our own beats, which may be shorter than its."""
    heard: int


class Roster:
    def __init__(self, beat: float) -> None:
        self._beat = beat
        self.members: dict[str, Member] = {}
        self.settled = asyncio.Event()
        """Set once those who were there before us have had time to answer."""
        self.changed = asyncio.Event()
        self._offers: dict[str, Offer] = {}
        self._others: dict[str, tuple[int, Mapping[str, int]]] = {}

    def enter(self, id: str, now: int, about: list[Any], beat: float, offers: list[Any]) -> None:
        host, pid, *load = about
        known = {offer.name: offer for offer in map(Offer._make, offers)}
        before, info = self.members.get(id), WorkerInfo(id, host, pid, tuple(known), *load)
        self.members[id] = Member(info, known, PATIENCE * max(beat / self._beat, 1), now)
        if not before or (before.offers, before.info.draining) != (known, info.draining):
            self.review()

    def leave(self, id: str) -> None:
        if self.members.pop(id, None):
            self.review()

    def note_waiting(self, scheduler: str, now: int, counts: Mapping[str, int]) -> None:
        self._others[scheduler] = now, counts

    def forget_silent(self, now: int) -> None:
        for id in [id for id, it in self.members.items() if now - it.heard > it.patience]:
            self.leave(id)
        self._others = {id: it for id, it in self._others.items() if now - it[0] <= PATIENCE}

    def review(self) -> None:
        taking = (member for member in self.members.values() if not member.info.draining)
        self._offers = {name: it for member in taking for name, it in member.offers.items()}
        self.changed.set()
        self.changed = asyncio.Event()

    def offer(self, wanted: str) -> Offer | None:
        """Of that very name, else of its highest version."""
        if wanted in self._offers or not self.settled.is_set():
            return self._offers.get(wanted)
        return self._offers.get(highest_version(wanted, self._offers) or "")

    def why_none(self, wanted: str) -> str:
        if not self._offers:
            return "no worker is running."
        bare = without_version(wanted)
        if others := sorted(name for name in self._offers if without_version(name) == bare):
            return f'no worker has "{wanted}", only {", ".join(others)}.'
        advice = did_you_mean(wanted, self._offers, f"They have {', '.join(sorted(self._offers))}.")
        return f'no worker has "{wanted}". {advice}'

    def workers(self) -> list[WorkerInfo]:
        return [self.members[id].info for id in sorted(self.members)]

    def queues(self, own: Mapping[str, int]) -> dict[str, int]:
        total = Counter(dict.fromkeys(self._offers, 0))
        for counts in (own, *(counts for _, counts in self._others.values())):
            total.update(counts)
        return dict(sorted(total.items()))
