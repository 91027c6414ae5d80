"""What every store does alike: deciding who may take a run, and which runs are interrupted."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from agentsandbox.errors import RunBusy
from agentsandbox.stores import owners
from agentsandbox.stores.base import LEASE_SECONDS, Commit, Lease, RunInfo, Status
from agentsandbox.stores.entries import EntryTable, is_storable

Row = tuple[int, str, str, str, Status, float, float, float | None, str | None]
"""A run's key, the fields of `RunInfo` as stored, and its owner unless the lease has expired."""

Tally = tuple[str, Status, str | None, int]
"""A name, a status and an owner as in a `Row`, and how many runs have them."""


class Holder(NamedTuple):
    """Who stands in the way of a claim."""

    owner: str
    seconds_left: float


@dataclass(frozen=True, slots=True)
class Filter:
    """The filters of `Store.runs`, with statuses as they are stored."""

    run_id: str | None
    name: str | None
    fingerprint: str | None
    statuses: frozenset[Status]
    updated_before: float | None
    search: str
    """In the lower case that `fold` gives."""

    def matches(self, row: Row) -> bool:
        _, run_id, name, fingerprint, status, _, updated_at, _, _ = row
        return (
            self.run_id in (None, run_id)
            and self.name in (None, name)
            and self.fingerprint in (None, fingerprint)
            and (not self.statuses or status in self.statuses)
            and (self.updated_before is None or updated_at < self.updated_before)
            and (not self.search or self.search in fold(run_id) or self.search in fold(name))
        )


def fold(text: str) -> str:
    """Only A to Z, since that is all that every store can do."""
    return text.lower() if text.isascii() else text.encode().lower().decode()


class LeasingStore(EntryTable):
    """Gives a store `claim`, `runs`, `due` and `counts`. Keys rise, and are never used again."""

    url: str
    durable = True
    appends_now = False
    lease_seconds = LEASE_SECONDS

    @abstractmethod
    async def _take(self, run_id: str, dead_owner: str) -> Lease | Holder | None:
        """Atomically takes a run whose lease is released, has expired or is `dead_owner`'s."""

    @abstractmethod
    async def _list(self, wanted: Filter, before: int | None, count: int | None) -> Sequence[Row]:
        """The `count` matching runs with the highest keys below `before`, highest first."""

    @abstractmethod
    async def _due(self, count: int | None) -> Sequence[Row]:
        """The running runs that this process does not hold, and the waiting ones that are due.

        It may stop at `count` for each reason to be due, and may give a run twice.
        """

    @abstractmethod
    async def _tally(self, since: float | None) -> Sequence[Tally]:
        """Of the runs that `counts` covers."""

    def append_now(self, lease: Lease, record: bytes) -> bool:
        return False

    async def claim(self, run_id: str) -> Lease | None:
        taken = await self._take(run_id, "")
        while isinstance(taken, Holder):
            if not owners.has_died(taken.owner):
                raise RunBusy(
                    f'Run "{run_id}" is being executed by {owners.describe(taken.owner)}. '
                    "Wait for it to end, or cancel it. If that process is gone, try again in "
                    f"{int(taken.seconds_left) + 1} s, when its lease has expired."
                )
            taken = await self._take(run_id, taken.owner)
        return taken

    async def runs(
        self,
        *,
        run_id: str | None = None,
        name: str | None = None,
        fingerprint: str | None = None,
        statuses: Collection[Status] = (),
        updated_before: float | None = None,
        search: str = "",
        before: int | None = None,
        limit: int | None = None,
    ) -> list[RunInfo]:
        stored = frozenset(statuses)
        if "interrupted" in stored:
            stored |= {"running"}
        if not is_storable(search):
            return []
        wanted = Filter(run_id, name, fingerprint, stored, updated_before, fold(search))
        has_died = cache(owners.has_died)
        found: list[RunInfo] = []
        count, before = limit, None if before is None else max(0, min(before, 2**62))
        # Only this process can tell who has died, so a page may hold runs that do not match.
        while limit is None or len(found) < limit:
            rows = await self._list(wanted, before, count)
            infos = [_info(row, has_died) for row in rows]
            found += [info for info in infos if not statuses or info.status in statuses]
            if count is None or len(rows) < count:
                break
            before, count = rows[-1][0], count * 4
        return found[:limit]

    async def due(self, limit: int | None = None) -> list[RunInfo]:
        has_died = cache(owners.has_died)
        rows = {row[0]: row for row in await self._due(limit)}
        idle = sorted(key for key, row in rows.items() if not row[-1] or has_died(row[-1]))
        return [_info(rows[key], has_died) for key in idle[:limit]]

    async def counts(self, since: float | None = None) -> dict[tuple[str, Status], int]:
        has_died = cache(owners.has_died)
        counts: Counter[tuple[str, Status]] = Counter()
        for name, status, owner, count in await self._tally(since):
            counts[name, _shown(status, owner, has_died)] += count
        return dict(counts)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"


def _shown(status: Status, owner: str | None, has_died: Callable[[str], bool]) -> Status:
    return "interrupted" if status == "running" and (not owner or has_died(owner)) else status


def _info(row: Row, has_died: Callable[[str], bool]) -> RunInfo:
    key, run_id, name, fingerprint, status, created_at, updated_at, wake_at, owner = row
    shown = _shown(status, owner, has_died)
    times = created_at, updated_at, wake_at
    return RunInfo(run_id, name, fingerprint, shown, *times, key, abandoned=shown != status)


def only_appends(commit: Commit) -> bool:
    """Whether it is the commonest kind of commit, for which a store may have a shorter way."""
    more = commit.create or commit.release or commit.asked or commit.closed
    return not more and len(commit.records) > 0


def advance(commits: Sequence[Commit], keys: Sequence[Any]) -> list[bool]:
    """Brings leases up to date once commits are durable. A refused commit has no key."""
    for commit, key in zip(commits, keys, strict=True):
        if key:
            lease = commit.lease
            if commit.create:
                lease.key, lease.epoch, lease.size = key, 1, 0
            lease.size += len(commit.records)
    return list(map(bool, keys))
