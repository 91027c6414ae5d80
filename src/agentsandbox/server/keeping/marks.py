"""How far each schedule has got, as entries of the store. This is a stored format."""

import json
from dataclasses import asdict, dataclass, replace

from agentsandbox.definition import Definition, Schedule
from agentsandbox.runtime import clock
from agentsandbox.server.catalog.shelf import digest
from agentsandbox.stores import Entry, Store

_PREFIX = "schedule/"


@dataclass(frozen=True, slots=True)
class Mark:
    name: str
    """The pipeline's."""
    pattern: str
    revision: int
    until: float
    """Every time up to this one has been dealt with. It never goes back, though a clock may."""
    last_at: float | None = None
    last_run_id: str | None = None
    last_cursor: int = 0
    """The last run's place in the store's order."""
    version: int = 0
    """Of the entry that it was read from."""

    @classmethod
    def for_revision(cls, definition: Definition, stored: "Mark | None") -> "Mark":
        """A new or edited schedule begins now. A server that lags behind changes nothing."""
        assert definition.spec.schedule
        pattern, revision = pattern_of(definition.spec.schedule), revision_of(definition)
        if not stored:
            return cls(definition.spec.name, pattern, revision, clock.now())
        if revision <= stored.revision:
            return stored
        until = stored.until if pattern == stored.pattern else max(stored.until, clock.now())
        return replace(stored, pattern=pattern, revision=revision, until=until)


class Marks:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def all(self) -> dict[str, Mark]:
        return {mark.name: mark for mark in map(_read, await self._store.entries(_PREFIX))}

    async def get(self, name: str) -> Mark | None:
        entry = await self._store.entry(_PREFIX + digest(name))
        return _read(entry) if entry else None

    async def put(self, mark: Mark) -> bool:
        """False if another server has changed it since it was read."""
        data = json.dumps(asdict(mark)).encode()
        return await self._store.put(_PREFIX + digest(mark.name), data, mark.version)

    async def remove(self, mark: Mark) -> None:
        await self._store.put(_PREFIX + digest(mark.name), None, mark.version)


def pattern_of(schedule: Schedule) -> str:
    return f"{schedule.cron} {schedule.timezone}"


def revision_of(definition: Definition) -> int:
    return (definition.provenance.revision or 0) if definition.provenance else 0


def _read(entry: Entry) -> Mark:
    return Mark(**json.loads(entry.data) | {"version": entry.version})
