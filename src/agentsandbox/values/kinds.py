"""The one description of a storable type that copying, comparing and encoding all follow.

Scalars, lists and dicts are plain. Every other value has a kind, which splits it into simpler
parts and joins them again. A copy is a split and a join, and so is a trip through the store,
which is why the two cannot disagree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, unique
from typing import Any, Literal

SCALARS: frozenset[type] = frozenset({type(None), bool, int, float, str, bytes})
"""Exact types that are immutable and always storable."""


@unique
class Code(IntEnum):
    """MessagePack extension codes. They are stored: add new ones, never change or reuse one."""

    BIG_INT = 1
    SURROGATE_TEXT = 2
    KEYED_DICT = 3
    NESTED = 4

    TUPLE = 10
    SET = 11
    FROZENSET = 12
    COUNTER = 13
    ORDERED_DICT = 14
    DEFAULT_DICT = 15
    DEQUE = 16

    DATE = 20
    TIME = 21
    DATETIME = 22
    TIMEDELTA = 23
    TIMEZONE = 24
    ZONE_INFO = 25
    PYDANTIC_OFFSET = 26

    DECIMAL = 30
    UUID = 31
    PATH = 32
    PURE_POSIX_PATH = 33
    PURE_WINDOWS_PATH = 34

    ENUM = 40
    NAMEDTUPLE = 41
    ATTRIBUTES = 42
    MODEL = 43
    OWN_STATE = 44
    REGISTERED = 45
    PYDANTIC_URL = 46
    CARRIED = 47


@dataclass(frozen=True, slots=True)
class Kind:
    """How the values of one family of types are taken apart and put together."""

    code: Code
    split: Callable[[Any], Any]
    """From a value to its parts, which may share what they hold with the value."""
    join: Callable[[Any, Any], Any]
    """From a class and parts to a value, which may keep the parts."""
    accepts: Callable[[type], bool] | None = None
    """For a family of users' classes, which are stored by name: whether a class belongs to it."""
    atomic: bool = False
    """Immutable all the way down and always storable, so it needs no copy."""
    reached_by: Literal["item", "attribute"] | None = None
    """How a user's code reaches the parts, if it can. Errors spell their paths this way."""
    wrapped: bool = False
    """The parts are a list of containers, a level that does not show in a path."""
    pack: Callable[[Any], bytes] | None = None
    """From a value to its extension's payload, if that is not its encoded parts."""


class Carried:
    """Stands for an object whose class only other processes have; see `carrying`."""

    _exact = _data = b""
    """The encodings of the object, and of its data as that was made."""


class Unstorable(Exception):
    """Raised by `split` for a value whose type is storable though the value is not."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason)
        self.reason, self.remedy = reason, remedy


def refuse_attributes(value: object) -> None:
    """Refuse a container with attributes set on it, which its items alone would lose."""
    if getattr(value, "__dict__", None):
        raise Unstorable("with attributes of its own", "Keep them in a dataclass beside it.")
