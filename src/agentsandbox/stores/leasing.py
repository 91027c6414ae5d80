"""What every store does alike: deciding who may take a run, and which runs are interrupted."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from agentsandbox.errors import RunBusy
from agentsandbox.stores import owners
from agentsandbox.stores.base import LEASE_SECONDS, Commit, Lease, RunInfo, Status
from agentsandbox.stores.entries import EntryTable

Row = tuple[int, str, str, str, Status, float, float, float | None, str | None]
"""A run's key, the fields of `RunInfo` as stored, and its owner unless the lease has expired."""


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

    def matches(self, row: Row) -> bool:
        _, run_id, name, fingerprint, status, _, updated_at, _, _ = row
        return (
            self.run_id in (None, run_id)
            and self.name in (None, name)
            and self.fingerprint in (None, fingerprint)
            and (not self.statuses or status in self.statuses)
            and (self.updated_before is None or updated_at < self.updated_before)
        )


class LeasingStore(EntryTable):
    """Gives a store `claim` and `runs`. Keys rise with each new run, and are never used again."""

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
        limit: int | None = None,
    ) -> list[RunInfo]:
        stored = frozenset(statuses)
        if "interrupted" in stored:
            stored |= {"running"}
        wanted = Filter(run_id, name, fingerprint, stored, updated_before)
        has_died = cache(owners.has_died)
        found: list[RunInfo] = []
        before, count = None, limit
        # Only this process can tell who has died, so a page may hold runs that do not match.
        while limit is None or len(found) < limit:
            rows = await self._list(wanted, before, count)
            for _, id_, name_, print_, status, created, updated, wake_at, owner in rows:
                if status == "running" and (not owner or has_died(owner)):
                    status = "interrupted"
                if not statuses or status in statuses:
                    found.append(RunInfo(id_, name_, print_, status, created, updated, wake_at))
            if count is None or len(rows) < count:
                break
            before, count = rows[-1][0], count * 4
        return found[:limit]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"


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
