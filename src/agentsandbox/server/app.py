"""The server as an ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from starlette.types import Receive, Scope, Send

from agentsandbox.hosting.tokens import read_token, usable_token
from agentsandbox.modules.environment import Variables
from agentsandbox.runs import Runs
from agentsandbox.server.api import build_api
from agentsandbox.server.catalog import Catalog, Policy
from agentsandbox.server.faults import Refusal, answer_to, for_a_stranger
from agentsandbox.server.limits import Limits
from agentsandbox.server.parts import Parts
from agentsandbox.server.tokens import VARIABLE
from agentsandbox.stores import Store


class Server:
    """The API, the page and the keeper of runs, for the pipelines in `folder` and in the store.

    `token` is an admin's; by default it is `AGENTSANDBOX_TOKEN`, if that is set. A mounted
    application is told of no start or end, so enter it with `async with` in your own lifespan.
    Otherwise it starts at its first request. At its end, running steps have `grace` seconds.
    """

    def __init__(
        self,
        folder: str | PathLike[str] = ".",
        *,
        store: str | Store | None = None,
        broker: str | None = None,
        token: str | None = None,
        policy: Policy | None = None,
        limits: Limits | None = None,
        reload: bool = False,
        grace: float = 20,
    ) -> None:
        if token is not None:
            token = usable_token(token, '"token"')
        elif Variables(Path.cwd(), secret=True).get(VARIABLE):
            token = read_token(VARIABLE, "")
        catalog = Catalog(Runs(store, broker), folder, policy, reload)
        self.parts = Parts(catalog, limits or Limits(), token, grace)
        self._api = build_api(self._lifespan)
        self._api.state.parts = self.parts
        self._opened: AsyncExitStack | None = None
        self._changing = asyncio.Lock()

    async def start(self) -> None:
        """Loads the folder, and begins to carry runs on."""
        async with self._changing:
            if not (self._opened or self.parts.closing.is_set()):
                self._opened = await self.parts.open()

    async def hand_over(self) -> None:
        """Refuses new requests, ends its streams, lets steps finish, and leaves its runs."""
        self.parts.closing.set()
        await self.parts.keeper.close(self.parts.grace)

    async def close(self) -> None:
        """Hands over, and lets go of the store. It cannot start again."""
        self.parts.closing.set()
        async with self._changing:
            opened, self._opened = self._opened, None
            if opened:
                await opened.aclose()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                if self.parts.closing.is_set():
                    raise Refusal(503, "the server is shutting down.", "Try again in a moment.")
                if not self._opened:
                    await self.start()
            except Exception as error:
                return await answer_to(for_a_stranger(error))(scope, receive, send)
            if b"%" in (raw := scope.get("raw_path") or b""):
                scope = {**scope, "path": _with_slashes_escaped(raw)}
        return await self._api(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self:
            yield


def _with_slashes_escaped(raw: bytes) -> str:
    """An id may hold a slash, which would split the path if it were decoded before routing."""
    parts = (unquote(part) for part in raw.partition(b"?")[0].split(b"/"))
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
