"""A server on a port of its own, until `stop` is set."""

import asyncio
import socket

from agentsandbox.errors import InputError, Problem
from agentsandbox.hosting.asgi import serve_until, without_delay
from agentsandbox.server.app import Server

_LAST_REPLIES_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}."
        raise InputError(Problem(cause, "Change --host or --port; 0 picks a free port.")) from None
    return without_delay(listener)


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve(server: Server, listener: socket.socket, stop: asyncio.Event) -> None:
    await serve_until(
        stop,
        server,
        listener,
        server.hand_over,
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
    )
