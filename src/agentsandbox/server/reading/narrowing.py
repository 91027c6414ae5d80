"""One row's part of a batch's journal, which is all that a look at one of its steps needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from agentsandbox.engine.events import Defined, Event, Expanded, Opened
from agentsandbox.runtime.history import History
from agentsandbox.runtime.inspection.standins import readable_records
from agentsandbox.runtime.records import EVENTS, pack_events, unpack_events


@dataclass(frozen=True, slots=True)
class RowPlace:
    """Which records of events, counted from 1, can have to do with a row."""

    row: int
    own: range
    common: frozenset[int]
    known: int
    """Any later one may."""


def is_common(event: Event) -> bool:
    """A nested pipeline is defined by the first row that needs it."""
    kind = type(event)
    return not event.path or kind is Defined or (event.path == "rows" and kind is not Opened)


def narrowed(history: History, place: RowPlace) -> History:
    """It opens only that row, so it must be traced `alone`."""
    opening = [record for record in history.records if not record.startswith(EVENTS)]
    return History(history.run_id, [*opening, pack_events(_events(history, place))])


def _events(history: History, place: RowPlace) -> Iterator[Event]:
    numbered = enumerate((it for it in history.records if it.startswith(EVENTS)), 1)
    wanted = (it for n, it in numbered if n in place.own or n in place.common or n > place.known)
    prefix = f"rows[{place.row - 1}]"
    for record in readable_records(wanted):
        for event in unpack_events(record, strict=False):
            if type(event) is Defined:
                yield replace(event, path="")
            elif event.path.startswith(prefix) or is_common(event):
                yield event
                if type(event) is Expanded and event.path == "rows":
                    yield Opened(event.path, event.at)
