"""One file for each orchestrator.

Each has `connect(place, variant)`, an async context manager. What it yields has a method for each
workload, which builds the graph and returns a `Run`.
"""

from dataclasses import dataclass

FLUSH_EVERY_COMMIT = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
"""AgentSandbox's own SQLite settings, and the fastest that survive a power cut."""


@dataclass(frozen=True, slots=True)
class Place:
    """An empty store, for one contender alone."""

    store: str
    address: str = ""
    """A SQLite file's path, or a PostgreSQL database's URL."""
    service: str = ""
    """The URL of the model's server or of the collector of traces, for a workload that has one."""

    @property
    def url(self) -> str:
        if self.store == "memory":
            return "memory://"
        return f"sqlite:///{self.address}" if self.store == "sqlite" else self.address
