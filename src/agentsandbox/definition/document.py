"""A value read from somewhere, with the line and the spelling of each of its parts."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from agentsandbox.errors import PipelineError, Problem
from agentsandbox.values.sizes import (
    HELD,
    KEEP_IN_A_FILE,
    UNMEASURED,
    Allowance,
    Large,
    TooLarge,
    check_size,
    take,
)

Where = tuple[str | int, ...]
"""The keys and positions that lead to a part of a document, such as `("modules", 3, "next")`."""

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
MAX_NODES = 1_000_000

_SCALARS = frozenset({str, int, float, bool, type(None)})


@dataclass(slots=True)
class Document:
    """What a YAML file, a JSON file or a dict holds."""

    value: Any = None
    name: str | None = None
    """The file, as the user typed it."""
    lines: dict[Where, int] = field(default_factory=dict)
    spellings: dict[Where, str] = field(default_factory=dict)
    """Numbers and booleans as they were typed: `007`, `1.10`, `TRUE`."""
    problems: list[Problem] = field(default_factory=list)
    """Mistakes that did not stop the reading, so that they are reported with the later ones."""
    checked: bool = False
    """Whether its value is the `data` of a definition, and so has no mistakes."""

    def problem(self, where: Where, cause: str, remedy: str = "") -> Problem:
        """A problem on the line of the deepest part of `where` that exists."""
        while where and where not in self.lines:
            where = where[:-1]
        return Problem(cause, remedy, self.name, self.lines.get(where))

    def report(self, where: Where, cause: str, remedy: str = "") -> None:
        self.problems.append(self.problem(where, cause, remedy))

    def at(self, where: Where) -> Any:
        """The part at `where`, or None if there is none."""
        part = self.value
        try:
            for step in where:
                part = None if isinstance(part, str) else part[step]
        except (LookupError, TypeError):
            return None
        return part

    def as_text(self, value: Any, where: Where) -> Any:
        """`value` as it was typed, if it is a number or was read as a boolean; else unchanged."""
        if where in self.spellings:
            return self.spellings[where]
        return str(value) if type(value) in (int, float) else value


def too_deep(name: str | None, line: int | None = None) -> Problem:
    return Problem(
        f"lists and mappings are nested more than {MAX_DEPTH} deep.",
        "Flatten them, and make sure that none contains itself.",
        name,
        line,
    )


def too_many_values(name: str, line: int) -> Problem:
    return Problem(
        f"there are more than {MAX_VALUES:,} values, counting each alias as what it stands for.",
        "Keep large data in a file of its own, and read it in a step.",
        name,
        line,
    )


def repeated_key(key: object, name: str, line: int, first_line: int) -> Problem:
    return Problem(
        f'the key "{key}" is repeated; it is also on line {first_line}.',
        'Keep one of them. If a new list item starts here, put "- " before it.',
        name,
        line,
    )


def private_copy(value: Any) -> Any:
    """A deep copy in plain dicts and lists, several times faster than `deepcopy`."""
    with suppress(Large):
        return _copy(value, 1, [UNMEASURED])
    try:
        check_size(value, HELD)
        return _copy(value, 1, [float("inf")])
    except TooLarge as excess:
        raise PipelineError(Problem(f"the pipeline {excess}.", KEEP_IN_A_FILE)) from None
    except RecursionError:
        raise PipelineError(too_deep(None)) from None


def _copy(value: Any, depth: int, left: Allowance) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if depth > MAX_DEPTH:
        raise PipelineError(too_deep(None))
    if kind is dict or (isinstance(value, Mapping) and kind not in (Counter, defaultdict)):
        take(left, len(value))
        copy = dict(value)
        for key, item in copy.items():
            if type(item) not in _SCALARS:
                copy[key] = _copy(item, depth + 1, left)
        return copy
    if kind is tuple or isinstance(value, list):
        take(left, len(value))
        items = [_copy(item, depth + 1, left) for item in value]
        return tuple(items) if kind is tuple else items
    try:
        return deepcopy(value)
    except TypeError:
        # A lock or a connection: whatever has to store it refuses it, and can say where it is.
        return value
