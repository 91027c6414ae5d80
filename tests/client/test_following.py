import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from agentsandbox.client.runs import RemoteRuns
from tests.client.served import fill, read_until, serve, spawned


def gated(server, name):
    return spawned("run", "gated", "--set", f"name={name}", "--id", name, "--server", server.url)


def test_ctrl_c_stops_following_and_the_run_goes_on(server):
    with gated(server, "left") as command:
        read_until(command.stderr, "[g] at the gate")
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130
        said = command.stderr.read()
    assert "Run left goes on at the server" in said
    assert f"agentsandbox resume left --server {server.url}" in said

    with spawned("resume", "left", "--server", server.url) as command:
        read_until(command.stderr, "0 steps done")
        (server.folder / "left").touch()
        assert json.load(command.stdout)["through"]


def test_wait_stays_for_a_signal_from_elsewhere(server, remote):
    with spawned("run", "paid", "--id", "stays", "--wait", "--server", server.url) as command:
        read_until(command.stderr, "Staying with the run")
        remote("signal", "stays", "paid", "sum=1")
        assert json.load(command.stdout)["sum"] == 1


def test_a_batch_shows_its_rows(server):
    Path("rows.csv").write_text("name\nopen.yaml\nlast-row\n")
    with spawned("run", "gated", "--each", "rows.csv", "--server", server.url) as command:
        read_until(command.stderr, "1 of 2 rows")
        (server.folder / "last-row").touch()
        assert command.wait() == 0


def test_it_outlasts_a_restart_of_the_server(tmp_path_factory):
    folder = fill(tmp_path_factory.mktemp("restarted"))
    with serve(folder, "--grace", "0") as first, gated(first, "kept") as command:
        read_until(command.stderr, "at the gate")
        first.terminate()
        first.wait()
        with serve(folder, port=first.url.rpartition(":")[2]):
            assert "Trying again" in read_until(command.stderr, "at the gate")
            (folder / "kept").touch()
            assert command.wait() == 0


def on_a_terminal(*words):
    ours, its = pty.openpty()
    with spawned(*words, stderr=its, env=os.environ | {"TERM": "xterm"}) as command:
        os.close(its)
        seen = b""
        with os.fdopen(ours, "rb", 0) as terminal, suppress(OSError):
            while more := terminal.read(4096):
                seen += more
        assert command.wait() == 0, seen
    return seen.decode()


def test_a_terminal_gets_a_models_tokens_but_not_what_other_modules_emit(server):
    shown = on_a_terminal("run", "talks", "--server", server.url)
    assert "[say] Hello there, world" in shown
    shown = on_a_terminal("run", "gated", "--set", "name=open.yaml", "--server", server.url)
    assert "at the gate" in shown
    assert "not prose" not in shown


def test_it_imports_no_extra(server):
    words = [sys.executable, "-X", "importtime", "-m", "agentsandbox", "run", "open.yaml"]
    for more, client in (([], False), (["--server", server.url], True)):
        done = subprocess.run([*words, *more], capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert ("agentsandbox.client" in imported) == client
        assert not imported & {"agentsandbox.server", "fastapi", "starlette", "aiohttp"}


async def test_progress_goes_on_from_what_was_done_before(server):
    Path("rows.csv").write_text("name\nopen.yaml\nnever\n")
    words = ("run", "gated", "--each", "rows.csv", "--id", "half", "--limit", "1")
    with spawned(*words, "--server", server.url) as command:
        assert command.wait() == 0
    async with RemoteRuns(server.url) as runs:
        handle = await runs.resume("half")
        progress = handle.progress()
        await runs.cancel("half")
        await handle.wait()
    assert (progress.rows_done, progress.rows, progress.steps_done) == (1, 2, 1)
