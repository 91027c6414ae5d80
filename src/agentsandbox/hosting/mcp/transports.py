"""Serving over stdio and over streamable HTTP, until `stop` is set."""

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, TextIO, cast

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsandbox.errors import InputError, Problem
from agentsandbox.hosting.asgi import serve_until, without_delay
from agentsandbox.hosting.mcp.calls import Calls
from agentsandbox.hosting.tokens import bears

_LOOPBACK = "127.0.0.1"
_LAST_REPLIES_SECONDS = 1


def reserve_input() -> TextIO:
    """Standard input, for the protocol alone: from now on, any other reader finds it empty."""
    kept = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    os.dup2(null := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(null)
    return kept


async def serve_stdio(
    server: Server[Any], calls: Calls, stop: asyncio.Event, incoming: TextIO, outgoing: TextIO
) -> None:
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        with suppress(RuntimeError):
            with suppress(OSError):
                for line in incoming:
                    loop.call_soon_threadsafe(queue.put_nowait, line)
            loop.call_soon_threadsafe(queue.put_nowait, "")

    async def lines() -> AsyncIterator[str]:
        while line := await queue.get():
            yield line
        calls.stopping = True

    async def end_on_stop() -> None:
        await stop.wait()
        queue.put_nowait("")

    # The SDK's own thread would keep the process from ending until the client wrote again.
    threading.Thread(target=read, daemon=True).start()
    ending = asyncio.create_task(end_on_stop())
    try:
        async with stdio_server(cast(Any, lines()), anyio.wrap_file(outgoing)) as (asked, replies):
            await server.run(asked, replies, server.create_initialization_options())
    finally:
        ending.cancel()


async def serve_http(
    server: Server[Any],
    calls: Calls,
    stop: asyncio.Event,
    port: int,
    token: str,
    announce: Callable[[str], None],
) -> None:
    app = _guarded(server.streamable_http_app(host=_LOOPBACK), token)
    with _listen(port) as listener:
        announce(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/mcp")
        await serve_until(
            stop, app, listener, calls.close, timeout_graceful_shutdown=_LAST_REPLIES_SECONDS
        )


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = f"port {port} cannot be listened on: {os.strerror(error.errno or 0)}."
        raise InputError(Problem(cause, "Choose another, or 0 for any that is free.")) from None
    return without_delay(listener)


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    refuse = PlainTextResponse(
        "The token is missing or wrong.", 401, {"WWW-Authenticate": "Bearer"}
    )

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        admitted = scope["type"] == "lifespan" or bears(
            Headers(scope=scope).get("authorization", ""), token
        )
        await (app if admitted else refuse)(scope, receive, send)

    return guard
