"""CSV and TSV."""

import codecs
import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from agentsandbox.errors import InputError, code_fence
from agentsandbox.tables.cells import csv_cell
from agentsandbox.tables.columns import Wanted, fold
from agentsandbox.tables.disk import open_text
from agentsandbox.tables.grid import (
    Records,
    find_header,
    sample_of,
    share_as_wide,
    table_of,
)
from agentsandbox.tables.table import Table, bad_file

MAX_CELL = 32_000_000
SEPARATORS = ",;\t"

_NO_SEPARATOR = "\uffff"
"""Not a character, so it splits nothing: the commas in a file of one column are text."""
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_ROWS_PER_WRITE = 500


def read_delimited(path: Path, usual: str, encoding: str, wanted: Wanted) -> Table:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    with open_text(path, encoding) as file:
        first_line = file.readline()
    if "\0" in first_line:
        remedy = "If it is UTF-16, pass --encoding utf-16-le, or set `encoding`."
        raise bad_file(path, "this line holds zero bytes, so it is not text.", remedy, 1)
    if first_line.startswith("```"):
        raise InputError(code_fence(str(path), 1))
    if declared := _SEPARATOR_LINE.fullmatch(first_line):
        read = partial(_records, path, encoding, declared[1], skip=1)
    else:
        read = partial(_records, path, encoding, _separator(path, usual, encoding, wanted))
    if sample := sample_of(read(strict=False)):
        later_names = sample[find_header(sample, wanted)][1][1:]
        # Whoever types a space after each separator of the header does not mean it as data.
        if later_names and all(name.startswith(" ") for name in later_names):
            read = partial(read, spaced=True)
    return table_of(path, read, wanted, pad=False)


def _separator(path: Path, usual: str, encoding: str, wanted: Wanted) -> str:
    """The separator under which the start of the file makes the best table."""
    expected = set(map(fold, wanted.expect))

    def merit(separator: str) -> tuple[float, ...]:
        sample = sample_of(_records(path, encoding, separator, strict=False))
        if not sample:
            return ()
        at = find_header(sample, wanted)
        line, header = sample[at]
        names_found = len(expected.intersection(map(fold, header)))
        if len(header) == 1:
            return (names_found, False)
        return (names_found, True, share_as_wide(sample, at) > 0.5, -line, len(header))

    # The first wins a tie, so a header that nothing splits leaves the rows whole too.
    return max(dict.fromkeys(_NO_SEPARATOR + usual + SEPARATORS), key=merit)


def _records(
    path: Path,
    encoding: str,
    separator: str,
    *,
    skip: int = 0,
    strict: bool = True,
    spaced: bool = False,
) -> Records:
    with open_text(path, encoding) as file:
        reader = csv.reader(
            islice(file, skip, None), delimiter=separator, strict=strict, skipinitialspace=spaced
        )
        line = first = skip + 1
        try:
            for cells in reader:
                yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            if not strict:
                return
            cause = (
                f"a cell is longer than {MAX_CELL:,} characters, or its quote is not closed."
                if "limit" in str(error)
                else "a quote that opens a cell in this row is not closed at the cell's end."
            )
            remedy = 'Put quotes around the whole cell, and write each quote inside it twice ("").'
            raise bad_file(path, cause, remedy, line) from None


def write_delimited(file: BinaryIO, separator: str, grid: Iterable[Sequence[Any]]) -> None:
    """Excel needs a byte-order mark for all but ASCII; scripts are better off without one."""
    rows = iter(grid)
    all_ascii = True
    # The mark comes first but is known last, so the text waits on the same disk.
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as body:
        while batch := [list(map(csv_cell, row)) for row in islice(rows, _ROWS_PER_WRITE)]:
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=separator).writerows(batch)
            text = buffer.getvalue()
            all_ascii = all_ascii and text.isascii()
            body.write(text.encode(errors="backslashreplace"))
        if not all_ascii:
            file.write(codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)
