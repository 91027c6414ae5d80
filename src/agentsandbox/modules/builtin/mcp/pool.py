"""The connections of one event loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from agentsandbox.errors import TemporaryError
from agentsandbox.modules.builtin.mcp.connection import Connection
from agentsandbox.modules.builtin.mcp.endpoints import Endpoint

MOST_IDLE = 16
"""Templates can make an endpoint for each row, and each may be a process."""


class Pool:
    def __init__(self) -> None:
        self._current: dict[Endpoint, Connection] = {}
        """The one that was asked for last is last."""
        self._all: set[Connection] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        for connection in self._all:
            connection.close()
        await asyncio.gather(*(it.holder for it in self._all), return_exceptions=True)

    def is_repeatable(self, endpoint: Endpoint, name: str, idempotent: bool | None) -> bool:
        """By what a connection that is open has been told."""
        known = self._current.get(endpoint)
        return bool(known and known.usable and known.is_repeatable(name, idempotent))

    @asynccontextmanager
    async def lent(self, endpoint: Endpoint) -> AsyncIterator[Connection]:
        connection = self._take(endpoint)
        connection.users += 1
        try:
            await connection.ready()
            yield connection
        finally:
            connection.users -= 1
            self._tidy()

    @asynccontextmanager
    async def checked(self, endpoint: Endpoint) -> AsyncIterator[Connection]:
        """One that has just listed its tools. An old one that turns out dead is replaced."""
        for is_last in (False, True):
            async with self.lent(endpoint) as connection:
                try:
                    await connection.list_tools()
                except TemporaryError:
                    if is_last or connection.usable:
                        raise
                else:
                    yield connection
                    return

    def _take(self, endpoint: Endpoint) -> Connection:
        connection = self._current.pop(endpoint, None)
        if not (connection and connection.usable):
            self._all.add(made := Connection(endpoint))
            made.holder.add_done_callback(lambda _: self._all.discard(made))
            connection = made
        self._current[endpoint] = connection
        return connection

    def _tidy(self) -> None:
        """Closes what nobody uses, if it is dead, or has not opened, or is one too many."""
        idle = [it for it in self._current.values() if not it.users]
        kept = [it for it in idle if it.usable and it.opened][-MOST_IDLE:]
        for connection in idle:
            if connection not in kept:
                del self._current[connection.endpoint]
        for connection in self._all:
            if not connection.users and connection not in kept:
                connection.close()
