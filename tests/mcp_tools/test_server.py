"""`agentsandbox mcp` against the official SDK's client."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from agentsandbox import Orchestrator, Runs
from tests.mcp_tools.watching import noted, until

TOKEN = "a-token-of-some-length"
ENV = {"AGENTSANDBOX_MCP_TOKEN": TOKEN, "SHOP_KEY": "key-of-the-shop"}
COMMAND = [sys.executable, "-m", "agentsandbox"]
FILES = {
    "steps.py": """
import asyncio, os, sys
from pathlib import Path
from agentsandbox import PermanentError, module

print("noise on import")

@module
def noisy(name: str, step):
    print("noise", end="", flush=True)
    os.write(1, b"{raw noise")
    if name == "nobody":
        raise PermanentError("nobody has " + step.secrets["SHOP_KEY"])
    return {"read": sys.stdin.read(), "key": step.secrets["SHOP_KEY"]}

@module
async def linger():
    Path("began").write_text("yes")
    while not Path("go").exists():
        await asyncio.sleep(0.02)
    return {"went": True}
""",
    "greet.yaml": """
name: greet someone
description: Greets.
imports: [steps.py]
inputs:
  name: {type: str, description: Who}
  tone: {type: str, choices: [warm, cool], default: warm}
  days: list[date]?
context: {limit: 5}
modules: [{id: noisy, type: noisy}]
output: {text: "你好 {{ name }}", read: "{{ read }}", key: "{{ key }}"}
""",
    "refund.yaml": """
