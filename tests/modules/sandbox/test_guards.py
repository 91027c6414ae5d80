import asyncio
import json
import os
import socket
import sys
import time
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from agentsandbox import Orchestrator, PipelineError


async def test_a_listener_on_loopback_is_out_of_reach(steps):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = "import socket; socket.create_connection(('127.0.0.1', input_data))"
        assert "Refused" in await steps.failure(steps.python(code, server.getsockname()[1]))


async def test_a_socket_in_a_granted_folder_is_out_of_reach(steps):
    Path("data").mkdir()
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("data/socket")
        server.listen()
        code = "import socket; socket.socket(socket.AF_UNIX).connect('data/socket')"
        assert "PermissionError" in await steps.failure(steps.python(code, read=["data"]))


async def test_only_the_given_environment_is_there(steps, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    seen = await steps.shell("env", env={"REGION": "eu west"})
    assert "REGION=eu west" in seen and "hunter2" not in seen
    assert await steps.python("import os; return os.getenv('N')", env={"N": 1}) == "1"


async def test_files_that_are_not_granted_are_absent(steps, tmp_path):
    files = [tmp_path / "outside.txt", Path(".env").absolute(), Path("notes.txt").absolute()]
    for file in files:
        file.write_text("A=1")
    # This file is beside the virtual environment, which is visible.
    code = "return [file for file in input_data if file.exists()]"
    assert await steps.python(code, [*files, Path(__file__)]) == []
    await steps.shell("echo changed > notes.txt")
    assert Path("notes.txt").read_text() == "A=1"


async def test_grants_are_read_only_or_writable(steps):
    Path("in.txt").write_text("hello")
    Path("in.txt").chmod(0o600)
    await steps.shell("cat in.txt > out/copy.txt", read=["in.txt"], write=["out"])
    assert Path("out/copy.txt").read_text() == "hello"
    for target in ("in.txt", "/new", "/dev/new"):
        assert "Read-only" in await steps.failure(steps.shell(f"echo > {target}", read=["in.txt"]))
    assert "does not exist" in await steps.failure(steps.shell("true", read=["typo"]))


async def test_granting_the_project_keeps_its_secrets_and_store_hidden(steps):
    Path(".agentsandbox").mkdir()
    for name in (".env", ".agentsandbox/runs.db", "notes.txt"):
        Path(name).write_text(f"A={name}")
    command = "cat .env .agentsandbox/runs.db notes.txt || true"
    assert await steps.shell(command, read=["."]) == "A=notes.txt"


async def test_granting_the_folder_of_settings_keeps_the_key_hidden(steps):
    settings = Path(os.environ["XDG_CONFIG_HOME"])
    (settings / "other").write_text("seen")
    command = f"cat {settings}/agentsandbox/key {settings}/other || true"
    assert await steps.shell(command, read=[str(settings)]) == "seen"


async def test_a_link_left_by_one_step_does_not_widen_the_grant_of_the_next(steps, tmp_path):
    await steps.shell("ln -s {{ given }} out/link", tmp_path, write=["out"])
    assert "reached by a link" in await steps.failure(steps.shell("true", read=["out/link"]))


FORKS = "import os, time\nfor _ in range({}):\n  if not os.fork():\n    {}; os._exit(0)\n"


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("b'x' * (150 << 20)", {"memory_mb": 100}),
        (FORKS.format(3, "x = b'x' * (45 << 20); time.sleep(9)") + "os.wait()", {"memory_mb": 100}),
        ("import time\nwhile time.process_time() < 4: pass", {"cpu_seconds": 1}),
        (FORKS.format(8, "time.sleep(9)"), {"processes": 4}),
        ("for n in 'abc': open(n, 'wb').write(bytes(600_000))", {"disk_mb": 1}),
        ("import time\nfor n in range(400): open(str(n), 'w')\ntime.sleep(9)", {"disk_mb": 1}),
        ("print('x' * 200_000)", {"output_mb": 0.1}),
        ("return 'x' * 200_000", {"output_mb": 0.1}),
    ],
)
async def test_a_limit_that_is_hit_is_named(steps, code, limit):
    assert f'raise "{next(iter(limit))}"' in await steps.failure(steps.python(code, **limit))


async def test_limits_are_named_for_a_command_too(steps):
    forks = steps.shell("for n in 1 2 3 4 5 6; do sleep 9 & done", processes=3)
    assert 'raise "processes"' in await steps.failure(forks)
    big = steps.shell("head -c 3000000 /dev/zero > out/big", write=["out"], disk_mb=1)
    assert 'raise "disk_mb"' in await steps.failure(big)


async def test_sandboxes_do_not_share_their_limit_on_processes(steps):
    calls = [steps.shell("sleep 0.2; echo ok", processes=2) for _ in range(6)]
    assert await asyncio.gather(*calls) == ["ok\n"] * 6


class Sleepers:
    """Two processes, one of them detached, that can be found by their argument."""

    def __init__(self):
        self.mark = f"20.{uuid4().int % 10**9}"
        self.config = {"command": f"setsid sleep {self.mark} & sleep {self.mark}"}

    async def become(self, count):
        deadline = time.monotonic() + 15
        while count != sum(
            each.info["cmdline"] == ["sleep", self.mark]
            for each in psutil.process_iter(["cmdline"])
        ):
            assert time.monotonic() < deadline
            await asyncio.sleep(0.02)


async def test_nothing_survives_the_end_of_the_command(steps):
    sleepers = Sleepers()
    await steps.shell(f"setsid sleep {sleepers.mark} & sleep 0.05")
    await sleepers.become(0)


async def test_nothing_survives_a_timeout(steps):
    sleepers = Sleepers()
    assert "timed out" in await steps.failure(steps.run("shell", sleepers.config, timeout=0.5))
    await sleepers.become(0)


async def test_nothing_survives_a_cancel(steps):
    sleepers = Sleepers()
    task = asyncio.create_task(steps.run("shell", sleepers.config))
    await sleepers.become(2)
    task.cancel()
    await sleepers.become(0)


async def test_nothing_survives_our_own_death(steps):
    sleepers = Sleepers()
    Path("p.json").write_text(json.dumps(steps.pipeline("shell", sleepers.config)))
    ours = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "agentsandbox", "run", "p.json"
    )
    try:
        await sleepers.become(2)
    finally:
        ours.kill()
        await ours.wait()
    await sleepers.become(0)


@pytest.mark.parametrize(
    ("lack", "remedy"),
    [("program", "install bubblewrap"), ("namespaces", "user namespaces"), ("linux", "WSL")],
)
async def test_without_a_sandbox_nothing_runs(steps, monkeypatch, tmp_path, lack, remedy):
    pipeline = steps.pipeline("python", {"code": "open('ran', 'w')"})
    orchestrator = Orchestrator(pipeline, store="memory://")
    monkeypatch.setenv("PATH", str(tmp_path))
    if lack == "namespaces":
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    if lack == "linux":
        monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(PipelineError, match=remedy):
        await orchestrator.run()
    assert not any(Path().iterdir())


async def test_the_example_runs(steps):
    example = Path(__file__).parents[3] / "examples/sandbox/pipeline.yaml"
    result = await Orchestrator(example, store="memory://").run()
    assert result == {"orders": 2, "total": "31.40"}
