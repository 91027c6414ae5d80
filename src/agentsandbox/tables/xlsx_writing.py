"""Writing Excel workbooks. Importing this needs the `xlsx` extra."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from agentsandbox.tables.cells import as_text
from agentsandbox.tables.table import bad_file

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL = 32_767
LONG_CELLS = "Long cells"

_PIECE = 4_000
"""This many characters fit in a cell even if each becomes an escape of seven."""
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_xlsx(file: BinaryIO, path: Path, grid: Iterable[Sequence[Any]]) -> None:
    book = _Book()
    try:
        for number, values in enumerate(grid, 1):
            if number > MAX_ROWS or len(values) > MAX_COLUMNS:
                cause = f"a sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
                raise bad_file(path, cause, "Write a .csv or .jsonl file instead.")
            book.append(values)
    finally:
        # Also after a failure, since only saving removes openpyxl's own temporary files.
        book.workbook.save(file)


class _Book:
    """A sheet of rows and, if any text is too long for a cell, a second sheet that holds it."""

    def __init__(self) -> None:
        self.workbook = Workbook(write_only=True)
        self._sheet = self.workbook.create_sheet("Sheet1")
        self._long_cells = 0

    def append(self, values: Iterable[Any]) -> None:
        self._sheet.append([self._cell(value) for value in values])

    def _cell(self, value: Any) -> Any:
        if value is None or _is_exact_in_excel(value):
            return value
        text = as_text(value)
        escaped = _escape(text)
        # Excel counts in UTF-16 units.
        if len(escaped) > _PIECE and len(escaped.encode("utf-16-le")) > 2 * MAX_CELL:
            escaped = _escape(text[:_PIECE]) + self._set_aside(text)
        return self._text_cell(escaped)

    def _set_aside(self, text: str) -> str:
        if not self._long_cells:
            self.workbook.create_sheet(LONG_CELLS)
        self._long_cells += 1
        pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
        self.workbook[LONG_CELLS].append([self._text_cell(_escape(piece)) for piece in pieces])
        return f'… [the whole text is in row {self._long_cells} of the sheet "{LONG_CELLS}"]'

    def _text_cell(self, text: str) -> Any:
        if not text.startswith(("=", "#")):
            return text
        cell = WriteOnlyCell(self._sheet, text)
        cell.data_type = "s"  # openpyxl took it for a formula or an error.
        return cell


def _is_exact_in_excel(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is Decimal:
        fits = value.is_finite() and value.adjusted() < 15
        return fits and Decimal(f"{float(value):.15g}") == value
    return type(value) in (int, bool) and abs(value) < 10**15


def _escape(text: str) -> str:
    """Characters that XML cannot hold, in the notation that Excel turns back into them."""
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
