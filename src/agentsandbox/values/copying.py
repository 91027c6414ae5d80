"""Private copies, checked to be storable as they are made. Every step passes through here."""

from typing import Any

from agentsandbox.errors import DataError
from agentsandbox.values.kinds import SCALARS, Unstorable
from agentsandbox.values.refusals import Refusal, TooDeep, a_type, unsupported
from agentsandbox.values.registry import kind_of
from agentsandbox.values.sizes import (
    KEEP_IN_A_FILE,
    PER_CONTAINER,
    TOO_LARGE,
    UNMEASURED,
    Allowance,
    Large,
    copy_if_it_fits,
    take,
)

MAX_DEPTH = 200
"""The most levels of nesting in a value. A tuple, a set or an object counts as two or three."""

# From this length, checking the types of a list in C repays the cost of setting that up.
_LONG = 12


class View:
    """A stand-in for a dict or a list, which is copied as the value behind it."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        self._target = target


def unwrap(value: Any) -> Any:
    """The value behind a view, or the value itself."""
    return value._target if isinstance(value, View) else value


def snapshot(value: Any, where: str = "the value") -> Any:
    """A private deep copy, the same as what a store would give back.

    Raises `DataError` for a value that cannot be stored, naming its path from `where`.
    """
    cls = type(value)
    # Most inputs and results are flat, and need none of the guards.
    if cls is dict:
        copy = value.copy()
        for key in copy:
            if type(key) is not str or type(copy[key]) not in SCALARS:
                break
        else:
            return copy
    elif cls in SCALARS:
        return value
    try:
        try:
            return _copy(value, MAX_DEPTH, [UNMEASURED])
        except Large:
            pass
        return _copy_large(unwrap(value))
    except Large:
        raise DataError(f"{where} {TOO_LARGE}. {KEEP_IN_A_FILE}") from None
    except Refusal as refusal:
        raise refusal.error(where) from refusal.__cause__
    except RecursionError:
        raise DataError(f"{where} is nested too deeply to copy from here. Flatten it.") from None


def _copy_large(value: Any) -> Any:
    return copy_if_it_fits(value, lambda left: _copy(value, MAX_DEPTH, left))


def _copy(value: Any, room: int, left: Allowance) -> Any:
    cls = type(value)
    if cls is not dict and cls is not list:
        return value if cls in SCALARS else _copy_object(value, room, left)
    # This is `take`, without the call.
    left[0] = rest = left[0] - len(value) - PER_CONTAINER
    if rest < 0:
        raise Large
    return _copy_dict(value, room, left) if cls is dict else _copy_list(value, room, left)


def _copy_dict(value: dict[Any, Any], room: int, left: Allowance) -> dict[Any, Any]:
    if not room:
        raise TooDeep(MAX_DEPTH)
    copy = value.copy()
    for key in copy:
        if type(key) is not str or type(copy[key]) not in SCALARS:
            break
    else:
        return copy
    for key in copy:
        if type(key) is not str and type(key) not in SCALARS:
            return _copy_keyed_dict(value, room, left)
    for key, item in copy.items():
        if type(item) not in SCALARS:
            try:
                copy[key] = _copy(item, room - 1, left)
            except Refusal as refusal:
                refusal.inside(value, key)
                raise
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
    copy = value.copy()
    if len(copy) >= _LONG:
        if SCALARS.issuperset(map(type, copy)):
            return copy
        if room > 1 and _is_table(copy):
            take(left, sum(map(len, copy)) + PER_CONTAINER * len(copy))
            return list(map(dict.copy, copy))
    for index, item in enumerate(copy):
        if type(item) not in SCALARS:
            try:
                copy[index] = _copy(item, room - 1, left)
            except Refusal as refusal:
                refusal.inside(value, index)
                raise
    return copy


def _is_table(rows: list[Any]) -> bool:
    """Whether every item is a dict from text to scalars, checked without a call for each."""
    for row in rows:
        if type(row) is not dict:
            return False
        for key in row:
            if type(key) is not str or type(row[key]) not in SCALARS:
                return False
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
