"""Our client against the official SDK's server."""

import asyncio
import logging
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from agentsandbox import Orchestrator, PipelineError, RunFailed, Step
from agentsandbox.errors import ConfigError, PermanentError, TemporaryError
from agentsandbox.modules.builtin.mcp import ServerConfig, call_tool, list_tools, pool
from tests.mcp_tools.watching import is_dead, noted, until

PEER = str(Path(__file__).with_name("peer.py"))
STDIO = {"command": sys.executable, "args": [PEER]}
HEADERS = {"Authorization": "Bearer peer-token-123"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def http_peer(kind, port=0):
    command = [sys.executable, PEER, str(port), kind]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def at(port, path="/mcp"):
    return {"url": f"http://127.0.0.1:{port}{path}", "headers": HEADERS}


@pytest.fixture(scope="module")
def port():
    with http_peer("modern") as port:
        yield port


@pytest.fixture(scope="module", params=["stdio", "modern", "legacy"])
def server(request):
    if request.param == "stdio":
        yield STDIO
    else:
        with http_peer(request.param) as port:
            yield at(port)


def pipeline(server, tool, arguments=None, **settings):
    config = {**server, "tool": tool, "arguments": arguments or {}}
    return {"modules": [{"id": "call", "type": "mcp_tool", "config": config, **settings}]}


async def run(*args, **settings):
    return await Orchestrator(pipeline(*args, **settings), "memory://").run()


async def call(server, tool, step=None, **arguments):
    return await call_tool(ServerConfig(**server), tool, arguments, step or Step())


async def test_tools_are_listed_and_give_their_results(server):
    tools = await list_tools(ServerConfig(**server), Step())
    assert len(tools) == 11
    assert (tools[0]["name"], tools[0]["description"]) == ("add", "Adds two numbers.")
    assert tools[0]["input_schema"]["required"] == ["a", "b"]

    assert await run(server, "add", {"a": 1, "b": 2}) == {"call_output": {"sum": 3}}
    assert await call(server, "echo", text="你好") == "你好"
    assert len(await call(server, "echo", text="x", times=2_000_000)) == 2_000_000
    assert await call(server, "picture") == [
        {"type": "text", "text": "A dot."},
        {"type": "image", "data": "ZG90", "mimeType": "image/png"},
    ]
    emitted = []
    await call(server, "count", Step(_listener=lambda path, data: emitted.append(data)))
    assert emitted == [{"progress": 1, "total": 2, "message": "half"}]

    with pytest.raises(PermanentError, match=r'the tool "refuse" failed: .*no such order'):
        await call(server, "refuse", why="no such order")
    with pytest.raises(ConfigError, match=r'no tool "ad"\. Did you mean "add"'):
        await call(server, "ad")


async def test_a_timeout_reaches_the_server_and_a_write_is_not_repeated(server, tmp_path):
    notes = tmp_path / "notes"
    before = await call(server, "about")
    with pytest.raises(RunFailed):
        await run(server, "hang", {"notes": str(notes)}, timeout=1, retry=2)
    await until(lambda: "cancelled" in noted(notes))
    assert noted(notes) == ["began", "cancelled"]
    assert (await call(server, "about"))["pid"] == before["pid"]


async def test_only_a_call_that_may_write_passes_the_point_of_no_return(port):
    async def passes(tool, idempotent, **arguments):
        passed = asyncio.Event()

        async def barrier():
            passed.set()

        await call(at(port) | {"idempotent": idempotent}, tool, Step(_barrier=barrier), **arguments)
        return passed.is_set()

    assert await passes("about", None)
    assert not await passes("about", True)
    assert not await passes("add", None, a=1, b=1)
    assert await passes("add", False, a=1, b=1)


async def test_steps_share_one_process_which_gets_only_its_own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("OTHER_KEY", "not for the server")
    server = STDIO | {"env": {"API_KEY": "for-the-server"}}
    answers = await asyncio.gather(*(call(server, "about") for _ in range(20)))
    assert len({it["pid"] for it in answers}) == 1
    assert answers[0]["env"]["API_KEY"] == "for-the-server"
    assert "OTHER_KEY" not in answers[0]["env"]
    assert Path(answers[0]["cwd"]) == tmp_path.resolve()

    psutil.Process(answers[0]["pid"]).kill()
    await until(lambda: is_dead(answers[0]["pid"]))
    assert (await call(server, "about"))["pid"] != answers[0]["pid"]


async def test_a_server_that_dies_in_a_call_gets_a_read_again_and_not_a_write(tmp_path):
    server = STDIO | {"env": {"API_KEY": "for-the-server"}}
    reads, writes = tmp_path / "reads", tmp_path / "writes"
    result = await run(server, "read_and_die", {"notes": str(reads)})
    assert result == {"call_output": {"result": "survived"}}
    with pytest.raises(RunFailed, match=r"(?s)outcome is unknown.*out of luck with \*\*\*"):
        await run(server, "write_and_die", {"notes": str(writes)})
    assert (len(noted(reads)), len(noted(writes))) == (2, 1)


@pytest.mark.parametrize("kind", ["modern", "legacy"])
async def test_a_write_goes_through_after_a_restart_of_the_server(kind):
    with http_peer(kind) as port:
        first = await call(at(port), "about")
    with http_peer(kind, port):
        assert (await call(at(port), "about"))["pid"] != first["pid"]
    with pytest.raises(TemporaryError, match="cannot be reached"):
        await call(at(port), "about")


async def test_idle_servers_are_bounded(monkeypatch):
    monkeypatch.setattr(pool, "MOST_IDLE", 1)
    first = await call(STDIO | {"env": {"N": "1"}}, "about")
    second = await call(STDIO | {"env": {"N": "2"}}, "about")
    await until(lambda: is_dead(first["pid"]))
    assert not is_dead(second["pid"])


async def test_a_server_that_never_answers_is_ended_with_the_step(tmp_path):
    code = "import os, time; print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)"
    waiting = asyncio.create_task(call({"command": sys.executable, "args": ["-c", code]}, "add"))
    [pid] = await until(lambda: noted(tmp_path / "pid"))
    waiting.cancel()
    await until(lambda: is_dead(pid))


async def test_a_server_that_cannot_start_says_why():
    with pytest.raises(ConfigError, match='no program "no-such-server --stdio"'):
        await call({"command": "no-such-server --stdio"}, "add")
    with pytest.raises(TemporaryError, match="No module named"):
        await call({"command": sys.executable, "args": ["-m", "no_such_server"]}, "add")


async def test_credentials_reach_neither_logs_nor_errors(port, caplog):
    caplog.set_level(logging.DEBUG)
    server = at(port, "/k3y-in-the-path-0123456789?key=k3y-in-the-query")
    assert await call(server, "add", a=1, b=1) == {"sum": 2}
    with pytest.raises(PermanentError, match=r"answered 401.*headers") as refused:
        await call(server | {"headers": {"Authorization": "Bearer k3y-wrong"}}, "add")
    assert "HTTP Request" in caplog.text
    assert "k3y" not in caplog.text + str(refused.value)
    with pytest.raises(PermanentError, match=r"bad \*\*\*"):
        await call(server, "refuse", why="bad peer-token-123")


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({}, 'either a "command" or a "url"'),
        (STDIO | {"headers": HEADERS}, '"headers" go with "url"'),
        ({"url": "127.0.0.1/mcp"}, "must start with http"),
        (at(1) | {"headers": {"X-Key": "a\nb"}}, "HTTP does not allow"),
    ],
)
def test_a_bad_config_is_refused_on_loading(server, cause):
    with pytest.raises(PipelineError, match=cause):
        Orchestrator(pipeline(server, "add"), "memory://")


