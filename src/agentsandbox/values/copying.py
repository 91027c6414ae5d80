"""Private copies, checked to be storable as they are made. Every step passes through here."""

from math import inf
from typing import Any

from agentsandbox.errors import DataError
from agentsandbox.values.kinds import SCALARS, Unstorable
from agentsandbox.values.refusals import Refusal, TooDeep, a_type, unsupported
from agentsandbox.values.registry import kind_of
from agentsandbox.values.sizes import (
    CHARACTERS_PER_ITEM,
    HELD,
    KEEP_IN_A_FILE,
    PER_CONTAINER,
    SMALL,
    TEXTS,
    UNMEASURED,
    Allowance,
    Large,
    Limits,
    TooLarge,
    check_size,
    take,
)

MAX_DEPTH = 200
"""The most levels of nesting in a value. A tuple, a set or an object counts as two or three."""

# From this length, checking the types of a list in C repays the cost of setting that up.
_LONG = 12
# Together, these cannot pass a limit on size.
_FEW_KEYS, _SHORT_TEXT = 1000, 1_000_000


class View:
    """A stand-in for a dict or a list, which is copied as the value behind it."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        self._target = target


def unwrap(value: Any) -> Any:
    """The value behind a view, or the value itself."""
    return value._target if isinstance(value, View) else value


def snapshot(value: Any, where: str = "the value", limits: Limits = HELD) -> Any:
    """A private deep copy, the same as what a store would give back.

    Raises `DataError` for a value that cannot be stored, naming its path from `where`.
    """
    # Most inputs and results are flat and small, and need none of the guards.
    if type(value) is dict and len(value) < _FEW_KEYS:
        copy = value.copy()
        for key in copy:
            if type(key) is not str or (
                type(copy[key]) not in SMALL
                and (type(text := copy[key]) is not str or len(text) > _SHORT_TEXT)
            ):
                break
        else:
            return copy
    elif type(value) in SMALL or (type(value) is str and len(value) < UNMEASURED):
        return value
    try:
        try:
            return (_copy_dict if type(value) is dict else _copy)(value, MAX_DEPTH, [UNMEASURED])
        except Large:
            pass
        check_size(unwrap(value), limits)
        return _copy(value, MAX_DEPTH, [inf])
    except TooLarge as excess:
        raise DataError(f"{where} {excess}. {KEEP_IN_A_FILE}") from None
    except Refusal as refusal:
        raise refusal.error(where) from refusal.__cause__
    except RecursionError:
        raise DataError(f"{where} is nested too deeply to copy from here. Flatten it.") from None


def _copy(value: Any, room: int, left: Allowance) -> Any:
    cls = type(value)
    if cls is dict:
        return _copy_dict(value, room, left)
    if cls is list:
        return _copy_list(value, room, left)
    if cls in TEXTS:
        take(left, len(value) // CHARACTERS_PER_ITEM)
    return value if cls in SCALARS else _copy_object(value, room, left)


def _copy_dict(value: dict[Any, Any], room: int, left: Allowance) -> dict[Any, Any]:
    if not room:
        raise TooDeep(MAX_DEPTH)
    copy, characters = value.copy(), 0
    for key in copy:
        if type(key) is not str and type(key) not in SCALARS:
            take(left, len(copy) + PER_CONTAINER)
            return _copy_keyed_dict(value, room, left)
    for key in copy:
        if type(item := copy[key]) is str:
            characters += len(item)
        elif type(item) not in SMALL:
            try:
                copy[key] = (_copy_list if type(item) is list else _copy)(item, room - 1, left)
            except Refusal as refusal:
                refusal.inside(value, key)
                raise
    # This is `take`, without the call.
    left[0] = rest = left[0] - len(copy) - PER_CONTAINER - characters // CHARACTERS_PER_ITEM
    if rest < 0:
        raise Large
    return copy


def _copy_keyed_dict(value: dict[Any, Any], room: int, left: Allowance) -> dict[Any, Any]:
    """Copy a dict whose keys need copying too."""
    copy = {}
    for key, item in list(value.items()):
        try:
            new_key = _copy(key, room - 1, left)
        except Refusal as refusal:
            refusal.inside_key()
            raise
        try:
            copy[new_key] = _copy(item, room - 1, left)
        except Refusal as refusal:
            refusal.inside(value, key)
            raise
    return copy


def _copy_list(value: list[Any], room: int, left: Allowance) -> list[Any]:
    if not room:
        raise TooDeep(MAX_DEPTH)
    left[0] = rest = left[0] - len(value) - PER_CONTAINER
    if rest < 0:
        raise Large
    copy, characters = value.copy(), 0
    if len(copy) >= _LONG:
        if SMALL.issuperset(map(type, copy)):
            return copy
        if TEXTS.issuperset(map(type, copy)):
            take(left, sum(map(len, copy)) // CHARACTERS_PER_ITEM)
            return copy
        if room > 1 and _is_table(copy, left):
            return list(map(dict.copy, copy))
    for index, item in enumerate(copy):
        if type(item) is str:
            characters += len(item)
        elif type(item) not in SMALL:
            try:
                copy[index] = _copy(item, room - 1, left)
            except Refusal as refusal:
                refusal.inside(value, index)
                raise
    if characters > len(copy) * CHARACTERS_PER_ITEM:
        take(left, characters // CHARACTERS_PER_ITEM)
    return copy


def _is_table(rows: list[Any], left: Allowance) -> bool:
    """Whether every item is a dict from text to scalars, checked without a call for each."""
    characters = 0
    for row in rows:
        if type(row) is not dict:
            return False
        for key in row:
            if type(key) is not str:
                return False
            if type(cell := row[key]) is str:
                characters += len(cell)
            elif type(cell) not in SMALL:
                return False
    take(left, sum(map(len, rows)) + PER_CONTAINER * len(rows) + characters // CHARACTERS_PER_ITEM)
    return True


def _copy_object(value: Any, room: int, left: Allowance) -> Any:
    cls = type(value)
    kind = kind_of(cls)
    if kind is None:
        if isinstance(value, View):
            return _copy(value._target, room, left)
        raise unsupported(value)
    if kind.atomic:
        return value
    if not room:
        raise TooDeep(MAX_DEPTH)
    try:
        return kind.join(cls, _copy(kind.split(value), room - 1, left))
    except Refusal as refusal:
        refusal.inside_object(value, kind)
        raise
    except Unstorable as problem:
        cause = f"is {a_type(value)} {problem.reason}, which cannot be stored"
        raise Refusal(cause, problem.remedy) from None
    except (RecursionError, Large):
        raise
    except Exception as error:
        cause = f"is {a_type(value)}, and copying it raised {error!r}"
        raise Refusal(cause, "Check the functions that save and restore its state.") from error
