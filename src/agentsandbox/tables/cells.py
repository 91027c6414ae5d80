"""Values as the text of a cell."""

import re
from typing import Any

from agentsandbox.values import to_json
from agentsandbox.values.display import json_text

# Excel in Chinese and Japanese also starts a formula at the full-width signs.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def as_text(value: Any) -> str:
    """Text as it is, `None` as nothing, and any other value as JSON."""
    plain = value if type(value) is str else to_json(value)
    return "" if plain is None else json_text(plain)


def csv_cell(value: Any) -> str | float | None:
    """What to give a CSV writer so that a spreadsheet shows the value and does not run it."""
    kind = type(value)
    if kind is not str:
        if value is None or kind is int or kind is float:
            return value  # type: ignore[no-any-return]
        value = as_text(value)
    text: str = value
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
