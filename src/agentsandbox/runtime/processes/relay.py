"""A worker's ways of reaching its parent: for the context, the budget, logs and printed text."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NoReturn, TextIO

from agentsandbox import errors
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.processes.channel import ASK, Channel, Closed, Request
from agentsandbox.runtime.processes.homes import no_runs
from agentsandbox.runtime.processes.parcels import unpack
from agentsandbox.runtime.processes.reaper import kill_tree
from agentsandbox.runtime.processes.workers import disconnect

_PLAIN = (str, int, float, bool, type(None))


class Parent:
    """Any thread may use it. The parent listens only during an attempt."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._sending, self._asking = threading.RLock(), threading.RLock()
        self.request: Request | None = None
        """The attempt that is going on."""

    def next_request(self) -> Request | None:
        try:
            self.request = Request(*self._channel.receive())
        except Closed:
            return None
        return self.request

    def tell(self, name: str, *arguments: Any) -> bool:
        """Calls a method of the parent's `Services`. False if no attempt is going on."""
        with self._sending:
            if self.request is None:
                return False
            try:
                self._channel.send([name, *arguments])
            except Closed:
                _die()
            return True

    def ask(self, request: Request, name: str, *arguments: Any) -> Any:
        """`tell` that waits, and returns or raises what the method did."""
        with self._asking:
            if request is not self.request or not self.tell(ASK, name, *arguments):
                raise errors.DataError("a step's context is out of reach outside its attempt.")
            try:
                failure, value = self._channel.receive()
            except Closed:
                _die()
        if failure:
            raise getattr(errors, failure, RuntimeError)(value)
        return value

    def finish(self, how: str, body: list[Any]) -> None:
        with self._asking, self._sending:
            self.tell(how, body)
            self.request = None

    def disown(self) -> None:
        """A module may fork. The copy must not speak on the channel, nor hold it open."""
        self.request = None
        self._sending, self._asking = threading.RLock(), threading.RLock()
        disconnect(self._channel.incoming)
        disconnect(self._channel.outgoing)
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


def _die() -> NoReturn:
    kill_tree(os.getpid())
    os._exit(1)


class RemoteSource:
    """The parent's context, fetched a key at a time."""

    def __init__(self, parent: Parent, request: Request) -> None:
        self._parent, self._request = parent, request
        self._values: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            if (parcel := self._parent.ask(self._request, "get", key)) is None:
                raise KeyError(key)
            self._values[key] = unpack(parcel, no_runs)
        return self._values[key]

    def keys(self) -> Iterable[str]:
        return list(self._parent.ask(self._request, "keys"))


class RemoteMeter:
    """It waits for the parent, so that what is spent has been counted even if we are killed."""

    def __init__(self, parent: Parent, request: Request) -> None:
        self._parent, self._request = parent, request

    def check_budget(self, step: Step, model: str, priced: bool) -> None:
        self._parent.ask(self._request, "check_budget", model, priced)

    def spend(self, step: Step, usage: Usage, seconds: float) -> None:
        self._parent.ask(self._request, "spend", asdict(usage))


class LogRelay(logging.Handler):
    def __init__(self, parent: Parent) -> None:
        super().__init__()
        self._parent = parent

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sent = self._parent.tell("log", record_fields(record), self._was_handled(record))
            if not sent and logging.lastResort:
                logging.lastResort.handle(record)
        except Exception:
            self.handleError(record)

    def _was_handled(self, record: logging.LogRecord) -> bool:
        """A handler that a file adds as it is imported exists in both processes."""
        logger = logging.getLogger(record.name)
        while logger.parent and self not in logger.handlers:
            if any(type(handler) is not logging.NullHandler for handler in logger.handlers):
                return True
            logger = logger.parent
        return False


def record_fields(record: logging.LogRecord) -> Any:
    """As another process can take it; see `handle_record`."""
    fields = vars(record) | {"msg": record.getMessage(), "args": None, "exc_info": None}
    if record.exc_info:
        fields["exc_text"] = logging.Formatter().formatException(record.exc_info)
    return _plain(fields)


def _plain(value: Any) -> Any:
    """A record's `extra` may hold anything, and logging it must not fail the step."""
    if type(value) is dict:
        return {str(key): _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]
    return value if type(value) in _PLAIN else str(value)


class _PrintRelay(io.RawIOBase):
    def __init__(self, parent: Parent, name: str, descriptor: int) -> None:
        self._parent, self._name, self._descriptor = parent, name, descriptor

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        text = bytes(data).decode(errors="replace")
        if not self._parent.tell("write", self._name, text):
            # From a thread or an exit hook, with no parent listening that would mask it.
            with open(self._descriptor, "wb", closefd=False) as direct:
                direct.write(mask(text).encode())
        return len(data)


def relayed_stream(parent: Parent, name: str, descriptor: int) -> TextIO:
    """Text goes to the parent's `sys.stdout`, which a notebook or `--json` may have replaced."""
    raw: Any = _PrintRelay(parent, name, descriptor)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", "\n", line_buffering=True)
