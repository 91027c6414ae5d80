"""How large a value may be. Parts that it shares are cheap to hold, but each copy repeats them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, time
from math import inf
from typing import Any, NamedTuple

from agentsandbox.values.kinds import SCALARS
from agentsandbox.values.registry import kind_of

MAX_ITEMS = 100_000_000
PER_CONTAINER = 10
"""What a list or a mapping counts as besides its items, since it takes that much more memory."""
UNMEASURED = 2_000_000
"""How many items a copy may take before it is worth a pass to measure the whole."""
CHARACTERS_PER_ITEM = 64
"""For that count. So many, times `UNMEASURED`, must not pass any limit on text."""

TEXTS = frozenset({str, bytes})
SMALL = SCALARS - TEXTS
KEEP_IN_A_FILE = "Keep data this large in a file, and pass its path."

# Twice the depth that a copy allows. It is the copy that refuses a cycle, and says where.
_LEVELS = 400
_SHALLOW = 12
_SAMPLE = 64
_CONTAINERS = "lists, mappings and objects"
_REPEATS = "counting a repeated part each time"


class Limits(NamedTuple):
    containers: float
    deep_containers: float
    """Those more than `_SHALLOW` levels down. Data is wide; only a mistake is wide and deep."""
    length: float
    """Of one list or mapping."""
    text: float
    """The length of one."""
    all_text: float


NEW = Limits(
    containers=2_000_000,
    deep_containers=200_000,
    length=10_000_000,
    text=200_000_000,
    all_text=1_000_000_000,
)
"""For what one step makes, so that a value which keeps doubling is stopped within seconds."""
HELD = Limits(MAX_ITEMS // PER_CONTAINER, inf, inf, inf, inf)
"""For what a run hands on, which many steps may have added to. Only `MAX_ITEMS` bounds that."""

Allowance = list[float]
"""One number: the items that a copy may still take. A list is the cheapest thing to count in."""
_Level = dict[int, list[Collection[Any]]]
"""The containers at one depth, by how many times the value holds each."""


class Large(Exception):
    """A copy has used up its allowance."""


class TooLarge(Exception):
    """Its text follows the name of the value."""

    def __init__(self, limit: float, unit: str) -> None:
        super().__init__(f"holds more than {limit:,} {unit}")


def take(allowance: Allowance, items: int) -> None:
    allowance[0] -= items
    if allowance[0] < 0:
        raise Large


def check_size(value: Any, limits: Limits) -> None:
    """Raises `TooLarge`. It goes a level at a time, and counts each before it looks inside."""
    level: _Level = {1: [[value]]}
    items = containers = deep = characters = 0
    for depth in range(1, _LEVELS):
        above, level = level, defaultdict(list)
        for times, group in above.items():
            below, text = _below(group, limits, (limits.containers - containers) / times)
            containers += times * len(below)
            deep += times * len(below) if depth > _SHALLOW else 0
            items += times * sum(map(len, below))
            characters += times * text
            if deep > limits.deep_containers:
                raise TooLarge(limits.deep_containers, f"{_CONTAINERS} below level {_SHALLOW}")
            if max(map(len, below), default=0) > limits.length:
                raise TooLarge(limits.length, "items in one list or mapping")
            if items + PER_CONTAINER * containers > MAX_ITEMS:
                raise TooLarge(MAX_ITEMS, f"items, {_REPEATS}")
            if characters > limits.all_text:
                raise TooLarge(limits.all_text, f"characters or bytes, {_REPEATS}")
            _add(level, below, times)


def _add(level: _Level, containers: list[Collection[Any]], times: int) -> None:
    """A sample tells whether there are repeats, which are then looked into only once."""
    sample = containers[:_SAMPLE]
    if len(set(map(id, sample))) == len(sample):
        level[times] += containers
        return
    by_id = dict(zip(map(id, containers), containers, strict=True))
    for identity, count in Counter(map(id, containers)).items():
        level[times * count].append(by_id[identity])


def _below(
    group: list[Collection[Any]], limits: Limits, room: float
) -> tuple[list[Collection[Any]], int]:
    """The containers in these, and the length of the texts there."""
    below: list[Collection[Any]] = []
    characters, longest = 0, limits.text
    uncounted = SCALARS if longest == inf else SMALL
    for container in group:
        parts = container.values() if type(container) is dict else container
        if len(parts) > 4 and uncounted.issuperset(map(type, parts)):
            continue
        for part in parts:
            cls = type(part)
            if cls is list or cls is dict:
                below.append(part)
            elif cls in TEXTS:
                characters += len(part)
                if len(part) > longest:
                    raise TooLarge(longest, "characters or bytes in one piece")
            elif cls not in SCALARS and (inside := _parts(part)):
                below.append(inside)
        if len(below) > room:
            raise TooLarge(limits.containers, f"{_CONTAINERS}, {_REPEATS}")
    return below, characters


def _parts(value: Any) -> Collection[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return value.values()
    kind = kind_of(type(value))
    if kind is None or kind.atomic or isinstance(value, datetime | time):
        return ()
    try:
        parts = kind.split(value)
    except Exception:
        # The copy meets this too, and can say where.
        return ()
    return parts if type(parts) in (list, dict) else [parts]
