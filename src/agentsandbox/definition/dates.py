"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime

from agentsandbox.values.numerals import DateOrder, plain_digits

# Not `strptime`, whose names follow the process's locale.
_MONTHS = "january february march april may june july august september october november december"
_TIME = r"(?:(?:,? +|T)(?P<hour>\d\d?)(?P<rest>:\d\d\S*))?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR_FIRST = r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?"


def _spelling(day: str) -> re.Pattern[str]:
    return re.compile(day + _TIME, re.ASCII | re.IGNORECASE)


_IN_ANY_ORDER = [
    _spelling(_YEAR_FIRST),
    _spelling(rf"{_DAY}[- ](?P<month>[a-z]{{3,9}})\.?,?[- ](?P<year>\d{{4}})"),
    _spelling(rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})"),
]
_DAY_FIRST = _spelling(r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4})")
_MONTH_FIRST = _spelling(r"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.](?P<year>\d{4})")
_BY_ORDER = {"dmy": [_DAY_FIRST], "mdy": [_MONTH_FIRST], None: [_DAY_FIRST, _MONTH_FIRST]}


def moments(text: str, order: DateOrder | None = None) -> set[datetime]:
    """What the text can mean: one moment for `31/01/2024`, and two for `01/02/2024`."""
    found = set()
    for spelling in _IN_ANY_ORDER + _BY_ORDER[order]:
        if parts := spelling.fullmatch(plain_digits(text)):
            with suppress(ValueError):
                day = date(int(parts["year"]), _month(parts["month"]), int(parts["day"]))
                time = f"{parts['hour']:0>2}{parts['rest']}" if parts["hour"] else "00:00"
                found.add(datetime.fromisoformat(f"{day}T{time}"))
    return found


def _month(word: str) -> int:
    for number, name in enumerate(_MONTHS.split(), 1):
        if name.startswith(word.lower()):
            return number
    return int(word)
