"""The journal's stored format. Whatever a release has written, every later one must read.

A record is one byte for its kind, then an encoded value. The first record is the header, a
batch's rows follow it, and each of the others is a revision or holds the events of one commit.
An event is a list: its code, then its fields in order. New fields go at the end, with a default.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

from agentsandbox.engine import events
from agentsandbox.engine.events import Event, Started, Succeeded
from agentsandbox.errors import StoreError
from agentsandbox.observe.tracing.ids import Origin
from agentsandbox.runtime.sealing import seal, unseal
from agentsandbox.values import decode, encode

HEADER, ROWS, EVENTS, REVISION = b"H", b"R", b"E", b"V"
FORMAT = 2
"""A run's. Format 1 has no `borrowed`, and no patch to a text or to what templates have made."""
_MISSHAPEN = (TypeError, ValueError, LookupError, AttributeError)
"""What taking a record apart raises if it decodes, but to the wrong shape."""

_EVENTS: dict[int, type[Event]] = {
    0: events.Started,
    1: events.Succeeded,
    2: events.Retrying,
    3: events.Failed,
    4: events.Passed,
    5: events.Entered,
    6: events.Expanded,
    7: events.Opened,
    8: events.Defined,
    9: events.Interrupted,
    10: events.Resumed,
    11: events.Cancelled,
    12: events.PastReturn,
    13: events.Waiting,
    14: events.Heard,
    15: events.Retried,
    16: events.Overridden,
    17: events.Blocked,
    18: events.Spent,
    19: events.Refused,
    20: events.Budgeted,
    21: events.Pinned,
}
_LAYOUTS = {
    cls: (code, attrgetter(*(field.name for field in fields(cls)))) for code, cls in _EVENTS.items()
}


@dataclass(slots=True)
class Header:
    fingerprint: str
    sources: dict[str, Any]
    """Each program by its key in the library; "" is the pipeline itself."""
    input: bytes
    """Still encoded, since its classes may come from the pipeline's imports."""
    batch: dict[str, Any] | None
    named: bool
    """Whether the caller chose the run's id."""
    origin: Origin | None = None
    """Its trace, if that cannot be derived from its id."""


@dataclass(slots=True)
class Revision:
    """A retry, a move to an edited definition, or another file for the results."""

    void: list[Any]
    """The path and time of each `Failed` event that no longer counts."""
    sources: dict[str, Any] | None = None
    input: bytes | None = None
    out: str | None = None
    """The file that a batch's rows go to from now on."""


def _damaged(error: Exception) -> StoreError:
    return StoreError(
        f"A record of the run is damaged ({error!r}). Restore the store from a backup. "
        "If a newer AgentSandbox wrote it, upgrade this one."
    )


def pack_revision(revision: Revision) -> bytes:
    return REVISION + encode([revision.void, revision.sources, revision.input, revision.out])


def unpack_revision(record: bytes) -> Revision:
    try:
        return Revision(*decode(record[1:]))
    except _MISSHAPEN as error:
        raise _damaged(error) from error


def pack_header(header: Header) -> bytes:
    parts = [header.fingerprint, header.sources, header.input, header.batch, header.named]
    return HEADER + encode([FORMAT, *parts, *([list(header.origin)] if header.origin else ())])


def unpack_header(record: bytes, run_id: str) -> Header:
    try:
        version, *parts = decode(record[1:])
        if version > FORMAT:
            raise StoreError(
                f'Run "{run_id}" has format {version}, and this AgentSandbox reads up to '
                f"{FORMAT}. Upgrade it."
            )
        header = Header(*parts)
        header.origin = header.origin and Origin(*header.origin)
    except _MISSHAPEN as error:
        raise _damaged(error) from error
    return header


def pack_events(happened: Iterable[Event]) -> bytes:
    rows: list[list[Any]] = []
    for event in happened:
        if type(event) is Started:
            row = [0, event.path, event.at]
        elif type(event) is Succeeded:
            row = [1, event.path, event.at, event.result, event.read or []]
            if event.edits or event.routes or event.given or event.patches or not event.merge:
                # Tuples and keys that are not text would each need an extension.
                patches = event.patches and list(map(list, event.patches.items()))
                edits = list(map(list, event.edits))
                row += (event.merge, edits, list(event.routes), event.given, patches)
        else:
            code, values = _LAYOUTS[type(event)]
            row = [code, *values(event)]
        rows.append(row)
    return EVENTS + seal(encode(rows))


def unpack_events(record: bytes, strict: bool = True) -> Iterator[Event]:
    try:
        for code, *values in decode(unseal(record[1:], strict)):
            if code not in _EVENTS:
                raise StoreError("The run was written by a newer AgentSandbox. Upgrade this one.")
            event = _EVENTS[code](*values)
            if type(event) is Succeeded and event.patches:
                event.patches = dict(event.patches)
            yield event
    except _MISSHAPEN as error:
        raise _damaged(error) from error