modules: [{id: review, type: human, config: {ask: "Refund?", fields: {approved: bool}}}]
""",
    "slow.yaml": "{imports: [steps.py], modules: [{id: linger, type: linger}]}",
    "greet.test.yaml": "cases: []",
    "data.json": "[1, 2]",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")


@contextmanager
def started(*options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "mcp", ".", *options], env=os.environ | ENV, **pipes) as it:
        try:
            yield it
        finally:
            it.kill()


@asynccontextmanager
async def over_http(url, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


@asynccontextmanager
async def connected(transport, mode="auto"):
    if transport == "stdio":
        program = StdioServerParameters(
            command=COMMAND[0], args=[*COMMAND[1:], "mcp", "."], env=ENV
        )
        async with Client(program, mode=mode) as client:
            yield client
    else:
        with started("--http", "0") as process:
            async with over_http(process.stdout.readline().strip(), mode) as client:
                yield client


async def status_becomes(status):
    async with Runs() as runs, asyncio.timeout(60):
        while not (found := await runs.find(name="slow", statuses=[status])):
            await asyncio.sleep(0.02)
    return found[0].id


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_pipelines_are_tools(transport, mode, caplog):
    async with connected(transport, mode) as client:
        await check_listing(client)
        await check_results(client)
        await check_waiting(client)
        await check_progress_and_cancel(client)
    assert "Failed to parse" not in caplog.text


async def check_listing(client):
    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == ["greet_someone", "refund", "slow", "get_run"]
    assert tools[0].description == "Greets."
    assert tools[0].input_schema == {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "Who"},
            "tone": {"type": "string", "enum": ["warm", "cool"], "default": "warm"},
            "days": {"type": ["array", "null"], "items": {"type": "string", "format": "date"}},
        },
        "required": ["name"],
        "additionalProperties": False,
    }
    with pytest.raises(MCPError, match='Did you mean "refund"'):
        await client.call_tool("refunds")


async def check_results(client):
    done = await client.call_tool("greet_someone", {"name": "Ada", "days": ["2030-01-31"]})
    assert done.structured_content["result"] == {"text": "你好 Ada", "read": "", "key": "***"}
    assert json.loads(done.content[0].text) == done.structured_content
    again = await client.call_tool("get_run", {"run_id": done.structured_content["run_id"]})
    assert again.structured_content == done.structured_content

    for arguments, cause in [
        ({"name": "nobody"}, "noisy: nobody has ***"),
        ({"name": 1}, "is not text"),
        ({"name": "Ada", "limit": 500}, 'no input "limit"'),
    ]:
        failed = await client.call_tool("greet_someone", arguments)
        assert failed.is_error
        assert cause in failed.content[0].text


async def check_waiting(client):
    waiting = (await client.call_tool("refund")).structured_content
    run = {"run_id": waiting["run_id"]}
    assert (waiting["status"], waiting["questions"]) == ("waiting", ["Refund?"])
    assert f"agentsandbox inbox {waiting['run_id']} --store" in waiting["next"]
    assert (await client.call_tool("get_run", run | {"approved": True})).is_error
    assert (await client.call_tool("refund", {"approved": True})).is_error
    assert (await client.call_tool("get_run", run)).structured_content == waiting

    async with Runs() as runs:
        [question] = await runs.inbox()
        await runs.answer(question.id, {"approved": False})
    done = (await client.call_tool("get_run", run)).structured_content
    assert done == run | {"status": "succeeded", "result": {"approved": False}}

    async with Orchestrator("refund.yaml") as other:
        await (await other.start(run_id="private", wait=False)).wait()
    assert (await client.call_tool("get_run", {"run_id": "private"})).is_error


async def check_progress_and_cancel(client):
    messages = []

    async def note(progress, total, message):
        messages.append(message)

    call = asyncio.create_task(client.call_tool("slow", progress_callback=note))
    await until(lambda: messages and "running linger" in messages[-1])
    call.cancel()
    assert await status_becomes("cancelled") in messages[0]


@pytest.mark.parametrize("how", ["end of input", "terminate", "kill"])
async def test_a_run_outlives_its_server(how):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    with started() as process:
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "slow"}},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        await until(lambda: noted(Path("began")))
        process.stdin.close() if how == "end of input" else getattr(process, how)()
        assert process.wait() == 0 or how == "kill"
        assert all(json.loads(line)["jsonrpc"] for line in process.stdout)
    run_id = await status_becomes("interrupted")
    Path("go").touch()
    async with connected("stdio") as client:
        done = await client.call_tool("get_run", {"run_id": run_id})
    assert done.structured_content["result"] == {"went": True}


async def test_http_needs_the_token_and_tells_callers_of_a_stop():
    with started("--http", "0") as process:
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        async with httpx2.AsyncClient(timeout=60) as http:
            for headers, status in [
                ({}, 401),
                ({"Authorization": f"Bearer {TOKEN}x"}, 401),
                ({"Authorization": f"Bearer {TOKEN}", "Origin": "https://example.com"}, 403),
            ]:
                assert (await http.post(url, json={}, headers=headers)).status_code == status
        async with over_http(url) as client:
            call = asyncio.create_task(client.call_tool("slow"))
            await until(lambda: noted(Path("began")))
            process.terminate()
            cut_off = await call
        assert process.wait() == 0
    assert cut_off.is_error
    assert cut_off.structured_content["run_id"] == await status_becomes("interrupted")


def refused(*arguments):
    done = subprocess.run([*COMMAND, "mcp", *arguments], capture_output=True, text=True, input="")
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def test_every_broken_file_is_reported_at_the_start():
    Path("a.yaml").write_text("modules: [{id: a, type: loger}]")
    Path("b.yaml").write_text("modules: [")
    Path("c.yaml").write_text("modules: [{id: a, type: set, config: {a: '{{ text }}'}}]")
    Path("twin.yaml").write_text("{name: refund, modules: [{id: a, type: logger}]}")
    said = refused(".", "missing.yaml")
    for part in ("a.yaml:1", "b.yaml:", 'c.yaml: it declares no "inputs"', "missing.yaml"):
        assert part in said
    assert 'twin.yaml: there is already a tool called "refund"' in said


def test_http_does_not_start_without_a_token():
    assert "AGENTSANDBOX_MCP_TOKEN is not set" in refused(".", "--http", "0")
