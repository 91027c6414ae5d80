"""A store that lasts as long as the object does."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count as counter
from itertools import islice, takewhile

from agentsandbox.stores import owners
from agentsandbox.stores.base import FINISHED, Commit, Lease, Letter, Status
from agentsandbox.stores.entries import MemoryEntries
from agentsandbox.stores.leasing import Filter, Holder, LeasingStore, Row, Tally


@dataclass(slots=True)
class _Run:
    key: int
    id: str
    name: str
    fingerprint: str
    created_at: float
    updated_at: float
    expires_at: float
    owner: str | None
    status: Status = "running"
    wake_at: float | None = None
    epoch: int = 1
    seen: int = 0
    records: list[bytes] = field(default_factory=list)
    letters: dict[str, Letter] = field(default_factory=dict)
    asked: dict[str, None] = field(default_factory=dict)

    def row(self, now: float) -> Row:
        times = self.created_at, self.updated_at, self.wake_at
        owner = self.owner if self.expires_at > now else None
        return self.key, self.id, self.name, self.fingerprint, self.status, *times, owner

    def may_be_due(self, now: float) -> bool:
        if self.status != "waiting":
            return self.status == "running"
        return len(self.letters) > self.seen or (self.wake_at is not None and self.wake_at <= now)


class MemoryStore(MemoryEntries, LeasingStore):
    """Keeps runs in this process only, with the behaviour of the durable stores."""

    url = "memory://"
    durable = False

    def __init__(self) -> None:
        super().__init__()
        self._keys = counter(1)
        self._runs: dict[str, _Run] = {}
        self._unfinished: dict[str, _Run] = {}
        self._by_fingerprint: dict[str, dict[str, _Run]] = {}
        self._questions: dict[str, Letter] = {}
        self._memos: dict[str, tuple[bytes, float]] = {}
        self._sweep_at = 0

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        with self._lock:
            return [self._apply(commit) for commit in commits]

    def _apply(self, commit: Commit) -> bool:
        lease = commit.lease
        run = self._runs.get(lease.run_id)
        if commit.create:
            if run:
                return False
            run = self._create(lease.run_id, *commit.create)
            lease.key, lease.epoch = run.key, run.epoch
        elif not (run and run.owner and _is_current(lease, run) and lease.size == len(run.records)):
            return False
        run.records += commit.records
        lease.size = len(run.records)
        for question_id, data in commit.asked:
            if (old := self._questions.get(question_id)) and old.run_id != run.id:
                del self._runs[old.run_id].asked[question_id]
            cursor = old.cursor if old else next(self._keys)
            self._questions[question_id] = Letter(run.id, question_id, data, cursor)
            run.asked[question_id] = None
        for question_id in commit.closed:
            if question_id in run.asked:
                del run.asked[question_id], self._questions[question_id]
        if commit.release:
            run.status, run.wake_at = commit.release, commit.wake_at
            run.owner, run.updated_at = None, time.time()
            run.seen = max(run.seen, commit.seen)
            if run.status in FINISHED:
                del self._unfinished[run.id]
        return True

    def _create(self, run_id: str, name: str, fingerprint: str) -> _Run:
        now = time.time()
        lease = now + self.lease_seconds, owners.this_process()
        run = _Run(next(self._keys), run_id, name, fingerprint, now, now, *lease)
        self._runs[run_id] = self._by_fingerprint.setdefault(fingerprint, {})[run_id] = run
        self._unfinished[run_id] = run
        return run

    async def _take(self, run_id: str, dead_owner: str) -> Lease | Holder | None:
        with self._lock:
            run, now = self._runs.get(run_id), time.time()
            if run is None:
                return None
            if run.owner and run.owner != dead_owner and run.expires_at > now:
                return Holder(run.owner, run.expires_at - now)
            run.owner, run.expires_at = owners.this_process(), now + self.lease_seconds
            run.status, run.wake_at, run.updated_at = "running", None, now
            run.epoch += 1
            self._unfinished[run_id] = run
            return Lease(run_id, run.epoch, len(run.records), run.key)

    async def renew(self, leases: Collection[Lease]) -> list[Lease]:
        lost = []
        with self._lock:
            for lease in leases:
                if (run := self._runs.get(lease.run_id)) and _is_current(lease, run):
                    run.expires_at = time.time() + self.lease_seconds
                elif lease.epoch:
                    lost.append(lease)
        return lost

    async def read(self, run_id: str, start: int = 0) -> list[bytes]:
        with self._lock:
            return run.records[start:] if (run := self._runs.get(run_id)) else []

    async def _list(self, wanted: Filter, before: int | None, count: int | None) -> list[Row]:
        with self._lock:
            runs = self._runs
            if wanted.run_id is not None:
                runs = {wanted.run_id: runs[wanted.run_id]} if wanted.run_id in runs else {}
            elif wanted.fingerprint is not None:
                runs = self._by_fingerprint.get(wanted.fingerprint, {})
            now = time.time()
            older = (run for run in reversed(runs.values()) if before is None or run.key < before)
            return list(islice(filter(wanted.matches, (run.row(now) for run in older)), count))

    async def _due(self, count: int | None) -> list[Row]:
        with self._lock:
            now = time.time()
            return [run.row(now) for run in self._unfinished.values() if run.may_be_due(now)]

    async def _tally(self, since: float | None) -> list[Tally]:
        with self._lock:
            now, runs = time.time(), list(self._unfinished.values())
            if since is not None:
                recent = takewhile(
                    lambda run: run.created_at >= since, reversed(self._runs.values())
                )
                runs += [run for run in recent if run.status in FINISHED]
            kinds = Counter((run.name, run.status, run.row(now)[-1]) for run in runs)
            return [(*kind, count) for kind, count in kinds.items()]

    async def delete(self, run_ids: Collection[str]) -> list[str]:
        deleted = []
        with self._lock:
            for run_id in run_ids:
                if (run := self._runs.get(run_id)) and run.status in FINISHED:
                    alike = self._by_fingerprint[run.fingerprint]
                    del self._runs[run_id], alike[run_id]
                    if not alike:
                        del self._by_fingerprint[run.fingerprint]
                    for question_id in run.asked:
                        del self._questions[question_id]
                    deleted.append(run_id)
        return deleted

    async def post(self, letters: Sequence[Letter]) -> list[bool]:
        with self._lock:
            return [self._deliver(letter) for letter in letters]

    def _deliver(self, letter: Letter) -> bool:
        run = self._runs.get(letter.run_id)
        if run is None or letter.id in run.letters:
            return False
        run.letters[letter.id] = letter
        return True

    async def mail(self, seen: dict[str, int]) -> list[Letter]:
        with self._lock:
            return [
                letter
                for run_id, number in seen.items()
                if (run := self._runs.get(run_id)) and len(run.letters) > number
                for letter in islice(run.letters.values(), number, None)
            ]

    async def questions(
        self,
        *,
        run_id: str | None = None,
        question_id: str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Letter]:
        with self._lock:
            ids: Iterable[str] = self._questions
            if question_id is not None:
                ids = [question_id] if question_id in self._questions else []
            elif run_id is not None:
                asked = self._runs[run_id].asked if run_id in self._runs else {}
                ids = sorted(asked, key=lambda id_: self._questions[id_].cursor)
            found = (
                question
                for question in map(self._questions.__getitem__, ids)
                if question.cursor > after
                and run_id in (None, question.run_id)
                and question.id not in self._runs[question.run_id].letters
            )
            return list(islice(found, limit))

    async def count_questions(self) -> int:
        return len(await self.questions())

    async def recall(self, key: str) -> bytes | None:
        data, expires_at = self._memos.get(key, (None, 0))
        return data if expires_at > time.time() else None

    async def remember(self, key: str, data: bytes, seconds: float) -> None:
        with self._lock:
            now = time.time()
            # Sweeping each time the table has doubled costs a constant amount per call.
            if len(self._memos) >= self._sweep_at:
                self._memos = {name: memo for name, memo in self._memos.items() if memo[1] > now}
                self._sweep_at = 2 * len(self._memos)
            self._memos[key] = data, now + seconds

    async def close(self) -> None:
        pass


def _is_current(lease: Lease, run: _Run) -> bool:
    return lease.epoch == run.epoch and lease.key == run.key
