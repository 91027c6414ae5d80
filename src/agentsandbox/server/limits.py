"""How much one server takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

from agentsandbox.server.faults import Refusal


@dataclass(frozen=True, slots=True)
class Limits:
    """Past a size the answer is 413, and past a count it is 429."""

    body: int = 4 * 2**20
    """Bytes in a request."""
    upload: int = 100 * 2**20
    """Bytes in a batch's file."""
    runs: int = 1000
    """Runs that this server executes at once."""
    requests: int = 1000
    """Requests that are being answered, including those that wait for a result."""
    streams: int = 200
    """Open streams of events."""


class Places:
    def __init__(self, most: int, what: str) -> None:
        self._most, self._what, self._taken = most, what, 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        if self._taken >= self._most:
            cause = f"this server takes at most {self._most:,} {self._what} at once."
            raise Refusal(429, cause, "Try again in a moment.")
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1


def bounded(scope: Scope, receive: Receive, most: int) -> Receive:
    """It counts, since a body that comes in chunks declares no length."""
    remedy = "Send less at a time, or start the server with a higher limit."
    too_large = Refusal(413, f"the request's body is over the limit of {most:,} bytes.", remedy)
    declared, size = Headers(scope=scope).get("content-length", ""), 0
    if declared.isdecimal() and float(declared) > most:
        raise too_large

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > most:
            raise too_large
        return message

    return counting
