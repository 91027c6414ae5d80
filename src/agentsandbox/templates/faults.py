"""What goes wrong inside a template, and how it becomes a `TemplateError`."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from agentsandbox.errors import TemplateError

_LONGEST_QUOTE = 120
_LONGEST_VALUE = 40


class MissingName(TemplateError):
    """A template reads the top-level name `name`, which has no value."""

    def __init__(
        self, cause: str, remedy: str = "", where: tuple[str | int, ...] = (), name: str = ""
    ) -> None:
        super().__init__(cause, remedy, where)
        self.name = name


class Fault(Exception):
    """A mistake met by code that does not know which template it serves."""

    def __init__(self, cause: str, remedy: str = "", line: int | None = None) -> None:
        self.cause, self.remedy, self.line = cause, remedy, line


class Absent(Fault):
    """A name, field or item is not there: the one fault that `default` and `is defined` catch."""

    def explain(self) -> Fault:
        """The fault as it is reported. Subclasses put off costly wording until it is needed."""
        return self


class AbsentName(Absent):
    def __init__(self, name: str) -> None:
        self.name = name


BAD_VALUE = (TypeError, ValueError, ArithmeticError, LookupError)
"""How Python refuses a value. `DataError` is none of these, so it passes through."""

FAILURES = (Fault, RecursionError, *BAD_VALUE)


def report(error: Exception, source: str) -> TemplateError:
    """The error that users see for one of `FAILURES`, met in the template `source`."""
    if isinstance(error, AbsentName):
        return _missing_name(error.name, source)
    if isinstance(error, Absent):
        fault = error.explain()
    elif isinstance(error, Fault):
        fault = error
    elif isinstance(error, RecursionError):
        fault = Fault("it is nested too deeply", "Split it up, or do this work in a module.")
    else:
        fault = Fault(reason(error))
    cause = fault.cause
    if "secrets" in source:
        # A secret that a filter has changed would no longer be recognised and masked.
        cause = re.sub(r'the text ".*"', "a text", cause)
    return TemplateError(f"In {_quote(source, fault.line)}, {cause}.", fault.remedy)


def _missing_name(name: str, source: str) -> MissingName:
    remedy = f"If it may be absent, write `{name} | default(...)`."
    if hyphenated := re.search(rf"\b({name}(?:-\w+)+)_output\b", source):
        remedy = f'A hyphen subtracts: write `outputs["{hyphenated[1]}"]`.'
    elif re.search(rf"[=!]=\s*{name}\b", source):
        remedy = f'If you mean the text, put it in quotes: "{name}".'
    read = re.search(rf"\{{[{{%][^{{}}]*?\b{name}\b", source)
    line = source.count("\n", 0, read.end()) + 1 if read else None
    return MissingName(f'In {_quote(source, line)}, "{name}" is not defined.', remedy, name=name)


def _quote(source: str, line: int | None) -> str:
    lines = source.split("\n")
    place = ""
    if line and len(source) > _LONGEST_QUOTE and 1 < len(lines) >= line:
        source, place = lines[line - 1], f" (line {line} of the template)"
    text = " ".join(part.strip() for part in source.strip().splitlines())
    if len(text) > _LONGEST_QUOTE:
        # The prose before the first tag says least about what failed.
        start = max(text.find("{{") - 20, 0)
        end = start + _LONGEST_QUOTE
        text = ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
    return f"`{text}`{place}" if text else "an empty text"


def reason(error: Exception) -> str:
    """Python's own words, unless they are so long that they must hold a value."""
    if isinstance(error, ZeroDivisionError):
        return "division by zero"
    if isinstance(error, OverflowError):
        return "a number is too large"
    words = str(error).rstrip(".")
    return words if 0 < len(words) <= 100 else type(error).__name__


def describe(value: Any) -> str:
    """A value in a few words. Text is shown whole or not at all: half a secret escapes masking."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        if len(value) <= _LONGEST_VALUE and value.isprintable():
            return f'the text "{value}"'
        return f"a text of {len(value):,} characters"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a large number"
    if isinstance(value, int | float | Decimal):
        return f"the number {value}" if len(str(value)) <= _LONGEST_VALUE else "a long number"
    if isinstance(value, list | tuple):
        return f"a list of {len(value):,} item{'' if len(value) == 1 else 's'}"
    if isinstance(value, Mapping):
        return "a mapping"
    return f"a value of type {type(value).__name__}"
