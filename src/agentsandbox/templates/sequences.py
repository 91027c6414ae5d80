"""Filters over lists. Each gives a concrete value and leaves its input as it was."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentsandbox.errors import did_you_mean
from agentsandbox.templates import text
from agentsandbox.templates.access import field
from agentsandbox.templates.faults import Absent, Fault, describe
from agentsandbox.templates.limits import check_copies, check_items
from agentsandbox.templates.predicates import PRESENCE, TESTS
from agentsandbox.values.display import in_order

Attribute = str | int | None


def members(value: Any) -> Sequence[Any]:
    """What a loop or a filter goes through: a list's items, a mapping's keys, text's characters."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, set | frozenset):
        return in_order(value)
    if isinstance(value, Sequence | Mapping):
        check_items(len(value))
        return list(value)
    remedy = "If it may be none, write `(... or [])`." if value is None else ""
    raise Fault(f"{describe(value)} is not a list", remedy)


def getter(attribute: Attribute, case_sensitive: bool = True) -> Callable[[Any], Any]:
    """Reads `attribute`, which may be a path such as `"user.name"`, from an item."""
    path = [] if attribute is None else str(attribute).split(".")
    keys = [int(key) if key.isdecimal() else key for key in path]

    def get(item: Any) -> Any:
        if type(item) is dict and attribute is not None and attribute in item:
            item = item[attribute]
        else:
            for key in keys:
                item = field(item, key, "item")
        return item if case_sensitive or not isinstance(item, str) else item.lower()

    return get


def _some(value: Any, wanted: str) -> Sequence[Any]:
    found = value if isinstance(value, str) else members(value)
    if not found:
        raise Absent(f"`{wanted}` was given nothing to choose from", "Add `| default(...)`.")
    return found


def first(value: Any) -> Any:
    return _some(value, "first")[0]


def last(value: Any) -> Any:
    return _some(value, "last")[-1]


def least(value: Any, case_sensitive: bool = False, attribute: Attribute = None) -> Any:
    return min(_some(value, "min"), key=getter(attribute, case_sensitive))


def greatest(value: Any, case_sensitive: bool = False, attribute: Attribute = None) -> Any:
    return max(_some(value, "max"), key=getter(attribute, case_sensitive))


def _column(value: Any, attribute: Attribute) -> Sequence[Any]:
    return members(value) if attribute is None else list(map(getter(attribute), members(value)))


def join(value: Any, d: Any = "", attribute: Attribute = None) -> str:
    return text.join(_column(value, attribute), text.to_text(d))


def total(value: Any, attribute: Attribute = None, start: Any = 0) -> Any:
    terms = _column(value, attribute)
    if isinstance(start, list | tuple):
        # Python's `sum` would copy the growing list for every term.
        check_items(len(start) + sum(map(len, terms)))
        return [*start, *(item for term in terms for item in members(term))]
    try:
        return sum(terms, start)
    except TypeError:
        raise Fault("`sum` needs numbers", 'Convert text with `| map("float")` first.') from None


def sort(
    value: Any, reverse: bool = False, case_sensitive: bool = False, attribute: Attribute = None
) -> list[Any]:
    ordered = list(members(value))
    # The sort is stable, so sorting by the last attribute first orders by all of them.
    for name in attribute.split(",")[::-1] if isinstance(attribute, str) else [attribute]:
        ordered.sort(key=getter(name, case_sensitive), reverse=reverse)
    return ordered


def unique(value: Any, case_sensitive: bool = False, attribute: Attribute = None) -> list[Any]:
    get = getter(attribute, case_sensitive)
    kept: dict[Any, Any] = {}
    for item in members(value):
        kept.setdefault(_hashable(get(item)), item)
    return list(kept.values())


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def reverse(value: Any) -> Any:
    return value[::-1] if isinstance(value, str) else list(reversed(members(value)))


def batch(value: Any, linecount: int, fill_with: Any = None) -> list[list[Any]]:
    if linecount < 1:
        raise Fault("`batch` needs a size of at least 1")
    found = members(value)
    batches = [list(found[at : at + linecount]) for at in range(0, len(found), linecount)]
    if batches and fill_with is not None:
        check_items(linecount)
        check_copies(fill_with, linecount)
        batches[-1] += [fill_with] * (linecount - len(batches[-1]))
    return batches


def items(value: Any) -> list[list[Any]]:
    if not isinstance(value, Mapping):
        raise Fault(f"{describe(value)} is not a mapping")
    return [[key, item] for key, item in value.items()]


def dictsort(
    value: Any, case_sensitive: bool = False, by: str = "key", reverse: bool = False
) -> list[Any]:
    if by not in ("key", "value"):
        raise Fault('`dictsort` sorts by "key" or by "value"')
    return sort(items(value), reverse, case_sensitive, 0 if by == "key" else 1)


def groupby(value: Any, attribute: str | int) -> list[Any]:
    get = getter(attribute)
    groups: dict[Any, list[Any]] = {}
    for item in members(value):
        groups.setdefault(get(item), []).append(item)
    return dictsort(groups)


def _keep(
    wanted: bool, value: Any, attribute: Attribute, test: str | None = None, *arguments: Any
) -> list[Any]:
    get = getter(attribute)
    if test is None:
        return [item for item in members(value) if bool(get(item)) is wanted]
    if test in PRESENCE:
        return [item for item in members(value) if (_has(get, item) is PRESENCE[test]) is wanted]
    if test not in TESTS:
        raise Fault(f"{describe(test)} names no test", did_you_mean(str(test)[:80], TESTS))
    holds = TESTS[test]
    return [item for item in members(value) if holds(get(item), *arguments) is wanted]


def _has(get: Callable[[Any], Any], item: Any) -> bool:
    try:
        get(item)
    except Absent:
        return False
    return True


def select(value: Any, *test: Any) -> list[Any]:
    return _keep(True, value, None, *test)


def reject(value: Any, *test: Any) -> list[Any]:
    return _keep(False, value, None, *test)


def selectattr(value: Any, attribute: str | int, *test: Any) -> list[Any]:
    return _keep(True, value, attribute, *test)


def rejectattr(value: Any, attribute: str | int, *test: Any) -> list[Any]:
    return _keep(False, value, attribute, *test)
