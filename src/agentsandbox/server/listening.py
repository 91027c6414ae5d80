"""A server on a port of its own, until `stop` is set."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from agentsandbox.errors import InputError, Problem
from agentsandbox.server.app import Server

_LAST_REPLIES_SECONDS = 3


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command has handlers of its own."""
        yield


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}."
        raise InputError(Problem(cause, "Change --host or --port; 0 picks a free port.")) from None
    # Connections inherit it. asyncio sets it only on those of a socket that it has made.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve(server: Server, listener: socket.socket, stop: asyncio.Event) -> None:
    config = uvicorn.Config(
        server,
        log_config=None,
        access_log=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
    )
    web = _Uvicorn(config)

    async def end_on_stop() -> None:
        await stop.wait()
        try:
            # First, so that streams end, and whoever waits is told how the run stands.
            await server.hand_over()
        finally:
            web.should_exit = True

    await asyncio.gather(web.serve([listener]), end_on_stop())
