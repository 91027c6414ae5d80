"""Requests to one server. `http.client` follows no redirect and uses no proxy."""

import asyncio
import json
import os
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, IncompleteRead
from io import BufferedReader
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from agentsandbox.client.address import Address, read_token
from agentsandbox.client.faults import ServerError, Unavailable, error_of, not_ours
from agentsandbox.values import to_json

T = TypeVar("T")

_CONNECT_SECONDS = 10
_REPLY_SECONDS = 300
_BLOCK = 2**16


def path_of(*parts: str) -> str:
    return "/".join(quote(part, safe="", errors="backslashreplace") for part in parts)


class Api:
    """In a query, None leaves a name out, and a list repeats it."""

    def __init__(self, url: str) -> None:
        self.address = Address.parse(url)
        self._token = read_token()
        self._is_ours = False

    async def get(self, path: str, /, **query: Any) -> Any:
        return await self.send("GET", path, None, **query)

    async def post(self, path: str, body: Any = None, /, **query: Any) -> Any:
        return await self.send("POST", path, body, **query)

    async def send(self, method: str, path: str, body: Any, /, **query: Any) -> Any:
        """The body is an open file, or what goes as JSON."""
        async with self._opened(method, path, query, body) as response:
            text = await _aside(response.read)
        try:
            return json.loads(text)
        except ValueError:
            raise not_ours(self.address.url, "its reply is not JSON") from None

    async def pages(self, path: str, cursor: str, /, **query: Any) -> AsyncIterator[list[Any]]:
        while True:
            page = await self.get(path, **query)
            yield page["items"]
            if page["next"] is None:
                return
            query[cursor] = page["next"]

    async def download(self, path: str, target: Path, /, **query: Any) -> None:
        """The old file stays unless all of the new one arrives."""
        from agentsandbox.tables.disk import replacing

        async with self._opened("GET", path, query) as response:
            with _on_disk(target), replacing(target) as file:
                while block := await _aside(lambda: self._next_block(response)):
                    file.write(block)

    async def events(self, path: str, after: str | None) -> AsyncGenerator[tuple[str, Any]]:
        """Server-sent events, each with its id, until the server ends the stream."""
        async with self._opened("GET", path, {"after": after}) as response:
            rest, last = b"", ""
            while block := await _aside(lambda: response.read1(_BLOCK)):
                *lines, rest = (rest + block).split(b"\n")
                for line in lines:
                    name, _, value = line.partition(b":")
                    if name == b"id":
                        last = value.strip().decode()
                    elif name == b"data":
                        yield last, json.loads(value)

    @asynccontextmanager
    async def _opened(
        self, method: str, path: str, query: Mapping[str, Any], body: Any = None
    ) -> AsyncIterator[HTTPResponse]:
        if not self._is_ours and path != "me":
            await self._recognise()
        given = {name: value for name, value in query.items() if value is not None}
        words = urlencode(given, doseq=True, errors="backslashreplace")
        target = f"{self.address.prefix}/api/{path}?{words}".removesuffix("?")
        link = await _aside(self._connect)
        plug = link.sock
        try:
            with self._on_network(method):
                yield await _aside(lambda: self._exchange(link, method, target, body))
        finally:
            # Not `link.close`, which would wait for a thread that is still reading.
            with suppress(OSError):
                plug.shutdown(socket.SHUT_RDWR)
            plug.close()

    async def _recognise(self) -> None:
        """Another service may answer any request with JSON, and must not be sent a run's data."""
        me = await self.get("me")
        if not (isinstance(me, dict) and me.keys() >= {"role", "version", "limits"}):
            raise not_ours(self.address.url, "its reply has another shape")
        self._is_ours = True

    def _connect(self) -> HTTPConnection:
        it = self.address
        options: dict[str, Any] = {"timeout": _CONNECT_SECONDS, "blocksize": _BLOCK}
        if it.tls:
            link: HTTPConnection = HTTPSConnection(it.host, it.port, context=_trust(), **options)
        else:
            link = HTTPConnection(it.host, it.port, **options)
        try:
            link.connect()
        except ssl.SSLCertVerificationError as error:
            cause = f"the certificate of {it.url} is not trusted: {error.verify_message}"
            remedy = "If your own authority has signed it, name its file in SSL_CERT_FILE."
            raise ServerError(f"{cause.removesuffix('.')}.\n  {remedy}") from None
        except OSError as error:
            cause = f"no server answers at {it.url}: {error.strerror or error}."
            remedy = "Check the address, and that `agentsandbox serve` is running there."
            raise Unavailable(f"{cause}\n  {remedy}") from None
        link.sock.settimeout(_REPLY_SECONDS)
        return link

    def _exchange(self, link: HTTPConnection, method: str, target: str, body: Any) -> HTTPResponse:
        headers = {"Authorization": f"Bearer {self._token}"}
        if isinstance(body, BufferedReader):
            headers["Content-Type"] = "application/octet-stream"
            headers["Content-Length"] = str(os.fstat(body.fileno()).st_size)
        elif body is not None:
            headers["Content-Type"] = "application/json"
            body = json.dumps(to_json(body)).encode()
        # A server that refuses a body need not read it, and its reply says why.
        with suppress(ConnectionError, ssl.SSLEOFError):
            link.request(method, target, body, headers)
        if (response := link.getresponse()).status >= 300:
            raise error_of(response, self.address.url)
        # A proxy may put its login page in place of any reply, also of a download.
        if response.headers.get_content_type() == "text/html":
            raise not_ours(self.address.url, "its reply is a web page")
        return response

    def _next_block(self, response: HTTPResponse) -> bytes:
        with self._on_network("GET"):
            if not (block := response.read(16 * _BLOCK)) and response.length:
                raise IncompleteRead(b"")
            return block

    @contextmanager
    def _on_network(self, method: str) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            why = getattr(error, "strerror", None) or type(error).__name__
            remedy = "It may have carried the request out, so look before you repeat it."
            remedy = "Try again." if method == "GET" else remedy
            cause = f"the connection to {self.address.url} broke off: {why}."
            raise Unavailable(f"{cause}\n  {remedy}") from None


@contextmanager
def _on_disk(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ServerError(f"{file} cannot be written: {error.strerror}.") from None


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _aside(work: Callable[[], T]) -> T:
    """Not `to_thread`, whose threads would hold up the exit after Ctrl-C."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)
