"""What a parent and its worker say to each other.

The parent sends a `Request`. The worker then sends any number of `[name, *arguments]`, each of
which names a method of the parent's `Services`, and at last `[RETURNED, …]` or `[FAILED, …]`.
If a method is `ASK`ed, the parent replies with `[error's name or None, value]`.
"""

from pathlib import Path
from typing import IO, Any, Final, NamedTuple

from agentsandbox.values import decode, encode

ASK: Final = "ask"
RETURNED: Final = "returned"
FAILED: Final = "failed"

GREETING: Final = b"agentsandbox worker\n"
"""Whatever comes before it was printed while the interpreter started."""

_HEADER_BYTES = 8


class Request(NamedTuple):
    """One attempt, and the state of the parent that it must see."""

    address: list[Any]
    values: list[Any]
    """A parcel of the config, the input, and the context's keys that a function names."""
    step: list[Any]
    pipeline: str
    trace: list[Any] | None
    directory: str
    environment: dict[str, str]
    search_path: list[str]
    arguments: list[str]
    secrets: list[str]
    log_levels: dict[str, int]
    sources: dict[str, tuple[Path, bytes]]
    """The files of `imports` that this worker has not been sent yet."""
    own_imports: list[str]
    """The paths of those that the step's own pipelines list."""


class Closed(Exception):
    """The other process has gone."""


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.incoming, self.outgoing = incoming, outgoing

    def send(self, message: list[Any]) -> None:
        data = encode(message)
        try:
            self.outgoing.write(len(data).to_bytes(_HEADER_BYTES))
            self.outgoing.write(data)
            self.outgoing.flush()
        except OSError:
            raise Closed from None

    def receive(self) -> list[Any]:
        message: list[Any] = decode(self._read(int.from_bytes(self._read(_HEADER_BYTES))))
        return message

    def _read(self, size: int) -> bytes:
        data = self.incoming.read(size)
        if len(data) < size:
            raise Closed
        return data
