"""What a store does. It keeps bytes, and knows nothing of what a run's records mean."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal, Protocol

Status = Literal["running", "interrupted", "waiting", "partial", "succeeded", "failed", "cancelled"]

FINISHED: Final[frozenset[Status]] = frozenset({"succeeded", "failed", "cancelled"})


@dataclass(frozen=True, slots=True)
class RunInfo:
    """A run as it is listed. Times are seconds since the epoch, by the store's clock."""

    id: str
    name: str
    """The pipeline's."""
    fingerprint: str
    """Of its definition and input."""
    status: Status
    """`running` only while its owner is alive; after that, `interrupted`."""
    created_at: float
    updated_at: float
    """When it was last claimed or released."""
    wake_at: float | None = None
    """For a waiting run, when time alone will move it."""
    cursor: int = field(default=0, compare=False)
    """Give it as `before` to list the runs that are older, even once this one is pruned."""
    abandoned: bool = field(default=False, compare=False)
    """For an interrupted run: its owner has died or handed it over, and nobody has paused it."""


@dataclass(slots=True, eq=False)
class Lease:
    """The right to write one run's journal. The store keeps its fields up to date."""

    run_id: str
    epoch: int = 0
    """Rises with each claim; 0 until the run is created."""
    size: int = 0
    """How many records the journal holds."""
    key: Any = None
    """The store's own."""


@dataclass(slots=True)
class Commit:
    """Changes to one run that land together, or not at all."""

    lease: Lease
    records: Sequence[bytes] = ()
    create: tuple[str, str] | None = None
    """The name and fingerprint of a new run, which the lease then owns."""
    release: Status | None = None
    """Gives up the lease, and leaves the run with this status.

    `running` hands the run over: it is listed as interrupted, and is `due` at once.
    """
    wake_at: float | None = None
    """Goes with `release`."""
    asked: Sequence[tuple[str, bytes]] = ()
    """Questions that open, by an id that is unique in the store. One that is open is replaced."""
    closed: Sequence[str] = ()
    """Questions that close, after `asked` is applied. One that is not open is ignored."""
    seen: int = 0
    """Goes with `release`: how many of the run's letters have been acted on."""


@dataclass(frozen=True, slots=True)
class Letter:
    """An answer, a signal or a cancel in a run's mailbox; or an open question."""

    run_id: str
    id: str
    data: bytes
    cursor: int = field(default=0, compare=False)
    """Of a question. Give it as `after` to list those that are newer."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A value that belongs to no run."""

    key: str
    version: int
    """Rises with each write, by any amount. It never comes back, even if the key is deleted."""
    data: bytes


class Store(Protocol):
    """Any thread and any event loop may call a store. It connects when first used.

    A method that has returned has made its change durable. Each raises `StoreError`, with the
    cause and a remedy, when the store cannot be opened or written.
    """

    url: str
    """Safe to print: it holds no password."""
    durable: bool
    """Whether its runs outlive this process."""
    appends_now: bool
    """Whether `append_now` is worth trying."""

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        """Writes for many runs, at most one commit each, with one flush.

        False stands for a stale lease, or for a `create` whose id is taken. A call that is
        cancelled may have landed all the same, and leave its leases stale.
        """

    def append_now(self, lease: Lease, record: bytes) -> bool:
        """A shorter way to commit one record. False if nothing was done; then call `commit`."""

    async def claim(self, run_id: str) -> Lease | None:
        """Takes a run of any status over, and marks it running. None if there is no such run.

        Raises `RunBusy` while an owner's lease holds: until it is released or expires, or its
        process is seen to have died on this host.
        """

    async def renew(self, leases: Collection[Lease]) -> list[Lease]:
        """Extends the leases, and returns those that another owner has taken."""

    async def read(self, run_id: str, start: int = 0) -> list[bytes]:
        """The run's records in order, without the first `start`; none if there is no such run."""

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
        """The runs that match every filter given, newest first.

        `search` is a part of the id or the name, with A to Z in either case.
        """

    async def due(self, limit: int | None = None) -> list[RunInfo]:
        """The runs that a server should take up. It is cheap enough to poll.

        They are those whose owner has died, let its lease expire or handed them over, and those
        that wait with a `wake_at` that has come or a letter that no release has `seen`.
        """

    async def counts(self, since: float | None = None) -> dict[tuple[str, Status], int]:
        """By name and status: every unfinished run, and the finished ones created since then."""

    async def delete(self, run_ids: Collection[str]) -> list[str]:
        """Deletes, whole, those of the runs that are finished, and returns their ids."""

    async def post(self, letters: Sequence[Letter]) -> list[bool]:
        """Adds to mailboxes. False where the run has had a letter of that id, or does not exist."""

    async def mail(self, seen: dict[str, int]) -> list[Letter]:
        """For each run id, its letters in the order posted, after the number already seen."""

    async def questions(
        self,
        *,
        run_id: str | None = None,
        question_id: str | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Letter]:
        """The open questions, oldest first, apart from those with a letter of the same id."""

    async def count_questions(self) -> int:
        """How many `questions` would list in all."""

    async def recall(self, key: str) -> bytes | None:
        """What was remembered under the key, unless it has expired."""

    async def remember(self, key: str, data: bytes, seconds: float) -> None:
        """Keeps a value for all runs, replacing any other. Expired values are cleared away."""

    async def entry(self, key: str) -> Entry | None:
        """None if there is no such key."""

    async def entries(
        self, prefix: str = "", *, after: str = "", limit: int | None = None
    ) -> list[Entry]:
        """Those whose keys have the prefix and come after `after`, in the order of code points."""

    async def put(self, key: str, data: bytes | None, version: int) -> bool:
        """Writes an entry, or with None deletes it, if it is still at `version`; 0 means absent.

        Raises `InputError` unless the key is 1 to 500 characters of valid Unicode, without NUL.
        """

    async def close(self) -> None:
        """Lets go of connections and files. The store connects again if it is used again."""


LEASE_SECONDS: Final = 30.0
"""How long a lease holds without being renewed."""

CROWD: Final = 128
"""From this many runs in a commit, working beside its flush repays the cost of arranging that."""
