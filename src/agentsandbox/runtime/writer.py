"""Takes runs' journals to the store, in shared commits, and keeps their leases."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from agentsandbox.errors import RunBusy, StoreError
from agentsandbox.stores import CROWD, LEASE_SECONDS, Commit, Store

if TYPE_CHECKING:
    from agentsandbox.runtime.journal import Journal

_POLL_SECONDS = 0.25
_MOST_RUNS_IN_A_COMMIT = 1000
RENEW_SECONDS = LEASE_SECONDS / 6


class Writer:
    """Serves all the journals that one event loop has open in one store, a write at a time."""

    _open: ClassVar[dict[tuple[int, asyncio.AbstractEventLoop], Writer]] = {}

    def __init__(self, store: Store, loop: asyncio.AbstractEventLoop) -> None:
        self.store, self.loop = store, loop
        self.journals: dict[Journal, None] = {}
        self.busy = False
        self.hurried = False
        """Whether the next commit must take all runs, since the loop may end with the first."""
        self._dirty: dict[Journal, None] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._renewed = loop.time()
        self._keep_later()

    @classmethod
    def of(cls, store: Store) -> Writer:
        key = (id(store), asyncio.get_running_loop())
        if key not in cls._open:
            cls._open[key] = cls(store, key[1])
        return cls._open[key]

    def join(self, journal: Journal) -> None:
        self.journals[journal] = None

    def leave(self, journal: Journal) -> None:
        if journal in self.journals:
            del self.journals[journal]
            self._dirty.pop(journal, None)
            if not self.journals:
                del self._open[id(self.store), self.loop]
                self._timer.cancel()
                for task in self._tasks:
                    task.cancel()

    def add(self, journal: Journal) -> None:
        self._dirty[journal] = None
        if not self.busy:
            self._write_next()

    async def write_now(self, journal: Journal) -> None:
        self.busy = True
        try:
            if commit := journal.take():
                await self._write([journal], [commit])
        finally:
            self._write_next()

    def _spawn(self, work: Coroutine[Any, Any, None], then: Callable[[], None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if self.journals:
                then()

        self._tasks.add(task := self.loop.create_task(work))
        # Not a `finally`, which a task that is cancelled before it starts never reaches.
        task.add_done_callback(ended)

    # Writing

    def _write_next(self) -> None:
        self.busy = bool(self._dirty)
        if self.busy:
            self._spawn(self._write_dirty(), then=self._write_next)

    async def _write_dirty(self) -> None:
        # With many runs, one half works while the other's commit is flushed.
        most = min(max(len(self.journals) // 2 + 1, CROWD), _MOST_RUNS_IN_A_COMMIT)
        dirty = list(self._dirty if self.hurried else islice(self._dirty, most))
        self.hurried = False
        for journal in dirty:
            del self._dirty[journal]
        taken = {journal: commit for journal in dirty if (commit := journal.take())}
        if taken:
            await self._write(list(taken), list(taken.values()))
        for journal in taken:
            journal.on_commit()

    async def _write(self, journals: Sequence[Journal], commits: Sequence[Commit]) -> None:
        errors: Iterable[Exception | None]
        try:
            try:
                errors = map(_refusal, commits, await self.store.commit(commits))
            except Exception as error:
                errors = [error] if len(commits) == 1 else await self._one_by_one(commits, error)
        except BaseException:
            for journal in journals:
                journal.end_commit(
                    StoreError("A write to the store was cut short. Resume the run.")
                )
            raise
        for journal, outcome in zip(journals, errors, strict=True):
            journal.end_commit(outcome)

    async def _one_by_one(
        self, commits: Sequence[Commit], shared: Exception
    ) -> list[Exception | None]:
        """Spares the other runs when one is at fault. A commit that did land is refused now."""
        errors: list[Exception | None] = []
        for commit in commits:
            try:
                errors.append(None if all(await self.store.commit([commit])) else shared)
            except Exception as error:
                errors.append(error)
        return errors

    # Leases and mail

    def _keep_later(self) -> None:
        self._timer = self.loop.call_later(
            _POLL_SECONDS, lambda: self._spawn(self._keep(), then=self._keep_later)
        )

    def _owned(self) -> dict[str, Journal]:
        """Ask again after a wait, since `renew` also reports a lease that was just released."""
        held = (journal for journal in self.journals if journal.lease.epoch)
        return {each.lease.run_id: each for each in held if not (each.releasing or each.error)}

    async def _keep(self) -> None:
        try:
            if self.loop.time() > self._renewed + RENEW_SECONDS:
                self._renewed = self.loop.time()
                await self._renew()
            await self.collect_mail(self._owned())
        except Exception as error:
            for journal in self._owned().values():
                journal.break_with(error)

    async def collect_mail(self, journals: dict[str, Journal]) -> None:
        """Two calls may overlap, so each letter is known by its position."""
        seen = {run_id: journal.letters_seen for run_id, journal in journals.items()}
        for letter in await self.store.mail(dict(seen)):
            journal = journals[letter.run_id]
            seen[letter.run_id] += 1
            if seen[letter.run_id] == journal.letters_seen + 1 and journal.on_letter(letter):
                journal.letters_seen += 1

    async def _renew(self) -> None:
        lost = await self.store.renew([journal.lease for journal in self._owned().values()])
        for journal in self._owned().values():
            if journal.lease in lost:
                journal.break_with(_taken_over(journal.lease.run_id))


def _refusal(commit: Commit, landed: bool) -> RunBusy | None:
    return None if landed else _taken_over(commit.lease.run_id)


def _taken_over(run_id: str) -> RunBusy:
    return RunBusy(
        f'Another process has run "{run_id}" now, so this one has stopped. '
        "Let that one finish, then resume the run to see its result."
    )
