"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime

from agentsandbox.values.numerals import plain_digits

# Not `strptime`, whose names follow the process's locale.
_MONTHS = "january february march april may june july august september october november december"
_TIME = r"(?:(?:,? +|T)(?P<hour>\d\d?)(?P<rest>:\d\d\S*))?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR_FIRST = r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?"
_SPELLINGS = [
    re.compile(spelling + _TIME, re.ASCII | re.IGNORECASE)
    for spelling in (
        _YEAR_FIRST,
        r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4})",
        r"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.](?P<year>\d{4})",
        rf"{_DAY}[- ](?P<month>[a-z]{{3,9}})\.?,?[- ](?P<year>\d{{4}})",
        rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})",
    )
]


def moments(text: str) -> set[datetime]:
    """What the text can mean: one moment for `31/01/2024`, and two for `01/02/2024`."""
    found = set()
    for spelling in _SPELLINGS:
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
