"""An ASGI application on a socket that is already listening, for `serve` and `mcp --http`."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command has handlers of its own."""
        yield


def without_delay(listener: socket.socket) -> socket.socket:
    """Connections inherit it. asyncio sets it only on those of a socket that it has made."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_until(
    stop: asyncio.Event,
    app: ASGIApp,
    listener: socket.socket,
    wind_up: Callable[[], Awaitable[None]],
    **settings: Any,
) -> None:
    """`wind_up` comes before the port closes, so that whoever waits is told how the run stands."""
    web = _Uvicorn(uvicorn.Config(app, log_config=None, ws="none", **settings))

    async def end_on_stop() -> None:
        await stop.wait()
        try:
            await wind_up()
        finally:
            web.should_exit = True

    await asyncio.gather(web.serve([listener]), end_on_stop())
