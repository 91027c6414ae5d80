"""A server that is reached over streamable HTTP."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from agentsandbox.modules.builtin.mcp.endpoints import Site
from agentsandbox.modules.builtin.web.client import MAX_BYTES
from agentsandbox.modules.builtin.web.credentials import shown_url

_CONNECT_SECONDS = 30
_GOODBYE_SECONDS = 2
_FROM_A_GATE = (401, 403, 408, 429, 502, 503, 504)
_URL = re.compile(r"(https?://[^/\s?]+)[^\s'\"]*")

_origins: set[str] = set()


class Refused(httpx2.RequestError):
    """The SDK tells no status apart from another, but passes a request's error on as a cause."""

    def __init__(self, reply: httpx2.Response) -> None:
        super().__init__(f"answered {reply.status_code} {reply.reason_phrase}")
        self.status = reply.status_code
        wait = reply.headers.get("retry-after", "")
        self.retry_after = float(wait) if wait.isdecimal() else None


@asynccontextmanager
async def reached(site: Site) -> AsyncIterator[Any]:
    _origins.add(site.origin)
    # Loading the certificates would block the loop.
    client = await asyncio.to_thread(
        httpx2.AsyncClient,
        headers=dict(site.headers),
        # The node's own timeout and concurrency are the limits.
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"request": [_bound_the_goodbye], "response": [_raise_if_refused]},
    )
    transport = streamable_http_client(
        site.url, http_client=client, max_sse_event_size=MAX_BYTES, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


async def _bound_the_goodbye(request: httpx2.Request) -> None:
    """No step's timeout covers the end of a session, and a stuck server must not hold up exit."""
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()


async def _raise_if_refused(reply: httpx2.Response) -> None:
    if reply.status_code in _FROM_A_GATE:
        raise Refused(reply)


def _hide_urls(record: logging.LogRecord) -> bool:
    """Both libraries log whole URLs, and a server's URL may be its password."""
    message = record.getMessage()
    hidden = _URL.sub(lambda url: shown_url(url[0]) if url[1] in _origins else url[0], message)
    if hidden != message:
        record.msg, record.args = hidden, ()
    if record.exc_info and isinstance(record.exc_info[1], httpx2.HTTPStatusError):
        record.exc_info = None
    return True


logging.getLogger("httpx2").addFilter(_hide_urls)
logging.getLogger("mcp.client.streamable_http").addFilter(_hide_urls)
