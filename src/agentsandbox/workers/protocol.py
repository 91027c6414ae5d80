"""What schedulers and workers tell each other. It is the same on every broker.

A queue holds only tickets, each of which says that a scheduler has work of that type. A worker with
a free slot takes one and claims; the scheduler then chooses the attempt, and gives it as a job to
that worker alone. So a ticket that is lost or delivered twice does no harm, nothing starts that has
been cancelled, and no broker's idle limit can start a long step again. After a short job the
worker may claim `again` on the same ticket, if the scheduler had `more` waiting.

Any message may be lost. Each is a list, whose first item names the receiver's `on_…` method.

    A worker                                    A scheduler
    claim(number, type, again)             →    job(number, id, order, more), or nothing(number)
    holding(running, finished), each beat  →    probe(id, attempt), if it misses something
    log, emit(id, …)                       →
    ask(id, number, name, arguments)       →    answer(id, number, error, value)
    result(id, parcel)                     →    forget(id), once that is stored or not wanted
    refused, unknown, ended(id)            →    detach(id): go on, for whoever resumes the run
    have(key, id)                          ←    seek(keys) and call_off(keys), to all workers
    worker(…), to all schedulers           ←    roll_call(), to all; waiting(counts), to all
"""

from dataclasses import dataclass
from typing import Any, Final, NamedTuple

VERSION: Final = 4

WORKERS: Final = "workers"
SCHEDULERS: Final = "schedulers"
"""The two addresses at which everyone of a kind listens."""

PATIENCE: Final = 10
"""After this many beats of silence, the other side counts as gone."""

PARKED_SECONDS: Final = 7 * 86_400
"""How long the broker keeps a result that no scheduler has taken."""


class Offer(NamedTuple):
    """A module type that a worker has, and what a scheduler must know of it."""

    name: str
    parameters: list[str]
    """Those that the context may fill."""
    secret: dict[str, list[str]]
    """The fields that hold a secret, and `input_data` if it does, each with its `secret_names`."""
    reads: list[str] | None
    is_class: bool
    is_async: bool
    builtin: bool
    takes_input: bool
    merge: bool
    code: bytes
    """A digest, for `cache`."""


class Order(NamedTuple):
    """One attempt. A value is a parcel, or the hash of a large one as text."""

    type: str
    key: str
    """The same for an attempt and for the one that a resumed run starts in its place."""
    step: list[Any]
    trace: list[Any] | None
    timeout: float | None
    budgeted: bool
    node: bytes | str
    tool: bytes | str | None
    """Of an agent's tool: the config that is data and never rendered, and what templates see."""
    input: bytes | str | None
    values: dict[str, bytes | str | None]
    """Of the context, with None for a key that is not there. The worker asks for any other."""
    keys: bytes | str | None
    needed: list[str]
    """The values that are sure to be read."""
    describes: str | None
    """The step of an agent's own that is to describe the type to a model, in place of a call."""


@dataclass(frozen=True, slots=True)
class WorkerInfo:
    """A worker, as it last announced itself."""

    id: str
    host: str
    pid: int
    types: tuple[str, ...]
    """With their versions, as in `v2.scorer`."""
    slots: int
    busy: int
    """How many of its slots are in use."""
    draining: bool