async def test_a_computed_pipeline_cannot_name_a_server():
    config = {"definition": "{{ plan }}", "allow": ["mcp_tool"]}
    outer = Orchestrator(
        {"modules": [{"id": "a", "type": "pipeline", "config": config}]}, "memory://"
    )
    with pytest.raises(RunFailed, match='may not set "command"'):
        await outer.run({"plan": pipeline(STDIO, "about")})


def script(definition, last_line):
    start = f"from agentsandbox import *; it = Orchestrator({definition!r}, 'memory://')"
    return [sys.executable, "-W", "error", "-c", f"import asyncio; {start}; {last_line}"]


@pytest.mark.parametrize("how", ["it.run_sync()", "asyncio.run(it.run())"])
async def test_a_script_that_closes_nothing_ends_cleanly(how):
    command = script(pipeline(STDIO, "about"), f"print({how}['call_output']['pid'])")
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    await until(lambda: is_dead(done.stdout))


def test_a_stuck_server_does_not_keep_a_script_from_ending():
    with http_peer("legacy") as port:
        freeze = (
            "import psutil\nasync def main():\n"
            "  psutil.Process((await it.run())['call_output']['pid']).suspend()\n"
            "asyncio.run(main())"
        )
        subprocess.run(script(pipeline(at(port), "about"), freeze), check=True)


async def test_a_node_in_a_process_has_a_connection_of_its_own():
    assert await run(STDIO, "add", {"a": 1, "b": 2}, run_in="process") == {
        "call_output": {"sum": 3}
    }


async def test_a_killed_script_leaves_no_busy_server_nor_its_child(tmp_path):
    notes = tmp_path / "notes"
    command = script(pipeline(STDIO, "block", {"notes": str(notes)}), "it.run_sync()")
    with subprocess.Popen(command) as process:
        try:
            pids = await until(lambda: noted(notes))
        finally:
            process.kill()
    await until(lambda: all(map(is_dead, pids)))


def test_the_sdk_is_imported_off_the_event_loop_and_only_when_needed():
    spy = (
        "import sys, threading; assert 'mcp' not in sys.modules; "
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'mcp.client' "
        "and print(threading.current_thread() is threading.main_thread())); asyncio.run(it.run())"
    )
    output = subprocess.check_output(script(pipeline(STDIO, "about"), spy), text=True)
    assert set(output.split()) == {"False"}


async def test_a_result_is_checked_against_its_schema_within_a_limit(port):
    with pytest.raises(PermanentError, match=r"broke its output schema: .* took too long"):
        await call_tool(ServerConfig(**at(port)), "bait", {}, Step())
