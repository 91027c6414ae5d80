"""The entries of shared limits, and clearing away those that nobody has come back to.

Each is JSON, with the time at which it `expires`. This is a stored format.
"""

import asyncio
import hashlib
import json
import os

from agentsandbox.runtime import clock
from agentsandbox.stores import Store

PREFIX = "limit/"

_PAGE = 200


def entry_key(kind: str, name: str, key: str | None) -> str:
    """A digest, since a key may be long or private."""
    return PREFIX + hashlib.sha256(json.dumps([kind, name, key]).encode()).hexdigest()[:32]


async def sweep(store: Store) -> None:
    """One page from a random place, so that it costs the same however many keys are in use."""
    page = await store.entries(PREFIX, after=PREFIX + os.urandom(4).hex(), limit=_PAGE)
    page += await store.entries(PREFIX, limit=_PAGE - len(page))
    expired = {entry for entry in page if json.loads(entry.data)["expires"] <= clock.now()}
    await asyncio.gather(*(store.put(entry.key, None, entry.version) for entry in expired))
