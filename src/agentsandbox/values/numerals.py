"""Numbers as people in different countries write them."""

import re
from typing import Literal

Mark = Literal[".", ","]
"""What stands before the decimals."""
DateOrder = Literal["dmy", "mdy"]
"""Whether the day or the month comes first in a date such as `02.01.2026`."""

# Not NFKC, which would turn 10² into 102.
_PLAIN = str.maketrans("０１２３４５６７８９．，＋－−\u00a0\u202f’", "0123456789.,+--  '")


def plain_digits(text: str) -> str:
    """Without full-width digits, typographic signs, and spaces around it."""
    return text.translate(_PLAIN).strip()


def read_with(mark: Mark, text: str) -> str | None:
    """The number as `-1234.5`, if the text is one where `mark` stands before the decimals."""
    between = "[, ']" if mark == "." else "[. ']"
    grouped = rf"[1-9]\d{{0,2}}({between})\d{{3}}(?:\2\d{{3}})*"
    found = re.fullmatch(rf"([-+]?(?:\d+|{grouped}))(?:[{mark}](\d+))?", plain_digits(text), re.A)
    if not found:
        return None
    whole = found[1].replace(found[2] or " ", "")
    return f"{whole}.{found[3]}" if found[3] else whole


def readings(text: str) -> set[str]:
    """The numbers that the text can mean: one for `12,5`, and two for `1,234`."""
    return {number for number in (read_with(".", text), read_with(",", text)) if number}
