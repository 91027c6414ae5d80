"""The end of one run's journal: the events on their way to the store."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from agentsandbox.engine.events import Event
from agentsandbox.errors import StoreError
from agentsandbox.observe import redaction
from agentsandbox.runtime.encryption import Encryption
from agentsandbox.runtime.keys import Key
from agentsandbox.runtime.records import pack_events
from agentsandbox.runtime.writer import Writer
from agentsandbox.stores import Commit, Lease, Letter, Status, Store


class Journal:
    """Its owner sets the callbacks, and calls `leave` at the end, whatever happens."""

    hands_over = False
    """Whether a run whose last write fails is left for a server to take up."""

    def __init__(self, store: Store, lease: Lease, key: Key | None = None) -> None:
        self.store, self.lease, self.encryption = store, lease, Encryption(store, key)
        self.next = Commit(lease, [])
        """What goes with the pending events."""
        self.pending: list[Event] = []
        self.taken = self.durable = 0
        """How many events have been given to the store, and how many of them it has."""
        self.letters_seen = 0
        self.releasing = False
        self.error: BaseException | None = None
        self.on_commit: Callable[[], object] = _ignore
        self.on_break: Callable[[BaseException], object] = _ignore
        self.on_letter: Callable[[Letter], bool] = _ignore
        """Says whether the letter was taken."""
        self._asked: list[tuple[str, bytes]] = []
        self._closed: list[str] = []
        self._patience: asyncio.TimerHandle | None = None
        self._in_flight = self._given_up = False
        self._landed = self._last = 0
        """How many commits have landed, and the number of the one that releases the lease."""
        self._waiters: list[asyncio.Future[None]] = []
        self._writer = Writer.of(store)
        self._writer.join(self)

    @property
    def alone(self) -> bool:
        """Whether there is nothing to share a commit with."""
        return len(self._writer.journals) == 1 and not self._writer.busy

    def ask(self, question: tuple[str, bytes]) -> None:
        self._asked.append(question)

    def close_question(self, question_id: str) -> None:
        self._closed.append(question_id)

    async def collect_mail(self) -> None:
        """Does not wait for the writer's next look."""
        await self._writer.collect_mail({self.lease.run_id: self})

    def flush_soon(self) -> None:
        if self.pending:
            self._writer.add(self)

    async def flush(self) -> None:
        """Returns when all that was added is durable. Cancelling it does not stop the write."""
        await self._wait_for(self._last if self.releasing else self._ask_for_commit())

    def flush_now(self) -> bool:
        """The quickest `flush`, for a journal that is `alone`. False if nothing was done."""
        encryption, events = self.encryption, self.pending
        more = self.next.records or self._asked or self._closed or self.releasing or self.error
        if more or encryption.key or encryption.since != redaction.moment:
            return False
        record = self._packed()
        if not (record and self.store.append_now(self.lease, record)):
            return False
        self.durable = self.taken = self.taken + len(events)
        self.pending = []
        return True

    async def flush_here(self) -> None:
        """A quicker `flush` for a journal that is `alone`. Cancelling it breaks the journal."""
        if not self.error:
            await self._writer.write_now(self)
        if self.error:
            raise self.error

    async def release(self, status: Status, wake_at: float | None = None) -> bool:
        """Writes what is left and gives up the lease. If cancelled, it can be called again.

        False if the store was out of reach for longer than `give_up_after` allows.
        """
        if not self.releasing:
            self.releasing, self.next.release, self.next.wake_at = True, status, wake_at
            self.next.seen = self.letters_seen
            self._last = self._ask_for_commit()
            if status in ("interrupted", "running"):
                self._writer.hurried = True
        try:
            await self._wait_for(self._last)
        except StoreError:
            if self._given_up:
                return False
            # With the disk full, giving up the lease may still work, and spares the next a wait.
            if self.lease.epoch:
                with suppress(StoreError):
                    left: Status = "running" if self.hands_over else "interrupted"
                    await self.store.commit([Commit(self.lease, release=left)])
            raise
        return True

    def give_up_after(self, seconds: float) -> None:
        """A store that has gone away is otherwise waited for without end."""
        if not self._patience and self in self._writer.journals:
            self._patience = self._writer.loop.call_later(seconds, self._give_up)

    def _give_up(self) -> None:
        self._given_up, self._in_flight = True, False
        self.break_with(StoreError(f"The store {self.store.url} is out of reach."))

    def leave(self) -> None:
        if self._patience:
            self._patience.cancel()
        self._writer.leave(self)
        self.on_commit = self.on_break = self.on_letter = _ignore

    def _ask_for_commit(self) -> int:
        self._writer.add(self)
        return self._landed + self._in_flight + 1

    async def _wait_for(self, commit: int) -> None:
        while self._landed < commit:
            # A lease may have only one commit in flight, so even a broken journal sees it out.
            if self.error and not self._in_flight:
                raise self.error
            self._waiters.append(waiter := self._writer.loop.create_future())
            await waiter

    # What the writer calls

    def take(self) -> Commit | None:
        """The next commit, which is in flight until `end_commit`. None if the journal is broken."""
        if self.error:
            return None
        commit, self.next = self.next, Commit(self.lease, [])
        if self._asked or self._closed:
            commit.asked, self._asked = self._asked, []
            commit.closed, self._closed = self._closed, []
        if self.pending:
            if not (record := self._packed()):
                return None
            commit.records = [*commit.records, record]
            self.taken += len(self.pending)
            self.pending = []
        if self.encryption.key or self.encryption.since != redaction.moment:
            try:
                self.encryption.protect_commit(commit)
            except StoreError as error:
                self.break_with(error)
                return None
        self._in_flight = True
        return commit

    def _packed(self) -> bytes | None:
        try:
            return pack_events(self.pending)
        except Exception as error:
            self.break_with(StoreError(f'Run "{self.lease.run_id}" cannot be stored: {error}'))
            return None

    def end_commit(self, error: BaseException | None) -> None:
        self._in_flight = False
        if error:
            self.break_with(error)
        else:
            self._landed, self.durable = self._landed + 1, self.taken
            self._wake()

    def break_with(self, error: BaseException) -> None:
        self.error = self.error or error
        self._wake()
        self.on_break(self.error)

    def _wake(self) -> None:
        while self._waiters:
            if not (waiter := self._waiters.pop()).done():
                waiter.set_result(None)


def _ignore(*_: object) -> bool:
    return False
