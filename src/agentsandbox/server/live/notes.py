"""What steps log and emit. No journal has it, so the server of a run keeps the latest."""

import json
import logging
import os
import threading
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.observe.events import RunEvent, subscribe
from agentsandbox.observe.redaction import message_of
from agentsandbox.runtime.inspection.plain import shown
from agentsandbox.server.shapes import Shape

# Characters, with a share for each note's own fields.
_MOST_OF_A_NOTE, _MOST_OF_A_RUN, _MOST_IN_ALL = 2**16, 2**21, 2**26
_OVERHEAD = 250


@dataclass(slots=True)
class Note(Shape):
    kind: Literal["log", "emitted"]
    step: str
    attempt: int | None
    at: float
    level: str | None
    """Of a log line."""
    data: Any
    """The line; or what was emitted, such as a piece of a model's reply."""
    builtin: bool = False
    """Whether a module that is not the user's own has emitted it."""
    number: int = 0
    """With `at`, it tells a note that has come both with its step and as an event."""


@dataclass(slots=True)
class _Recent:
    notes: deque[tuple[int, Note, int]] = field(default_factory=deque)
    size: int = 0


class Notes(logging.Handler):
    """Any thread may call it."""

    def __init__(self) -> None:
        super().__init__()
        self.era = os.urandom(4).hex()
        """Tells this server's numbers from another's."""
        self._count = self._size = 0
        self._runs: OrderedDict[str, _Recent] = OrderedDict()
        self._guard = threading.Lock()

    @contextmanager
    def listening(self) -> Iterator[None]:
        logger = logging.getLogger("agentsandbox.step")
        logger.addHandler(self)
        try:
            with subscribe(self._hear, data=False):
                yield
        finally:
            logger.removeHandler(self)

    def mark(self) -> str:
        return f"{self.era}.{self._count}"

    def since(self, run_id: str, number: int) -> list[tuple[int, Note]]:
        """Those after that number, each with its own."""
        with self._guard:
            notes = recent.notes if (recent := self._runs.get(run_id)) else ()
            newer = list(takewhile(lambda each: each[0] > number, reversed(notes)))
        return [each[:2] for each in reversed(newer)]

    def emit(self, record: logging.LogRecord) -> None:
        known = vars(record)
        if "run_id" in known and "step" in known:
            text = "\n".join(filter(None, [message_of(record), _traceback(record)]))
            when = (known.get("attempt"), record.created)
            self._add(
                known["run_id"], Note("log", known["step"], *when, record.levelname.lower(), text)
            )

    def _hear(self, event: RunEvent) -> None:
        if event.kind == "emitted":
            note = Note("emitted", event.step, event.attempt, event.at, None, event.data)
            own = ((it.name, it.bare_name) for it in ModuleRegistry.registered())
            note.builtin = not any(event.module_type in names for names in own)
            self._add(event.run_id, note)

    def _add(self, run_id: str, note: Note) -> None:
        # Masked before it is cut, or half of a secret could be left.
        note.data = shown(note.data)
        text = note.data if type(note.data) is str else json.dumps(note.data, ensure_ascii=False)
        if len(text) > _MOST_OF_A_NOTE:
            note.data = text = f"{text[:_MOST_OF_A_NOTE]}…"
        size = len(text) + _OVERHEAD
        with self._guard:
            recent = self._runs.setdefault(run_id, _Recent())
            self._runs.move_to_end(run_id)
            self._count = note.number = self._count + 1
            recent.notes.append((self._count, note, size))
            while recent.size + size > _MOST_OF_A_RUN:
                size -= recent.notes.popleft()[2]
            recent.size, self._size = recent.size + size, self._size + size
            while self._size > _MOST_IN_ALL:
                self._size -= self._runs.popitem(last=False)[1].size


def _traceback(record: logging.LogRecord) -> str | None:
    return (
        logging.Formatter().formatException(record.exc_info) if record.exc_info else record.exc_text
    )
