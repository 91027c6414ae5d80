"""From a grid of cells, as in a CSV file or a sheet, to a header and named rows."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from agentsandbox.tables.columns import Wanted, fold
from agentsandbox.tables.subheaders import last_line_of_header
from agentsandbox.tables.table import Rows, Table, bad_file
from agentsandbox.tables.totals import Totals

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""
Records = Generator[Record, None, None]

SAMPLE_SIZE = 50
"""The header is among this many rows that are not blank."""

_NUMBER = re.compile(r"[\d\s.,:/+-]+")


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def sample_of(records: Records) -> list[Record]:
    with closing(records):
        return list(islice((each for each in records if not is_blank(each[1])), SAMPLE_SIZE))


def find_header(sample: Sequence[Record], wanted: Wanted) -> int:
    """The position of the header in a sample that is not empty."""
    for at, (_, cells) in enumerate(sample):
        if wanted.held_by(cells):
            below = sample[at + 1][1] if at + 1 < len(sample) else []
            # The title "Feedback" may stand above a column of the same name.
            is_title = _filled(cells) == 1 < _filled(below) and wanted.held_by(below)
            if is_title:
                return at + 1
            # A mere optional name may as well be a word in the data.
            outgrows = all(_filled(above) < max(2, _filled(cells)) for _, above in sample[:at])
            if wanted.expect or outgrows or at <= _first_under_titles(sample):
                return at
    # Failing that, an error is clearest about the row that has most of the expected names.
    expected = set(map(fold, wanted.expect))
    hits = [len(expected.intersection(map(fold, cells))) for _, cells in sample]
    return hits.index(max(hits)) if any(hits) else _first_under_titles(sample)


def has_columns(sample: Sequence[Record]) -> bool:
    return any(_filled(cells) > 1 for _, cells in sample)


def share_as_wide(sample: Sequence[Record], at: int) -> float:
    """The share of the rows from `at` down that have as many cells as that row."""
    width = len(sample[at][1])
    return sum(len(cells) == width for _, cells in sample[at:]) / (len(sample) - at)


def _first_under_titles(sample: Sequence[Record]) -> int:
    """The first row that reads as names and has only titles above it; else the very first."""
    for at in range(1, len(sample)):
        cells = sample[at][1]
        if _filled(cells) < 2 or _is_prose(cells):
            continue
        if all(_is_title(sample, above, at) for above in range(at)):
            first_name = next(cell for cell in cells if cell.strip())
            if _NUMBER.fullmatch(first_name):
                return 0
            if share_as_wide(sample, at) > 0.5 and not _is_title(sample, at, at + 1):
                return at
    return 0


def _is_title(sample: Sequence[Record], at: int, header_at: int) -> bool:
    if header_at == len(sample):
        return False
    (line, cells), (header_line, header) = sample[at], sample[header_at]
    set_apart = header_line - line > header_at - at
    return (
        _filled(cells) == 1
        or (set_apart and _filled(cells) < _filled(header))
        or (_is_prose(cells) and len(cells) != len(header))
    )


def _is_prose(cells: Sequence[str]) -> bool:
    """Whether this is a sentence that was split at its commas."""
    return len(cells) > 1 and cells[1].startswith(" ")


def _filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def table_of(path: Path, read: Callable[[], Records], wanted: Wanted, *, pad: bool) -> Table:
    """The table in the records. With `pad`, a short row ends in empty cells and is no error."""
    sample = sample_of(read())
    if not sample:
        raise bad_file(path, "the file is empty.", "It needs a header row, then the data.")
    at = find_header(sample, wanted)
    header_line = sample[at][0]
    names = wanted.respell(_names(sample[at:]), path, header_line)
    columns = [name for name in names if name]
    wanted.require(columns, path, header_line)
    width, last_line = len(names), last_line_of_header(path, sample[at:])
    has_gaps = len(columns) < width

    def fit(cells: list[str], line: int) -> list[str]:
        if (len(cells) < width and not pad) or not is_blank(cells[width:]):
            remedy = (
                "Give each column a name in the header."
                if pad
                else "Give it one cell per column, and put quotes around text that holds "
                "the separator or a line break."
            )
            while len(cells) > width and not cells[-1].strip():
                cells.pop()
            count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            cause = f"this row has {count}, but the header on line {header_line} has {width}."
            raise bad_file(path, cause, remedy, line)
        cells = cells[:width] + [""] * (width - len(cells))
        for position, (name, cell) in enumerate(zip(names, cells, strict=True), 1):
            if not name and cell.strip():
                cause = f"column {position} has a value but no name."
                raise bad_file(path, cause, f"Name it on line {header_line}.", line)
        return [cell for name, cell in zip(names, cells, strict=True) if name]

    # Joined files and printed pages repeat it. In a single column, the name may be a value.
    repeated = sample[at][1] if len(columns) > 1 else None

    def body() -> Records:
        with closing(read()) as records:
            for line, cells in records:
                if line <= last_line or (not (cells and cells[0].strip()) and is_blank(cells)):
                    continue
                if cells != repeated:
                    yield line, fit(cells, line) if has_gaps or len(cells) != width else cells

    def rows() -> Rows:
        with closing(body()) as records, closing(body()) as behind:
            totals = Totals(path, behind)
            for line, cells in records:
                if not totals.holds(line, cells):
                    yield line, dict(zip(columns, cells, strict=True))

    return Table(columns, rows)


def _names(sample: Sequence[Record]) -> list[str]:
    """The first row's names, up to the last. A gap stays "" unless there is data under it."""
    names = [" ".join(cell.split()) for cell in sample[0][1]]
    while not names[-1]:
        names.pop()
    for at, name in enumerate(names):
        if not name and any(not is_blank(cells[at : at + 1]) for _, cells in sample):
            names[at] = f"column_{at + 1}"
    return names
