"""A model server that says what a test tells it to."""

import json
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from agentsandbox.testing.completions import ModelReply, ModelRequest, events, reply_of, whole


class ScriptedModel:
    """Serves OpenAI's chat completions on loopback, from threads, while it is entered.

    `replies` is a list that is handed out in turn, or a function of the `ModelRequest`. A reply is
    a text, a dict to be sent as JSON, a `ToolCall`, a list of those calls, or a `ModelReply`.
    A call past the end of the list is refused with status 400.
    """

    url: str
    """The `base_url`."""

    def __init__(self, replies: Sequence[Any] | Callable[[ModelRequest], Any]) -> None:
        if isinstance(replies, str | dict):
            raise TypeError("ScriptedModel takes a list of replies, or a function of the request.")
        self.requests: list[ModelRequest] = []
        self._replies = replies
        self._lock = threading.Lock()
        self._raised: list[Exception] = []

    def __enter__(self) -> Self:
        self._server = _Server(self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        """Raises what the function raised, since the pipeline may have handled its failure."""
        self._server.close()
        if self._raised:
            raise self._raised[0]

    def _answer(self, request: ModelRequest) -> tuple[ModelReply, int]:
        with self._lock:
            turn = len(self.requests)
            self.requests.append(request)
        try:
            if callable(self._replies):
                return reply_of(self._replies(request)), turn
            if turn < len(self._replies):
                return reply_of(self._replies[turn]), turn
            cause = f"This is call {turn + 1}, and the script ends after {len(self._replies)}."
        except Exception as error:
            self._raised.append(error)
            cause = f"The script raised {error!r}"
        return ModelReply(status=400, error=cause), turn


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, answer: Callable[[ModelRequest], tuple[ModelReply, int]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 65_536
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        # A client may be killed at any moment.
        with suppress(OSError):
            super().handle()

    def finish(self) -> None:
        self.server.connections.discard(self.connection)
        with suppress(OSError):
            super().finish()

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            request = ModelRequest(json.loads(content), headers, self.path, len(content))
        except ValueError:
            self.send_error(400, "The body is not JSON")
            return
        if self.path.partition("?")[0].endswith("/chat/completions"):
            reply, turn = self.server.answer(request)
        else:
            reply, turn = ModelReply(status=404, error="There is nothing at this path."), 0
        if reply.status == 200 and request.body.get("stream"):
            self._stream(reply, events(reply, request, turn))
        else:
            self._send(reply, whole(reply, request, turn))
        self.close_connection = self.close_connection or reply.broken

    def _send(self, reply: ModelReply, body: dict[str, Any]) -> None:
        content = json.dumps(body).encode()
        self._pause(reply)
        self._begin(reply, {"content-type": "application/json", "content-length": len(content)})
        self.wfile.write(content[: len(content) // 2] if reply.broken else content)

    def _stream(self, reply: ModelReply, events: list[str]) -> None:
        self._begin(reply, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            self._pause(reply)
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if not reply.broken:
            self.wfile.write(b"0\r\n\r\n")

    def _begin(self, reply: ModelReply, headers: dict[str, Any]) -> None:
        self.send_response_only(reply.status)
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _pause(self, reply: ModelReply) -> None:
        if reply.pause:
            self.wfile.flush()
            self.server.closing.wait(reply.pause)

    def log_message(self, format: str, *args: Any) -> None:
        pass
