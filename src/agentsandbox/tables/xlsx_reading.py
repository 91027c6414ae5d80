"""Reading Excel workbooks. Importing this needs the `xlsx` extra."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.utils.escape import unescape

from agentsandbox.errors import InputError, did_you_mean
from agentsandbox.tables import limits
from agentsandbox.tables.columns import Wanted, fold
from agentsandbox.tables.grid import Records, has_columns, sample_of, table_of
from agentsandbox.tables.table import Table, bad_file

_ZERO_PADDED = re.compile("00+")

Books = Callable[[bool], Workbook]
"""Gives the workbook, with the results of its formulas in their place or not."""


def read_xlsx(path: Path, sheet: str | None, wanted: Wanted) -> Table:
    # Loading parses all the texts, and a table goes over its rows several times.
    books = cache(partial(_load, path, path.read_bytes()))
    title = _choose_sheet(path, books, sheet, wanted)
    return table_of(path, partial(_records, path, books, title), wanted, pad=True)


def _load(path: Path, data: bytes, results: bool) -> Workbook:
    """From memory, so that no file stays open, and openpyxl does not judge by the suffix."""
    _check_unpacked_size(path, file := BytesIO(data))
    return load_workbook(file, read_only=True, data_only=results)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and the XML parser raise.
        remedy = "Save it again from Excel as .xlsx, with no password."
        raise bad_file(path, f"this is not a readable workbook: {error}.", remedy) from None


def _check_unpacked_size(path: Path, file: BinaryIO) -> None:
    # `zipfile` gives no more of a member than the size that it declares.
    with ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_BYTES:
            raise limits.too_large(path, "unpacked, the workbook is")


def _choose_sheet(path: Path, books: Books, sheet: str | None, wanted: Wanted) -> str:
    """The sheet that was named, else the first visible one that has the expected columns."""
    with _parsing(path):
        book = books(False)
        titles = [each.title for each in book.worksheets]
        visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
        visible = visible or [titles[0]]
    if sheet is not None:
        for title in sorted(titles, key=lambda title: title != sheet):
            if fold(title) == fold(sheet):
                return title
        remedy = f"{did_you_mean(sheet, titles)} Sheets found: {', '.join(titles)}.".lstrip()
        raise bad_file(path, f'there is no sheet "{sheet}".', remedy)
    if len(visible) == 1:
        return visible[0]

    def merit(title: str) -> tuple[bool, bool, bool]:
        sample = sample_of(_records(path, books, title))
        is_wanted = any(wanted.held_by(cells) for _, cells in sample)
        # A cover sheet has lines of text, and nothing side by side.
        return is_wanted, is_wanted or has_columns(sample), bool(sample)

    return max(visible, key=merit)


def _cells(book: Workbook, title: str) -> Iterator[tuple[int, Any]]:
    sheet: Any = book[title]
    sheet.reset_dimensions()  # Some programs declare a size that leaves rows out.
    return enumerate(sheet.iter_rows(), 1)


def _records(path: Path, books: Books, title: str) -> Records:
    with _parsing(path):
        # openpyxl shows formulas or their results, never both; few sheets need the second view.
        results, characters = None, 0
        for line, cells in _cells(books(False), title):
            if any(cell.data_type == "f" for cell in cells):
                if results is None:
                    results = _cells(books(True), title)
                computed = next(row for number, row in results if number == line)
                for cell, result in zip(cells, computed, strict=True):
                    if cell.data_type == "f" and result.value is None and result.data_type == "n":
                        cause = f"cell {cell.coordinate} holds a formula with no saved result."
                        remedy = "Open the workbook in Excel and save it, or type the value in."
                        raise bad_file(path, cause, remedy, line)
                cells = computed
            texts = [_text(cell) for cell in cells]
            # A workbook holds each text once, however many cells show it.
            if (characters := characters + sum(map(len, texts))) > limits.MAX_BYTES:
                raise limits.too_large(path, "by this row, the text of the cells is", line)
            yield line, texts


def _text(cell: Any) -> str:
    """The value as a CSV file would mean it, free of the formats of any one country."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return unescape(value)
        case bool():
            return "true" if value else "false"
        case float() if not (value.is_integer() and abs(value) < 1e15):
            return f"{value:.15g}"  # Excel's precision, so that 0.1 + 0.2 is 0.3.
        case int() | float():
            padded = _ZERO_PADDED.fullmatch(cell.number_format or "")
            return str(int(value)).zfill(len(padded[0]) if padded else 0)
        case datetime() if value.time() == time() and "h" not in cell.number_format.lower():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
