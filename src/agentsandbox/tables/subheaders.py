"""Tells the second row of a header, with units or more names, from the first row of data."""

import re
from collections.abc import Sequence
from pathlib import Path

from agentsandbox.tables.table import bad_file
from agentsandbox.tables.totals import Row, is_number

_IN_BRACKETS = re.compile(r"[(\[（].+[)\]）]")
_NO_VALUE = re.compile(r"[-–—?]*|n\.?/?a\.?|nan|null|none|unknown|tbd|#.+", re.IGNORECASE)
_UNIT = re.compile(r"[$€£¥￥%元个件]|usd|eur|gbp|cny|rmb|jpy|[kmc]?[gm]|pcs|°[cf]", re.IGNORECASE)


def last_line_of_header(path: Path, sample: Sequence[Row]) -> int:
    """`sample` starts at the header. Raises `InputError` if its next row is likely not data."""
    (header_line, names), *rows = sample
    if len(rows) < 2 or len(names) < 2:
        return header_line
    (line, cells), *below = rows
    words = {
        at: word for at, cell in enumerate(cells) if not _NO_VALUE.fullmatch(word := cell.strip())
    }
    over_numbers = [word for at, word in words.items() if _holds_numbers(below, at)]
    if not over_numbers or any(char.isdigit() for word in over_numbers for char in word):
        return header_line
    has_gaps = any(
        not cell.strip() and all(_cell(row, at) for row in below) for at, cell in enumerate(cells)
    )
    if all(_IN_BRACKETS.fullmatch(word) or _UNIT.fullmatch(word) for word in words.values()):
        return line
    # A merged cell over several columns leaves all but the first of them with no name.
    fills_merged = any(at and not _cell(sample[0], at) for at in words)
    only_there = has_gaps and len(over_numbers) == len(words)
    if len(below) > 1 and (fills_merged or only_there or len(set(over_numbers)) > 1):
        cause = "this row has words above columns of numbers, like a second row of the header."
        remedy = f"Give each column one name on line {header_line}, and remove this row. "
        raise bad_file(path, cause, remedy + "If it is data, move it down.", line)
    return header_line


def _cell(row: Row, at: int) -> str:
    return "".join(row[1][at : at + 1]).strip()


def _holds_numbers(rows: Sequence[Row], at: int) -> bool:
    cells = [cell for row in rows if not _NO_VALUE.fullmatch(cell := _cell(row, at))]
    return bool(cells) and all(map(is_number, cells))
