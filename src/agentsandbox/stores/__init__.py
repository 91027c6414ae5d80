"""Where runs are kept: one interface, over memory, SQLite, PostgreSQL and Redis."""

from agentsandbox.stores.base import (
    CROWD,
    FINISHED,
    LEASE_SECONDS,
    Commit,
    Entry,
    Lease,
    Letter,
    RunInfo,
    Status,
    Store,
)
from agentsandbox.stores.memory import MemoryStore
from agentsandbox.stores.opening import open_store

__all__ = [
    "CROWD",
    "FINISHED",
    "LEASE_SECONDS",
    "Commit",
    "Entry",
    "Lease",
    "Letter",
    "MemoryStore",
    "RunInfo",
    "Status",
    "Store",
    "open_store",
]
