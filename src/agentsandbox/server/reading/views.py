"""A run's journal, replayed once and then kept up with."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from agentsandbox.definition.loading import collector_paused
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.events import Event, Retried, Retrying, Spent, Started, Waiting
from agentsandbox.engine.graph import Plan
from agentsandbox.engine.steps import LiveStep, Loop, Nest
from agentsandbox.errors import PermanentError
from agentsandbox.runtime.encryption import decrypted_records
from agentsandbox.runtime.history import History
from agentsandbox.runtime.inspection.names import row_of
from agentsandbox.runtime.inspection.reports import StepReport
from agentsandbox.runtime.inspection.standins import readable, readable_records
from agentsandbox.runtime.inspection.tracing import Trace
from agentsandbox.runtime.records import EVENTS, REVISION, unpack_events
from agentsandbox.server.reading.narrowing import RowPlace, is_common

Line = tuple[Any, ...]
"""The fields of a `StepLine`. The garbage collector does not search a tuple of plain values."""

_RECENT = 5000
_EVENTS_AT_ONCE = 1000


@dataclass(slots=True)
class Tally:
    """Of one node, over the steps that have ended."""

    statuses: Counter[str] = field(default_factory=Counter)
    passes: int = 0
    items: int | None = None
    seconds: float = 0
    timed: int = 0


class View:
    """One thread at a time may use it."""

    def __init__(self, run_id: str, records: Sequence[bytes]) -> None:
        opening = [record for record in records if not record.startswith(EVENTS)]
        self.history = readable(History(run_id, opening))
        """Without its events."""
        self.trace = Trace(self.history, self._begun, self._ended)
        self.run = self.trace.run
        self.revisions = sum(record.startswith(REVISION) for record in opening)
        self.size = 0
        """How many records it has been given."""
        self.weight = sum(map(len, opening))
        self.incomplete: str | None = None
        self.ended: list[Line] = []
        self.tallies: dict[str, Tally] = {}
        self.taken: Counter[tuple[str, str]] = Counter()
        """How often each edge was live."""
        self.nested: dict[str, Plan] = {}
        """The pipeline that each such node has run."""
        self.recent: deque[tuple[float, Line]] = deque(maxlen=_RECENT)
        """The latest changes to steps. Every server counts the same ones."""
        self.changes = 0
        self._unread: deque[bytes] = deque()
        self._rest: Iterator[Event] | None = None
        """Of the record that is being read. Steps that all run inline share one, of any size."""
        self._read = 0
        """How many records of events, with that one."""
        self._common: set[int] = set()
        self._first: dict[int, int] = {}
        self._last: dict[int, int] = {}
        self.add(records)

    @property
    def progress(self) -> float:
        whole = self._read - (self._rest is not None)
        return whole / (self._read + len(self._unread)) if self.behind else 1

    @property
    def behind(self) -> bool:
        return bool(self._unread or self._rest)

    def add(self, records: Sequence[bytes]) -> None:
        self.size += len(records)
        events = [record for record in records if record.startswith(EVENTS)]
        self.weight += sum(map(len, events))
        self._unread.extend(() if self.incomplete else events)

    def advance(self, seconds: float) -> None:
        """Replays for about that long, or to the end."""
        until, records = time.monotonic() + seconds, readable_records(self._next_records())
        try:
            while self.behind and time.monotonic() < until:
                with collector_paused():
                    rest = self._rest or unpack_events(next(records), strict=False)
                    events = list(islice(rest, _EVENTS_AT_ONCE))
                self._rest = rest if len(events) == _EVENTS_AT_ONCE else None
                self.trace.take(self._watched(events))
        except PermanentError as error:
            self.incomplete, self._rest = str(error), None
            self._unread.clear()

    def unended(self, interrupted: bool) -> Iterator[tuple[Line, bool]]:
        """Each with whether its node counts it. A killed process could not say that it stopped."""
        for step, report in self.trace.unended():
            status = "ready" if interrupted and report.status == "running" else report.status
            if report.node:
                yield _line(report, status), _is_counted(step)

    def place_of(self, row: int) -> RowPlace | None:
        """Also for a row that the view has yet to come to."""
        if row in self._first:
            own = range(self._first[row], self._last.get(row, self._read) + 1)
        elif self.behind and self.run.batch:
            own = range(0)
        else:
            return None
        return RowPlace(row, own, frozenset(self._common), self._read - (self._rest is not None))

    def _next_records(self) -> Iterator[bytes]:
        while self._unread:
            self._read += 1
            yield from decrypted_records(self.run.id, [self._unread.popleft()])[0]

    def _watched(self, events: Iterable[Event]) -> Iterator[Event]:
        """Notes the changes that neither begin nor end a step, once each has been applied."""
        for event in events:
            yield event
            kind = type(event)
            if kind is Started or kind is Retrying or kind is Waiting:
                self._note_unended(event.path, event.at)
            elif is_common(event):
                self._common.add(self._read)
                for path in event.steps if isinstance(event, Retried) else ():
                    self._note_unended(path, event.at)
            elif kind is Spent and (row := row_of(event.path)) in self._last:
                # A call may be paid for after its step has been dropped.
                self._last[row] = self._read

    def _note_unended(self, path: str, at: float) -> None:
        if report := self.trace.report_at(path):
            self._note(at, _line(report, report.status))

    def _note(self, at: float, line: Line) -> None:
        self.recent.append((at, line))
        self.changes += 1

    def _begun(self, report: StepReport, step: LiveStep) -> None:
        assert self.trace.event
        if report.nests and report.node:
            self._note(self.trace.event.at, _line(report, "running"))
        if report.row and not report.node:
            self._first[report.row] = self._read
        if step.batch or not report.node:
            return
        tally = self.tallies.get(report.node) or self.tallies.setdefault(report.node, Tally())
        owner = step.frame.owner
        if type(owner) is Loop:
            tally.passes = max(tally.passes, owner.passes)
        while type(owner) is Loop:
            owner = owner.frame.owner
        prefix = report.node[: -len(step.node.id)]
        if prefix and type(owner) is Nest and owner.plan:
            self.nested.setdefault(prefix[:-1], owner.plan)
        for edge in step.frame.live_edges(step):
            if edge.source:
                self.taken[prefix + edge.source.id, report.node] += 1

    def _ended(self, report: StepReport, step: LiveStep) -> None:
        if not report.node:
            self._last[report.row or 0] = self._read
            return
        assert report.ended_at is not None
        self.ended.append(line := _line(report, report.status))
        self._note(report.ended_at, line)
        tally = self.tallies.get(report.node) or self.tallies.setdefault(report.node, Tally())
        if type(step) is Batch:
            tally.items = (tally.items or 0) + len(step.items)
        if _is_counted(step):
            tally.statuses[report.status] += 1
        if report.started_at is not None and not report.nests:
            tally.seconds += report.ended_at - report.started_at
            tally.timed += 1


def _is_counted(step: LiveStep) -> bool:
    """As in a run's report, a `for_each` is counted by its items."""
    return not (type(step) is Batch and step.results)


def _line(report: StepReport, status: str) -> Line:
    attempts = report.attempts
    error = report.error or (attempts[-1].error if attempts else None)
    times = (report.ready_at, report.started_at, report.ended_at)
    return (
        report.path,
        report.node,
        report.row,
        report.nests,
        status,
        *times,
        len(attempts),
        error,
    )
