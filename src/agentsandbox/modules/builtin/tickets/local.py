"""`system: local`: a CSV file with one ticket per step, however often that is repeated."""

import codecs
import csv
import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from agentsandbox.errors import PermanentError
from agentsandbox.modules.builtin.tickets.config import TicketConfig
from agentsandbox.modules.builtin.wording import gist, rendered
from agentsandbox.modules.builtin.writers import Appender
from agentsandbox.modules.step import Step
from agentsandbox.tables.cells import as_text, csv_cell
from agentsandbox.tables.columns import fold
from agentsandbox.tables.delimited import SEPARATORS
from agentsandbox.tables.grid import SAMPLE_SIZE
from agentsandbox.tables.ledger import Ledger, record_id

COLUMNS = ("ticket_id", "summary", "description", "priority", "labels", "run_id", "step", "created")

_HEADER = codecs.BOM_UTF8 + ",".join(COLUMNS).encode() + b"\r\n"
_BY_FOLDED = {fold(column): column for column in COLUMNS}


async def add(config: TicketConfig, input_data: Any, step: Step) -> str:
    """Gives the ticket's id, once it is on the disk."""
    labels = config.labels if isinstance(config.labels, list) else [config.labels]
    given = "summary" in config.model_fields_set
    ticket = {
        "ticket_id": record_id("T", step.key),
        "summary": as_text(rendered(config.summary)) if given else gist(input_data),
        "description": as_text(rendered(config.description)),
        "priority": as_text(config.priority),
        "labels": ", ".join(map(as_text, labels)),
        "run_id": step.run_id,
        "step": step.path,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    path = step.folder / config.path if config.path else Path.cwd() / "tickets.csv"
    file = step.resource(f"tickets {path}", lambda: Appender(partial(_open_ledger, path)))
    await file.add(ticket, step)
    return ticket["ticket_id"]


def _open_ledger(path: Path) -> Ledger[dict[str, str]]:
    if path.suffix.lower() != ".csv":
        raise PermanentError(f"Tickets are kept as CSV, so {path} needs a name that ends in .csv.")
    return Ledger(path, partial(_TicketLayout, path))


class _TicketLayout:
    """Rows that follow the file's own header, whose separator and order a person may change.

    Every cell is quoted, which makes a row that was cut short recognisable wherever the cut is.
    """

    def __init__(self, path: Path, head: bytes) -> None:
        self._separator, self._columns = _read_header(path, head)
        # A quote opens a cell only at the cell's start; elsewhere it is text, as in 5" screen.
        cell = rf'(?>"[^"]*(?:""[^"]*)*"(?!")|(?!"))[^{self._separator}\n]*+'
        more = f"(?:{self._separator}{cell})"
        self._rows = re.compile(rf"(?>{cell}{more}*\n)*".encode())
        self._full_row = re.compile(rf"{cell}{more}{{{len(self._columns) - 1},}}".encode())

    def whole(self, data: bytes) -> int:
        rows = self._rows.match(data)
        return rows.end() if rows else 0

    def is_torn(self, tail: bytes) -> bool:
        if _HEADER.startswith(tail):
            return True
        if self._columns[0] == "ticket_id":
            is_ticket = b'"T-'.startswith(tail[:3]) or (tail[:2] == b"T-" and b"\n" not in tail)
        else:
            is_ticket = tail.startswith(b'"')
        lacks_time = self._columns[-1] == "created" and tail.endswith(self._separator.encode())
        return is_ticket and (lacks_time or not self._full_row.fullmatch(tail))

    def render(self, records: Sequence[dict[str, str]], *, first: bool) -> bytes:
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=self._separator, quoting=csv.QUOTE_ALL)
        writer.writerows([csv_cell(each.get(name)) for name in self._columns] for each in records)
        return (_HEADER if first else b"") + buffer.getvalue().encode(errors="backslashreplace")


def _read_header(path: Path, head: bytes) -> tuple[str, list[str]]:
    """The file's separator and columns, with "" for each column that a person has added."""
    if _HEADER.startswith(head):
        return ",", list(COLUMNS)
    for line in head.decode(errors="replace").split("\n", SAMPLE_SIZE)[:SAMPLE_SIZE]:
        for separator in SEPARATORS:
            names = re.findall(rf'(?:^|{separator})((?:"[^"]*"|[^{separator}])*)', line)
            columns = [_BY_FOLDED.get(fold(name.replace('"', "")), "") for name in names]
            if "ticket_id" in columns and "summary" in columns:
                return separator, columns
    raise PermanentError(
        f'{path} is not a UTF-8 file of tickets, with the columns "ticket_id" and "summary". '
        "Move it away, or give the node another `path`."
    )
