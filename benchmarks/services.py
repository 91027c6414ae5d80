"""Servers on loopback that the contenders call. They run in this process, which is else idle."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from agentsandbox.testing import ModelRequest, ScriptedModel, ToolCall


def count_with_a_tool(request: ModelRequest) -> str | ToolCall:
    """Given "Count to N", it has the tool add 1 until N is reached."""
    first, *rest = request.body["messages"]
    results = [int(message["content"]) for message in rest if message["role"] == "tool"]
    count = len(results)
    if results != list(range(1, count + 1)) or len(rest) != 2 * count:
        raise ValueError(f"An agent sent a history that is not whole, with the results {results}.")
    if count == int(first["content"].split()[-1]):
        return str(count)
    return ToolCall("add_one", {"count": count}, id=f"call_{count}")


@contextmanager
def model_server() -> Iterator[str]:
    def reply(request: ModelRequest) -> str | ToolCall:
        # Kept, they would make the collector's pauses here grow from run to run.
        model.requests.clear()
        return count_with_a_tool(request)

    with ScriptedModel(reply) as model:
        yield model.url


class _Discarding(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("content-type", "application/x-protobuf")
        self.send_header("content-length", "0")
        self.end_headers()


@contextmanager
def trace_collector() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _Discarding) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1/traces"
        finally:
            server.shutdown()
