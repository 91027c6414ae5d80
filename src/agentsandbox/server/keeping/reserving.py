"""A run that is put in the store under an id that others may try too, and begun a little later."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from agentsandbox.errors import StoreError
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runtime.claims import Claim
from agentsandbox.runtime.driver import Options
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.server.catalog.shelf import digest
from agentsandbox.stores import Status


def id_for(pipeline: str, occasion: str) -> str:
    """It is safe in a URL, and differs for two names that look the same once they are."""
    plain = re.sub(r"[^\w.-]", "_", pipeline)[:100]
    return f"{plain}-{occasion}" if plain == pipeline else f"{plain}-{digest(pipeline)}-{occasion}"


class Reservation:
    """A run that is neither begun nor dropped is left for any server to take up."""

    def __init__(self, orchestrator: Orchestrator) -> None:
        self._orchestrator = orchestrator
        self._claimed: Claim | None = None

    async def make(self, input: Mapping[str, Any], run_id: str) -> None:
        """Raises `RunBusy` if the id is taken."""
        self._claimed = await self._orchestrator.reserve(input, run_id)

    def begin(self) -> RunHandle | None:
        claimed, self._claimed = self._claimed, None
        return self._orchestrator.runs.in_background(claimed, Options()) if claimed else None

    async def drop(self) -> None:
        if claimed := self._claimed:
            await self._release("cancelled")
            await self._orchestrator.runs.store.delete([claimed.run.id])

    async def _release(self, status: Status) -> None:
        claimed, self._claimed = self._claimed, None
        if claimed and claimed.journal:
            try:
                await claimed.journal.release(status)
            finally:
                claimed.journal.leave()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        with suppress(StoreError):
            await self._release("running")
