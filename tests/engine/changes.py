"""The model's context: a fold over the set of changes that a step's ancestors made."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import combinations

from tests.engine.graphs import CONTEXT, REDUCERS

GONE = object()
FOLDS = {
    "append": lambda old, new: old + new,
    "sum": lambda old, new: old + new,
    "merge": lambda old, new: old | new,
    "max": max,
}


class Aborted(Exception):
    def __init__(self, at=None):
        self.at = at


@dataclass(frozen=True, eq=False)
class Change:
    step: str
    order: tuple
    after: frozenset
    path: tuple
    value: object
    returned: bool = False
    read: bool = False
    number: int = 0


def dig(value, path):
    for name in path:
        value = value.get(name, GONE) if isinstance(value, dict) else GONE
    return value


def standing(changes):
    plain = [change for change in changes if change.path[0] not in (*REDUCERS, "errors")]
    return [
        change
        for change in sorted(plain, key=lambda change: change.order)
        if not any(
            change.number in later.after and change.path[: len(later.path)] == later.path
            for later in plain
        )
    ]


def context_of(changes, names=()):
    context, ambiguous = deepcopy(CONTEXT) | dict(names), set()
    for change in sorted(changes, key=lambda change: (change.order, change.number)):
        key = change.path[0]
        if fold := FOLDS.get((REDUCERS | {"errors": "append"}).get(key)):
            context[key] = fold(context[key], change.value) if key in context else change.value
    left = standing(changes)
    for one, other in combinations(sorted(left, key=lambda change: len(change.path)), 2):
        parallel = one.number not in other.after and one.step != other.step
        if parallel and other.path[: len(one.path)] == one.path:
            differ = dig(one.value, other.path[len(one.path) :]) != other.value
            if differ or (one.read and other.read):
                if not (one.returned and other.returned):
                    raise Aborted
                ambiguous.add(one.path[0])
    for change in sorted(changes, key=lambda change: change.order):
        if change.path[0] not in (*REDUCERS, "errors"):
            apply(context, change)
    return {key: value for key, value in context.items() if key not in ambiguous}


def apply(context, change):
    *parents, last = change.path
    if change.value is not GONE:
        for name in parents:
            context = context.setdefault(name, {})
        context[last] = deepcopy(change.value)
    elif dig(context, change.path) is not GONE:
        del dig(context, parents)[last]
