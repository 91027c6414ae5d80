"""How busy this process is. It is read when someone asks, so that runs keep no counts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


@dataclass(slots=True)
class RunLoad:
    pipeline: str
    queued: Counter[str] = field(default_factory=Counter)
    """Attempts, by what they wait for: a `slot` or a `process`."""
    inline: int = 0
    """Attempts that are running on the event loop."""
    items: int = 0
    """Items and rows that are yet to begin."""
    questions: int = 0


class PoolLoad(NamedTuple):
    unfinished: int
    """Calls that run, or wait for a worker."""
    limit: int


class FleetLoad(NamedTuple):
    queued: int
    """This process's attempts that wait for a worker."""
    busy: int
    slots: int
    """Of all the broker's workers."""


class Loaded(Protocol):
    def load(self) -> RunLoad:
        """Any thread may call it."""


runs: dict[Loaded, None] = {}
"""Those in flight, while anyone is subscribed."""

fleets: dict[object, Callable[[], FleetLoad]] = {}
"""By the connection to a broker."""

pools: dict[str, Callable[[], PoolLoad]] = {}
