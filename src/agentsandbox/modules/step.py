"""What a running module is told about its own step."""

import hashlib
import logging
import time
from collections.abc import Awaitable, Callable, Generator, Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from agentsandbox.errors import DataError
from agentsandbox.modules.environment import Variables
from agentsandbox.modules.resources import resource
from agentsandbox.modules.usage import Usage
from agentsandbox.observe import tracing
from agentsandbox.observe.pieces import Pieces
from agentsandbox.observe.redaction import mask_record

if TYPE_CHECKING:
    from agentsandbox.stores import Store

T = TypeVar("T")

_logger = logging.getLogger("agentsandbox.step")
_logger.addFilter(mask_record)


class _Done:
    def __await__(self) -> Generator[Any, None, None]:
        yield from ()


DONE: Awaitable[None] = _Done()
"""Awaiting it does nothing, and so does not awaiting it."""


class Trace(NamedTuple):
    """An attempt's place in its run's trace."""

    trace_id: str
    span_id: str
    headers: dict[str, str]
    """Empty unless tracing is on."""


class Meter(Protocol):
    """An attempt's way to its run's budget. Any thread may call it."""

    def check_budget(self, step: "Step", model: str, priced: bool) -> None: ...

    def spend(self, step: "Step", usage: Usage, seconds: float) -> None: ...


class Cipher(Protocol):
    """For what an attempt keeps in the store outside its run's journal."""

    def protect(self, data: bytes) -> bytes: ...

    def reveal(self, data: bytes, what: str) -> bytes: ...


class _Log(logging.LoggerAdapter[logging.Logger]):
    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Any, Any]:
        """The standard adapter drops the caller's own `extra`."""
        kwargs["extra"] = {**(kwargs.get("extra") or {}), **(self.extra or {})}
        return msg, kwargs


@dataclass(slots=True)
class Step:
    """One attempt at one step. `Step()` makes one for calling a module in a unit test."""

    run_id: str = "test"
    path: str = "step"
    """The step's name in its run, such as `analyze`, `draft#2` or `rows[7]/analyze`."""
    node_id: str = "step"
    attempt: int = 1
    """Counts from 1."""
    folder: Path = field(default_factory=Path.cwd)
    """Where the pipeline's file is; its relative paths start here."""
    _salt: str = field(default="", repr=False)
    _listener: Callable[[str, Any], None] | None = field(default=None, repr=False)
    _barrier: Callable[[], Awaitable[None]] | None = field(default=None, repr=False)
    _pipeline: str = field(default="", repr=False)
    _trace: Trace | None = field(default=None, repr=False)
    _meter: Meter | None = field(default=None, repr=False)
    _store: "Store | None" = field(default=None, repr=False)
    _cipher: Cipher | None = field(default=None, repr=False)
    _checked_at: float | None = field(default=None, repr=False)
    _pieces: Pieces | None = field(default=None, repr=False)
    _relayed: bool = field(default=False, repr=False)
    """Whether its listener is the `emit` of a step in the parent, which holds text back."""

    @property
    def key(self) -> str:
        """An idempotency key: unique to the step, and the same across retries and resumes."""
        identity = f"{self._salt}\0{self.run_id}\0{self.path}"
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        """A standard logger whose records carry the run, the step, the attempt and the trace."""
        trace = self._trace
        fields = {
            "pipeline_id": self._pipeline,
            "run_id": self.run_id,
            "node_id": self.node_id,
            "step": self.path,
            "attempt": self.attempt,
            "status": "running",
            "trace_id": trace and trace.trace_id,
            "span_id": trace and trace.span_id,
        }
        return _Log(_logger, fields)

    @property
    def trace_headers(self) -> dict[str, str]:
        """The W3C `traceparent` to send with a request. Empty when tracing is off."""
        if not (headers := self._trace and self._trace.headers):
            return {}
        return spans.refine(headers) if (spans := tracing.active()) else dict(headers)

    def emit(self, data: Any) -> None:
        """Stream a value to whoever follows the run's events. It is not stored.

        A text that may end in the start of a secret waits for the next text, or the attempt's end.
        """
        if not self._listener:
            return
        if isinstance(data, str) and not self._relayed:
            self._pieces = self._pieces or Pieces(partial(self._listener, self.path))
            self._pieces.add(data)
        else:
            self._listener(self.path, data)

    def _end_text(self, whole: bool) -> None:
        """For whoever makes the attempt, once that has ended or is stopped."""
        if self._pieces:
            self._pieces.end(whole)

    def check_budget(self, model: str = "", *, priced: bool = True) -> None:
        """Call this right before a paid call. It raises `BudgetSpent` if the call may not start.

        `priced=False` says that the cost of `model` is not known, which a `cost` budget refuses.
        """
        if self._meter:
            self._meter.check_budget(self, model, priced)
        self._checked_at = time.monotonic()

    def spend(self, usage: Usage) -> None:
        """Record what a call used. It counts even if the attempt goes on to fail."""
        if not isinstance(usage, Usage):
            raise DataError(f"step.spend takes a Usage, not {type(usage).__name__}.")
        if self._meter:
            seconds = time.monotonic() - self._checked_at if self._checked_at else 0
            self._meter.spend(self, usage, seconds)

    @property
    def env(self) -> Mapping[str, str]:
        """Variables by name, from the environment and then from `.env`."""
        return Variables(self.folder, secret=False)

    @property
    def secrets(self) -> Mapping[str, str]:
        """The same variables. One that is read here is masked wherever it appears from then on."""
        return Variables(self.folder, secret=True)

    def point_of_no_return(self) -> Awaitable[None]:
        """Await this before an effect that must not be repeated; a plain `def` just calls it.

        From then on a timeout fails the step, and after a crash a person is asked what happened.
        """
        return self._barrier() if self._barrier else DONE

    def resource(self, name: str, factory: Callable[[], T]) -> T:
        """The pool or model called `name`, made by `factory` the first time it is asked for."""
        return resource(name, factory)
