"""The two output streams: the result goes to one, and everything else to the other."""

import json
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TextIO, cast

from agentsandbox.cli.records import Records
from agentsandbox.cli.streams import Masked, StatusLine, Stream
from agentsandbox.cli.text import UNSAFE, harmless


class Console:
    """While it is entered, it also stands between modules' `print` and the streams."""

    def __init__(self) -> None:
        self.json = False
        """Whether standard output is to be one JSON value."""
        self.quiet = False
        self.records: Records | None = None
        """Set if standard error is to be JSON."""
        self._originals = (sys.stdout, sys.stderr)
        self._last_resort = logging.lastResort
        self._line = StatusLine()
        self._out, self._err = Stream(sys.stdout, self._line), Stream(sys.stderr, self._line)
        self._moved = False
        self.is_terminal = self._err.is_terminal and os.environ.get("TERM") != "dumb"
        """Whether standard error can redraw a line."""

    def __enter__(self) -> Self:
        sys.stdout, sys.stderr = Masked(self._out), Masked(self._err)
        return self

    def __exit__(self, *error: object) -> None:
        self.erase_status()
        with suppress(OSError):
            self._out.flush()
        if self.records:
            self.records.stream.end_lines()
        # The real streams stay masked, since threads and exit hooks may print later.
        if self._originals != (sys.__stdout__, sys.__stderr__):
            sys.stdout, sys.stderr = self._originals
            logging.lastResort = self._last_resort

    def log_as_json(self) -> None:
        """From now on, each line on standard error is a JSON object. Call it before the rest."""
        self.records = Records(self._err.target)
        self.is_terminal = False
        sys.stderr = self.records.stream
        # For libraries' warnings. A handler on the root would turn `basicConfig` off.
        self.records.setLevel(logging.WARNING)
        logging.lastResort = self.records

    def reserve_output(self) -> None:
        """From now on, whatever else is written to standard output goes to standard error.

        For the real stream this lasts until exit, since threads and exit hooks may print later.
        """
        sys.stdout = sys.stderr
        if self._out.target is sys.__stdout__ and not self._moved:
            self._moved = True
            self._out.flush()
            kept = os.fdopen(os.dup(1), "w", encoding=self._out.encoding)
            self._out = Stream(kept, self._line)
            os.dup2(self._err.fileno(), 1)

    def hand_over_output(self) -> TextIO:
        """After `reserve_output`: the real standard output, for a protocol in UTF-8."""
        self._out.reconfigure(encoding="utf-8", newline="\n")
        return cast(TextIO, self._out)

    def show(self, *lines: str) -> None:
        """Writes the result."""
        try:
            self._out.write(harmless("\n".join(lines)) + "\n")
            self._out.flush()
        except OSError as error:
            # Or reporting this, and Python's own flush at exit, would fail in the same way.
            self._out.discard()
            raise OSError(f"standard output cannot be written: {error.strerror}.") from None

    def show_json(self, data: Any, indent: int | None = None) -> None:
        """Programs expect UTF-8, so in any other encoding only a terminal gets unescaped text."""
        text = json.dumps(data, ensure_ascii=False, indent=indent)
        is_utf8 = self._out.encoding.lower().replace("-", "") == "utf8"
        if not is_utf8 and not (self._out.is_terminal and self.can_show(text)):
            text = json.dumps(data, indent=indent)
        self.show(UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))

    def can_show(self, text: str) -> bool:
        try:
            text.encode(self._out.encoding)
        except UnicodeError:
            return False
        return True

    def say(self, *lines: str, level: int = logging.INFO) -> None:
        """Writes a message, even under --quiet."""
        if self.records:
            self.records.say("agentsandbox.cli", "\n".join(lines), level)
        elif lines:
            with suppress(OSError):
                self._err.write(harmless("\n".join(lines)) + "\n")
                self._err.flush()

    @property
    def can_ask(self) -> bool:
        """Whether a person is there to see a question and to type."""
        for_people = self._err.is_terminal and not (self.json or self.records)
        return for_people and bool(sys.stdin and sys.stdin.isatty())

    def prompt(self, text: str) -> None:
        with suppress(OSError):
            self._err.write(harmless(text))
            self._err.flush()
        # The terminal itself shows the end of the line.
        self._line.taken = False

    def flow(self, source: str, text: str) -> None:
        """Adds to a text on the terminal. Any other output ends its line."""
        with self._line.lock, suppress(OSError):
            head = "" if self._line.flowing else f"[{source}] "
            self._line.flowing = None
            # Indented, so that a line of it cannot pass for one of ours.
            self._err.write(harmless(head + text).replace("\n", "\n    "))
            self._err.flush()
            self._line.flowing = self._err.target

    def end_flow(self) -> None:
        self._line.end_flow()

    def draw_status(self, draw: Callable[[TextIO], int]) -> None:
        """`draw` writes one line with no end, and gives its width. Any other output erases it."""
        with suppress(OSError):
            self._line.draw(self._err.target, draw)

    @property
    def shows_status(self) -> bool:
        return self._line.drawn is not None

    def erase_status(self) -> None:
        self._line.erase()
