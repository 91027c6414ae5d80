"""One reader's place among a run's events.

A reader has no buffer. It takes what has come since its place, from the run's view and from the
notes, which are both bounded; one that has fallen behind them is told to look again.
"""

import re
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from typing import Any, Literal, NamedTuple

from agentsandbox.runtime.inspection.plain import run_as_json, shown
from agentsandbox.server.live.notes import Note, Notes
from agentsandbox.server.reading.reader import Reader
from agentsandbox.server.reading.views import View
from agentsandbox.server.shapes import RunLine, Shape, StepLine
from agentsandbox.stores import FINISHED

_POSITION = re.compile(r"([0-9]{1,15})\.([0-9]{1,15})\.(\w*)\.([0-9]{1,15})")


@dataclass
class LiveEvent(Shape):
    """The `data` of a server-sent event."""

    kind: Literal["run", "step", "note", "reset", "end"]
    """After `reset`, events have been missed, so load again what you show. After `end`, the run
    has finished, so do not reconnect."""
    run: RunLine | None = None
    step: StepLine | None = None
    note: Note | None = None


class Sent(NamedTuple):
    id: str
    data: dict[str, Any]


def event(kind: Any, **about: Any) -> dict[str, Any]:
    return {"kind": kind, "run": None, "step": None, "note": None} | about


def position_of(view: View, notes: str) -> str:
    return f"{view.revisions}.{view.changes}.{notes}"


class Follower:
    def __init__(self, reader: Reader, notes: Notes, run_id: str, after: str | None) -> None:
        self._reader, self._notes, self._run_id = reader, notes, run_id
        found = _POSITION.fullmatch(after or "")
        self._revisions = int(found[1]) if found else -1 if after else None
        self._changes = int(found[2]) if found else 0
        self._noted = int(found[4]) if found and found[3] == notes.era else 0
        self._line: dict[str, Any] = {}
        self.ended = False

    async def news(self) -> list[Sent]:
        # The status first, so that no step can come after the end.
        info = await self._reader.info(self._run_id)
        news = await self._reader.look(info, self._read)
        if (line := run_as_json(info)) != self._line:
            self._line = line
            news.append(self._sent("run", run=line))
        if info.status in FINISHED:
            self.ended = True
            news.append(self._sent("end"))
        return news

    def _read(self, view: View) -> list[Sent]:
        news, missed = [], view.changes - self._changes
        revised = self._revisions not in (None, view.revisions)
        self._revisions = view.revisions
        if revised or not 0 <= missed <= len(view.recent):
            self._changes, missed = view.changes, 0
            news.append(self._sent("reset"))
        steps = list(islice(reversed(view.recent), missed))[::-1]
        notes = [(it[1].at, it) for it in self._notes.since(self._run_id, self._noted)]
        for _, each in merge(notes, steps, key=lambda timed: timed[0]):
            if type(each[1]) is Note:
                self._noted = each[0]
                news.append(self._sent("note", note=shown(each[1])))
            else:
                self._changes += 1
                news.append(self._sent("step", step=shown(StepLine(*each))))
        return news

    def _sent(self, kind: str, **about: Any) -> Sent:
        place = f"{self._revisions}.{self._changes}.{self._notes.era}.{self._noted}"
        return Sent(place, event(kind, **about))
