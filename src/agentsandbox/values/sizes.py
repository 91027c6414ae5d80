"""How large a value may be. Parts that it shares are cheap to hold, but each copy repeats them."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, TypeVar

from agentsandbox.values.kinds import SCALARS
from agentsandbox.values.registry import kind_of

MAX_ITEMS = 100_000_000
PER_CONTAINER = 10
"""What a list or a mapping counts as besides its items, since it takes that much more memory."""
UNMEASURED = 2_000_000
"""How many items a copy may take before it is worth a pass to measure the whole."""

TOO_LARGE = f"holds more than {MAX_ITEMS:,} items, counting a repeated part each time"
KEEP_IN_A_FILE = "Keep data this large in a file, and pass its path."

Allowance = list[float]
"""One number: the items that a copy may still take. A list is the cheapest thing to count in."""

T = TypeVar("T")


class Large(Exception):
    """A copy has used up its allowance."""


def take(allowance: Allowance, items: int) -> None:
    allowance[0] -= items
    if allowance[0] < 0:
        raise Large


def copy_if_it_fits(value: Any, copy: Callable[[Allowance], T]) -> T:
    """The second try at a value that was `Large`. Raises that again if it is past the limit."""
    if _items(value, {}) > MAX_ITEMS:
        raise Large
    return copy([inf])


def _items(value: Any, known: dict[int, tuple[int, Any]]) -> int:
    """`known` holds on to each part, so that its id is not used again."""
    if id(value) in known:
        return known[id(value)][0]
    if not (parts := _parts(value)):
        return PER_CONTAINER if type(value) in (list, dict) else 0
    count = PER_CONTAINER + len(parts)
    if not SCALARS.issuperset(map(type, parts)):
        # A cycle ends here, and is refused by the copy.
        known[id(value)] = 0, value
        count += sum([_items(part, known) for part in parts if type(part) not in SCALARS])
    known[id(value)] = count, value
    return count


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict | Mapping):
        return value.values()
    kind = kind_of(type(value))
    try:
        return () if kind is None or kind.atomic else [kind.split(value)]
    except Exception:
        # The copy meets this too, and can say where.
        return ()
