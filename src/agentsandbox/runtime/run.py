"""A run in memory: new, or replayed from its journal."""

import hashlib
import os
import time
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from agentsandbox.engine.machine import Machine
from agentsandbox.errors import InputError, Problem
from agentsandbox.observe.redaction import current_era
from agentsandbox.observe.tracing.ids import Origin
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.records import ROWS, Header, pack_header
from agentsandbox.runtime.rows import Rows
from agentsandbox.runtime.sealing import read_secrets, seal
from agentsandbox.values import encode

if TYPE_CHECKING:
    from agentsandbox.runtime.ledger import Ledger
    from agentsandbox.runtime.remote import Fleet

MAX_ID_LENGTH = 200


@dataclass(eq=False)
class Run:
    id: str
    named: bool
    shared: Library
    """As it was at the start; other runs may use it too."""
    input: dict[str, Any]
    rows: Rows | None = None
    batch: dict[str, Any] | None = None
    """A batch's `count`, `columns`, `key`, `out`, `limited`, and any `source` or `date_order`."""
    library: Library = field(init=False)
    machine: Machine = field(init=False)
    heard: set[str] = field(default_factory=set)
    """The ids of the letters that its stored journal has acted on."""
    retried_at: float = 0
    steps_replayed: int = 0
    """How many had succeeded before this process took it up."""
    origin: Origin | None = field(default=None, init=False)
    """Its trace, if that cannot be derived from its id."""
    ledger: "Ledger | None" = field(default=None, init=False)
    """None until a step has to do with a budget."""
    fleet: "Fleet | None" = field(default=None, init=False)
    """For a new run: whom to ask which secrets the modules of workers take."""

    def __post_init__(self) -> None:
        main, self._era = self.shared.main.plan, current_era()
        self.library = self.shared.for_one_run()
        plan = main if self.rows is None else self.shared.per_row
        context = {**main.definition.spec.context, **self.input}
        self.machine = Machine(plan, context, self.library.plans, self.rows)

    @property
    def name(self) -> str:
        return self.shared.main.plan.definition.spec.name

    @cached_property
    def fingerprint(self) -> str:
        """One half for the definition and one for the input, so that an error can say which."""
        given = hashlib.sha256(encode(_in_order(self.input)))
        for chunk in () if self.rows is None else (b"rows", *self.rows.chunks):
            given.update(chunk)
        if self.rows and self.rows.date_order:
            given.update(self.rows.date_order.encode())
        return f"{self.shared.digest[:12].hex()}-{given.digest()[:12].hex()}"

    def opening_records(self) -> list[bytes]:
        read_secrets(self.shared.sources.values())
        given = seal(encode(self.input))
        sources = self.shared.sources
        header = Header(self.fingerprint, sources, given, self.batch, self.named, self.origin)
        chunks = self.rows.chunks if self.rows else []
        return [pack_header(header), *(ROWS + seal(chunk) for chunk in chunks)]


def new_id() -> str:
    """Sorts by time, and is short enough to type."""
    return f"{_stamp(int(time.time()))}-{os.urandom(5).hex()}"


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return time.strftime("%y%m%d-%H%M%S", time.gmtime(second))


def check_id(run_id: object) -> str:
    if (
        type(run_id) is str
        and run_id.strip()
        and run_id.isprintable()
        and len(run_id) <= MAX_ID_LENGTH
    ):
        return run_id
    remedy = f"Use text of 1 to {MAX_ID_LENGTH} printable characters."
    raise InputError(Problem(f"{run_id!r:.60} cannot be a run's id.", remedy))


def _in_order(value: Any) -> Any:
    """An input is the same in whatever order its keys were given."""
    if type(value) is dict:
        return {key: _in_order(value[key]) for key in sorted(value, key=str)}
    if type(value) is list:
        return [_in_order(item) if type(item) in (dict, list) else item for item in value]
    return value
