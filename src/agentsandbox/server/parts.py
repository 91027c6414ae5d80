"""All that the routes work with, from a server's start to its end."""

import asyncio
from contextlib import AsyncExitStack

from prometheus_client import CollectorRegistry

from agentsandbox.observe.metrics import serve_metrics
from agentsandbox.server.catalog import Catalog
from agentsandbox.server.keeping import Keeper
from agentsandbox.server.limits import Limits, Places
from agentsandbox.server.live.board import Board
from agentsandbox.server.live.notes import Notes
from agentsandbox.server.reading.overview import Overviews
from agentsandbox.server.reading.reader import Reader
from agentsandbox.server.tokens import Tokens


class Parts:
    def __init__(self, catalog: Catalog, limits: Limits, token: str | None, grace: float) -> None:
        self.catalog, self.limits, self.grace = catalog, limits, grace
        self.runs, self.store = catalog.runs, catalog.runs.store
        self.keeper = Keeper(self.runs, catalog, limits.runs)
        self.tokens = Tokens(self.store, token)
        self.reader, self.board, self.notes = Reader(self.store), Board(self.store), Notes()
        self.overviews = Overviews(self.reader)
        self.requests = Places(limits.requests, "requests")
        self.deliveries = Places(limits.requests, "deliveries of webhooks")
        self.streams = Places(limits.streams, "streams of events")
        self.metrics = CollectorRegistry()
        self.closing = asyncio.Event()
        """Ends the streams, and the requests that wait."""

    async def open(self) -> AsyncExitStack:
        """Gives what closes it all again."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.runs.close)
            stack.callback(self.reader.close)
            stack.enter_context(serve_metrics(None, registry=self.metrics))
            stack.enter_context(self.notes.listening())
            await self.catalog.start()
            stack.push_async_callback(self.catalog.close)
            await self.keeper.start()
            stack.push_async_callback(self.keeper.close, self.grace)
            return stack.pop_all()

    async def pause(self, seconds: float) -> None:
        if not self.closing.is_set():
            await asyncio.sleep(seconds)
