"""Connections, and one exchange over them. The only file that imports aiohttp."""

import asyncio
import os
import ssl
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from agentsandbox.errors import ConfigError, PermanentError, TemporaryError
from agentsandbox.modules.builtin.web.failures import cut_off, excerpt
from agentsandbox.modules.builtin.web.messages import Reply, Request

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_TO_CONNECT = 30
_EVENTS = "text/event-stream"
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class Pool:
    """The connections of one event loop."""

    def __init__(self) -> None:
        self._repeatable = _session(idle=15)
        # A write on a connection that the server is closing has an unknown outcome. Servers
        # close idle ones after as little as two seconds, so these are given up sooner.
        self._once = _session(idle=1, middlewares=(_never_resend,))
        # aiohttp's own `trust_env` reads these in a thread for each request, and adds ~/.netrc.
        self._proxies = getproxies()
        self._proxy = lru_cache(256)(self._find_proxy)

    async def __aenter__(self) -> "Pool":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._repeatable.close()
        await self._once.close()

    async def exchange(self, request: Request, max_bytes: int, timeout: float | None) -> Reply:
        """Sends the request once, and follows no redirect."""
        url = _url(request.url)
        session = self._repeatable if request.repeatable else self._once
        options: dict[str, Any] = {"allow_redirects": False, "headers": request.headers or None}
        if request.body:
            options["data"] = request.body
        elif request.method != "GET":
            # aiohttp would give it the type application/octet-stream.
            options["skip_auto_headers"] = ("Content-Type",)
        if self._proxies:
            options["proxy"] = self._proxy(url.scheme, url.raw_host, url.port)
        if request.url.startswith("https"):
            options["ssl"] = self._tls
        if timeout is not None:
            options["timeout"] = aiohttp.ClientTimeout(timeout, sock_connect=_TO_CONNECT)
        # With a turn of the loop on each side, the items of a batch are all prepared, then all
        # sent, then all concluded. The same code run back to back takes less processor time, and
        # so does waking the server once. Other writes already go in step, with their commit.
        if request.repeatable:
            await asyncio.sleep(0)
        try:
            response = await session.request(request.method, url, **options)
            try:
                content = await _read(response, request, max_bytes)
            except BaseException:
                response.close()
                raise
            response.release()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            # Not chained, since aiohttp's errors quote the URL and the headers.
            raise _failure(error, request) from None
        if request.repeatable:
            await asyncio.sleep(0)
        return Reply(response.status, _headers(response), content, request)

    def _find_proxy(self, scheme: str, host: str, port: int) -> str | None:
        proxy = self._proxies.get(scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass(f"{host}:{port}"):
            return None
        if "://" in proxy and not proxy.lower().startswith(("http://", "https://")):
            raise ConfigError(
                f"the proxy for {scheme} is not an HTTP proxy, and no other kind is supported. "
                f"Set {scheme.upper()}_PROXY to one, or add {host} to NO_PROXY."
            )
        return proxy if "://" in proxy else f"http://{proxy}"

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        for name in _CA_VARIABLES:
            if path := os.environ.get(name):
                try:
                    context.load_verify_locations(path)
                except OSError as error:
                    raise ConfigError(
                        f"{name} names {path}, which is not a file of certificates: {error}"
                    ) from None
        return context


def _url(url: str) -> URL:
    """`urls.parse` has checked and escaped it, so yarl need not go through it again."""
    scheme, _, authority, target = url.split("/", 3)
    path, _, query = target.partition("?")
    return URL.build(
        scheme=scheme[:-1], authority=authority, path=f"/{path}", query_string=query, encoded=True
    )


def _session(idle: float, **options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # No limit, since a node's `concurrency` is the limit.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=idle),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_TO_CONNECT),
        max_field_size=65_536,
        **options,
    )


async def _never_resend(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp sends a PUT or a DELETE again in silence, when it sees one of these errors."""
    try:
        return await handler(request)
    except _NOT_SENT:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(_reason(error)) from None


def _headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name, value = _name(raw_name), raw_value.decode("utf-8", "replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


@lru_cache(512)
def _name(raw: bytes) -> str:
    """Cached so that the results of a large batch share their keys."""
    return raw.decode("latin-1").lower()


async def _read(response: aiohttp.ClientResponse, request: Request, max_bytes: int) -> bytes:
    """Counts as it decompresses, so that a small download cannot fill the memory."""
    stream, size = response.content, 0
    chunks: list[bytes] = []
    take: Callable[[bytes], None] = chunks.append
    if request.on_events and response.status == 200 and response.content_type == _EVENTS:
        take = request.on_events
    while not stream.at_eof():
        take(chunk := await stream.readany())
        if (size := size + len(chunk)) > max_bytes:
            risk = "" if request.repeatable else " It may have taken effect: check before a retry."
            raise PermanentError(
                f"{request.label} answered {response.status} with more than {max_bytes:,} bytes. "
                f"Ask for less, or raise `max_bytes`.{risk}"
            )
    if error := stream.exception():
        raise error
    return b"".join(chunks)


def _failure(error: Exception, request: Request) -> Exception:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return PermanentError(
            f"{request.label} was not sent, since the server's certificate is not trusted: "
            f"{error.certificate_error}. For a private authority, set SSL_CERT_FILE."
        )
    if isinstance(error, aiohttp.InvalidURL):
        return ConfigError(f"{request.label} was not sent: its URL, or its proxy's, is not valid.")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        message = f"{request.label} was not sent: the proxy answered {error.status}."
        passing = error.status >= 500 or error.status == 429
        return TemporaryError(message) if passing else PermanentError(message)
    reason = excerpt(_reason(error), request).rstrip(".")
    if isinstance(error, _NOT_SENT):
        return TemporaryError(f"{request.label} was not sent: {reason}.")
    return cut_off(request, f"got no complete answer: {reason}")


def _reason(error: Exception) -> str:
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return "timed out while connecting"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "the server closed the connection"
    if isinstance(error, aiohttp.ClientResponseError):
        return f"the reply is not valid HTTP: {error.message}"
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        why = "connection refused" if refused else error.os_error.strerror or error.os_error
        return f"cannot connect to {error.host}:{error.port} ({why})"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or type(error).__name__
