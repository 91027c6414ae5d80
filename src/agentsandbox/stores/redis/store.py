"""The store's methods, on Redis."""

import json
from collections.abc import Collection, Iterable, Sequence

from agentsandbox.stores import owners
from agentsandbox.stores.base import FINISHED, Commit, Lease, Letter
from agentsandbox.stores.leasing import Holder, advance
from agentsandbox.stores.redis import scripts
from agentsandbox.stores.redis.driver import send
from agentsandbox.stores.redis.reading import PAGE, RedisReader
from agentsandbox.stores.remote import RECEIPT_SECONDS, by_receipt, check_sizes, new_stamp


class RedisStore(RedisReader):
    """Keeps runs in a server that processes on many hosts can share."""

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        if not commits:
            return []
        check_sizes([sum(map(len, commit.records)) for commit in commits])
        blobs: list[bytes] = []
        for commit in commits:
            blobs.append(_frame(commit.records))
            blobs += [data for _, data in commit.asked]
        changes = [_change(commit) for commit in commits]
        request = owners.this_process(), self.lease_seconds, str(new_stamp()), changes
        return advance(commits, json.loads(await self._run(scripts.COMMIT, request, *blobs)))

    async def _take(self, run_id: str, dead_owner: str) -> Lease | Holder | None:
        request = run_id, dead_owner, owners.this_process(), self.lease_seconds, str(new_stamp())
        match await self._run(scripts.TAKE, request):
            case [epoch, size, key]:
                return Lease(run_id, epoch, size, key)
            case [owner, seconds_left]:
                return Holder(owner.decode(), float(seconds_left))
        return None

    async def renew(self, leases: Collection[Lease]) -> list[Lease]:
        if not (held := [lease for lease in leases if lease.epoch]):
            return []
        fences = [(lease.run_id, lease.key, lease.epoch) for lease in held]
        return [held[n] for n in await self._run(scripts.RENEW, (self.lease_seconds, fences))]

    async def delete(self, run_ids: Collection[str]) -> list[str]:
        ids, deleted = list(run_ids), []
        for start in range(0, len(ids), PAGE):
            request = ids[start : start + PAGE], dict.fromkeys(FINISHED, True)
            deleted += [run_id.decode() for run_id in await self._run(scripts.DELETE, request)]
        return deleted

    async def post(self, letters: Sequence[Letter]) -> list[bool]:
        request = str(new_stamp()), [(letter.run_id, letter.id) for letter in letters]
        blobs = [_frame((letter.id.encode(), letter.data)) for letter in letters]
        return [bool(posted) for posted in await self._run(scripts.POST, request, *blobs)]

    async def recall(self, key: str) -> bytes | None:
        name = f"{self._prefix}memo:{key}"
        data: bytes | None = await self._remote.call(lambda link: send(link, "GET", name))
        return data

    async def remember(self, key: str, data: bytes, seconds: float) -> None:
        name, ms = f"{self._prefix}memo:{key}", int(min(seconds, 1e12) * 1000)
        command = ("SET", name, data, "PX", ms) if ms > 0 else ("DEL", name)
        await self._remote.call(lambda link: send(link, *command))

    async def _put(self, key: str, data: bytes | None, version: int) -> bool:
        check_sizes([len(data or b"")])
        request = key, str(version), str(new_stamp()), RECEIPT_SECONDS
        blobs = () if data is None else (data,)
        return await by_receipt(self._run(scripts.PUT, request, *blobs), self.url)


def _change(commit: Commit) -> tuple[object, ...]:
    lease = commit.lease
    return (
        lease.run_id,
        lease.key or 0,
        lease.epoch,
        lease.size,
        len(commit.records),
        commit.create or False,
        commit.release or False,
        "" if commit.wake_at is None else str(commit.wake_at),
        [question_id for question_id, _ in commit.asked],
        list(commit.closed),
        commit.seen,
    )


def _frame(values: Iterable[bytes]) -> bytes:
    """Each value after its length, so that framed values can be joined end to end."""
    return b"".join([part for value in values for part in (len(value).to_bytes(4), value)])
