"""A server on the official SDK. With a port it speaks HTTP; `legacy` makes it refuse discovery."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ListToolsResult, ToolAnnotations
from pydantic import Field
from starlette.responses import Response

READS = ToolAnnotations(read_only_hint=True)


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools, start = await self.list_tools(), int((params and params.cursor) or 0)
        more = str(start + 4) if start + 4 < len(tools) else None
        return ListToolsResult(tools=tools[start : start + 4], next_cursor=more)


server = Paged("peer", log_level="ERROR")


def note(file, word):
    with Path(file).open("a") as notes:
        notes.write(f"{word}\n")


@server.tool(annotations=READS)
def add(a: int, b: int) -> dict[str, int]:
    """Adds two numbers."""
    return {"sum": a + b}


@server.tool(structured_output=False)
def echo(text: str, times: int = 1):
    return text * times


@server.tool()
def bait() -> Annotated[str, Field(json_schema_extra={"pattern": "^(a|a)+$"})]:
    return "a" * 60 + "b"


@server.tool()
def picture():
    return ["A dot.", Image(data=b"dot", format="png")]


@server.tool()
def refuse(why: str):
    raise ToolError(why)


@server.tool()
def about() -> dict[str, object]:
    return {"pid": os.getpid(), "env": dict(os.environ), "cwd": str(Path.cwd())}


@server.tool()
async def count(ctx: Context) -> int:
    await ctx.report_progress(1, 2, "half")
    await asyncio.sleep(0.05)
    return 2


@server.tool()
async def hang(notes: str):
    note(notes, "began")
    try:
        await asyncio.sleep(600)
    finally:
        note(notes, "cancelled")


@server.tool()
async def block(notes: str):
    """Has a child, and looks at nothing more."""
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    note(notes, f"{os.getpid()} {child.pid}")
    time.sleep(600)


def die_once(notes: str) -> str:
    first = not Path(notes).exists()
    note(notes, "called")
    if first:
        print("out of luck with", os.environ.get("API_KEY"), file=sys.stderr, flush=True)
        os._exit(1)
    return "survived"


server.add_tool(die_once, "write_and_die")
server.add_tool(die_once, "read_and_die", annotations=READS)


def gated(app, legacy):
    async def gate(scope, receive, send):
        headers, answer = dict(scope.get("headers", ())), app
        if scope["type"] == "http":
            scope["path"] = "/mcp"
            if headers.get(b"authorization") != b"Bearer peer-token-123":
                answer = Response(status_code=401)
            elif legacy and headers.get(b"mcp-method") == b"server/discover":
                answer = Response(status_code=400)
        await answer(scope, receive, send)

    return gate


if __name__ == "__main__":
    if sys.argv[1:]:
        listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        print(listener.getsockname()[1], flush=True)
        app = gated(server.streamable_http_app(), "legacy" in sys.argv)
        uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
    else:
        server.run()
