"""Tells a row of totals from data, such as a customer called Total."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from agentsandbox.tables.table import bad_file
from agentsandbox.values.numerals import Mark, read_with

Row = tuple[int, list[str]]

_WORDS = "totals?|totaal|totale|sum|summe|gesamt|итого"
_ONLY_EVER_LABELS = (
    "(?:sub|grand)[- ]?totals?|(?:zwischen|gesamt)summe|sous-total|total général"
    "|[合总總小共] *[计計]"
)
_LABEL = re.compile(rf"\W*(?:({_ONLY_EVER_LABELS})|(?:.{{1,40}} )?(?:{_WORDS}))\W*", re.IGNORECASE)
_NOT_DIGITS = " $€£¥￥元%"
_MARKS: tuple[Mark, ...] = (".", ",")
_LONGEST = 60


def number_in(cell: str, mark: Mark) -> Decimal | None:
    """Also with a currency's sign, and with the brackets of a negative amount."""
    text = cell.strip(_NOT_DIGITS)
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip(_NOT_DIGITS)}"
    number = read_with(mark, text) if len(text) < _LONGEST else None
    return Decimal(number) if number else None


def is_number(cell: str) -> bool:
    return any(number_in(cell, mark) is not None for mark in _MARKS)


@dataclass(slots=True)
class _Tally:
    """Of some rows, by column. Each is added up under both decimal marks."""

    rows: int = 0
    filled: Counter[int] = field(default_factory=Counter)
    sums: dict[tuple[int, Mark], Decimal] = field(default_factory=dict)

    def add(self, cells: Sequence[str]) -> None:
        self.rows += 1
        for at, cell in enumerate(cells):
            self.filled[at] += bool(cell.strip())
            for mark in _MARKS:
                if number := number_in(cell, mark):
                    self.sums[at, mark] = self.sums.get((at, mark), 0) + number

    def comes_to(self, at: int, cell: str) -> bool:
        for mark in _MARKS:
            if (total := number_in(cell, mark)) and (at, mark) in self.sums:
                last_digit = Decimal(1).scaleb(int(total.as_tuple().exponent))
                if 2 * abs(total - self.sums[at, mark]) <= last_digit:
                    return True
        return False


class Totals:
    """For one pass over a table. It adds up on a pass of its own, which most tables never need."""

    def __init__(self, path: Path, rows: Iterator[Row]) -> None:
        self._path, self._behind = path, rows
        self._next: Row | None = None
        self._all, self._group = _Tally(), _Tally()

    def holds(self, line: int, cells: list[str]) -> bool:
        """Whether the row is certainly one of totals. Raises `InputError` if it is likely to be."""
        first = cells[0] or next(filter(None, cells))
        if len(first) > _LONGEST or not (label := _LABEL.fullmatch(first)):
            return False
        others = {at: cell for at, cell in enumerate(cells) if cell.strip(" -–—") and cell != first}
        if not others or not all(map(is_number, others.values())):
            return False
        is_last = self._catch_up(line)
        if self._judge(line, cells, others, is_last or bool(label[1])):
            self._group = _Tally()
            return True
        self._count(cells)
        return False

    def _judge(self, line: int, cells: list[str], numbers: dict[int, str], apt: bool) -> bool:
        """`apt` is whether its place or its label is what only totals usually have."""
        above = self._all
        adds_up = {
            tally.rows: sum(tally.comes_to(at, cell) for at, cell in numbers.items())
            for tally in (above, self._group)
        }
        rows = max((rows for rows in adds_up if adds_up[rows] == len(numbers)), default=0)
        has_gaps = any(
            above.filled[at] == above.rows > 0 and not cell.strip(" -–—")
            for at, cell in enumerate(cells)
        )
        # Two numbers add up to a third too often for that alone to prove anything.
        if rows and (has_gaps or (apt and rows > 1 and rows * len(numbers) > 2)):
            return True
        if rows > 2 or (apt and (has_gaps or (above.rows > 1 and any(adds_up.values())))):
            cause = "this row looks like the totals of those above it, but that is not certain."
            raise bad_file(
                self._path, cause, "Remove it. If it is data, make it the first row.", line
            )
        return False

    def _catch_up(self, line: int) -> bool:
        """Counts the rows above that one, and says whether it is the last."""
        row = self._next or next(self._behind)
        while row[0] < line:
            self._count(row[1])
            row = next(self._behind)
        self._next = next(self._behind, None)
        return self._next is None

    def _count(self, cells: list[str]) -> None:
        self._all.add(cells)
        self._group.add(cells)
