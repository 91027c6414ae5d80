"""What stands in for `sys.stdout` and `sys.stderr`, so that a module's `print` is safe."""

import errno
import io
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TextIO

from agentsandbox.observe.redaction import mask


class StatusLine:
    """The last line of the terminal, which both streams share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.taken = False
        """Whether a module has begun a line and not ended it."""
        self.drawn: tuple[TextIO, int] | None = None
        self.flowing: TextIO | None = None
        """The stream on which a model's text has left its line open."""

    def end_flow(self) -> None:
        with self.lock, suppress(OSError):
            if self.flowing:
                stream, self.flowing = self.flowing, None
                stream.write("\n")
                stream.flush()
                self.taken = False

    def draw(self, stream: TextIO, draw: Callable[[TextIO], int]) -> None:
        with self.lock:
            if not self.taken:
                stream.write("\r")
                self.drawn = (stream, draw(stream))
                stream.flush()

    def erase(self) -> None:
        with self.lock, suppress(OSError):
            if self.drawn:
                (stream, width), self.drawn = self.drawn, None
                stream.write(f"\r{' ' * width}\r")
                stream.flush()


class Stream:
    """A text stream that fails no step over a character it lacks, or a reader that has left."""

    def __init__(self, target: TextIO | None, line: StatusLine) -> None:
        self.target: TextIO = target or open(os.devnull, "w")  # noqa: SIM115, PTH123
        self.encoding = self.target.encoding or "utf-8"
        self.is_terminal, self._line = self.target.isatty(), line
        if isinstance(self.target, io.TextIOWrapper):
            self.target.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            if not self.is_terminal or not text:
                return self.target.write(text)
            with self._line.lock:
                self._line.erase()
                self._line.end_flow()
                self._line.taken = text[-1] != "\n"
                return self.target.write(text)
        except OSError as error:
            self._discard_if_broken(error)
            return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        try:
            self.target.flush()
        except OSError as error:
            self._discard_if_broken(error)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)

    def _discard_if_broken(self, error: OSError) -> None:
        # Windows reports a closed pipe as an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise error
        self.discard()

    def discard(self) -> None:
        """Sends what is buffered, and all that follows, nowhere."""
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, self.target.fileno())
        os.close(null)


class Masked:
    """What modules print to. Our own output is masked value by value, so that JSON stays valid."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # Click finds out whether a stream takes bytes by writing some.
        self._stream.write(mask(text) if isinstance(text, str) else text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
