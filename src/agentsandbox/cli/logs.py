"""Shows what steps log."""

import asyncio
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic

from agentsandbox.cli.console import Console
from agentsandbox.cli.text import counted
from agentsandbox.observe.events import subscribe
from agentsandbox.observe.logs import log_event
from agentsandbox.observe.redaction import mask, message_of

_AT_ONCE = 50
_BUSY = 5
_LONGEST_HOLD = 0.3
_FLUSH_SECONDS = 0.2


class LogLines(logging.Handler):
    """Between two calls of `flush`, the first records are written at once, and the rest together.

    A terminal is slower than a batch, so there a flood of mere information is only counted.
    """

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._held: list[str] = []
        self._recent, self._flushed = 0, monotonic()
        self._was_busy = False
        self.left_out = 0

    def emit(self, record: logging.LogRecord) -> None:
        if records := self._console.records:
            records.handle(record)
            return
        # A step that blocks the event loop also keeps `flush` from being called.
        if monotonic() - self._flushed > _LONGEST_HOLD:
            self.flush()
        self._recent += 1
        is_flood = self._recent > _AT_ONCE
        if is_flood and self._console.is_terminal and record.levelno < logging.WARNING:
            self.left_out += 1
            return
        self._held.append(_line(record))
        # Writing now would erase the live line until it is next drawn, and it would flicker.
        # And each write lets go of the interpreter, which busy threads are slow to give back.
        if not (is_flood or self._was_busy or self._console.shows_status):
            self._write()

    def flush(self) -> None:
        self.acquire()
        try:
            self._was_busy = self._recent > _BUSY
            self._recent, self._flushed = 0, monotonic()
            self._write()
        finally:
            self.release()

    def _write(self) -> None:
        lines, self._held = self._held, []
        self._console.say(*lines)


@contextmanager
def logs_shown(console: Console) -> Iterator[LogLines]:
    logger, lines = logging.getLogger("agentsandbox"), LogLines(console)
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.WARNING if console.quiet else level or logging.INFO)
    # A module that calls `logging.basicConfig` would otherwise show each line twice.
    logger.propagate = False
    logger.addHandler(lines)
    try:
        with subscribe(log_event, data=False) if console.records else nullcontext():
            yield lines
    finally:
        logger.removeHandler(lines)
        logger.setLevel(level)
        logger.propagate = propagate
        lines.flush()
        if lines.left_out:
            console.say(
                f"Left out {counted(lines.left_out, 'log line')} that came too fast to read. "
                "To keep them all, add: 2> run.log"
            )


async def keep_flushing(lines: LogLines) -> None:
    while True:
        await asyncio.sleep(_FLUSH_SECONDS)
        lines.flush()


def _line(record: logging.LogRecord) -> str:
    text = message_of(record)
    if record.exc_text:
        text += f"\n{record.exc_text}"
    elif record.exc_info and record.exc_info[1]:
        text += "\n" + "".join(traceback.format_exception(record.exc_info[1])).rstrip()
    if record.levelno != logging.INFO:
        text = f"{record.levelname.lower()}: {text}"
    source = getattr(record, "step", None) or record.name.rpartition(".")[2]
    # Indented, so that a text's second line cannot pass for another record.
    return f"[{source}] {mask(text)}".replace("\n", "\n    ")
