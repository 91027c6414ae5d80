"""Keeps the code that has been replaced for as long as an unfinished run began with it."""

from contextlib import suppress

from agentsandbox.errors import AgentSandboxError
from agentsandbox.modules.signatures import clear_code_caches
from agentsandbox.runtime.claims import read_history
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.served import identity
from agentsandbox.stores import RunInfo, Status, Store
from agentsandbox.values.classes import forget_replaced

_UNFINISHED: tuple[Status, ...] = ("running", "interrupted", "waiting", "partial")


class Retired:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._fresh: list[Library] = []
        """They sit one sweep out, since a run of theirs may be on its way to the store."""
        self._kept: dict[Library, str | None] = {}
        """Each with a run that needed it at the last sweep."""
        self._identities: dict[str, bytes] = {}

    def add(self, library: Library) -> None:
        self._fresh.append(library)

    async def sweep(self) -> None:
        kept = {it: await self._user_of(it, known) for it, known in self._kept.items()}
        self._kept = dict.fromkeys(self._fresh) | {it: run for it, run in kept.items() if run}
        self._fresh = []
        if not self._kept:
            self._identities.clear()
        if not all(kept.values()):
            clear_code_caches()
            forget_replaced()

    async def _user_of(self, library: Library, known: str | None) -> str | None:
        if known and await self._store.runs(run_id=known, statuses=_UNFINISHED):
            return known
        name, wanted = library.main.plan.definition.spec.name, identity(library.sources)
        for info in reversed(await self._store.runs(name=name, statuses=_UNFINISHED)):
            if await self._identity_of(info) == wanted:
                return info.id
        return None

    async def _identity_of(self, info: RunInfo) -> bytes | None:
        if info.id not in self._identities:
            # One that cannot be read cannot be taken up here either.
            with suppress(AgentSandboxError):
                history = await read_history(self._store, info.id)
                self._identities[info.id] = identity(history.sources)
        return self._identities.get(info.id)
