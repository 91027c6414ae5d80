"""What only a real process shows: signals, file descriptors and terminals."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pty")


def wait_for(process, text):
    assert any(text in line for line in process.stderr)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_a_run_that_is_resumed_and_not_repeated(spawn, cli, name):
    process = spawn("run", "gate.yaml", "--json")
    wait_for(process, "[g] at the gate")
    process.send_signal(getattr(signal, name))
    out, err = process.communicate()
    run_id = json.loads(out)["run_id"]
    assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted")
    assert f"agentsandbox resume {run_id}" in err

    Path("open").touch()
    again = cli("run", "gate.yaml")
    assert again.exit_code == 2
    assert f"agentsandbox resume {run_id}" in again.stderr
    assert "agentsandbox run gate.yaml --new" in again.stderr
    assert cli("run", "gate.yaml", "--new").exit_code == 0
    assert cli("resume", run_id).exit_code == 0
    assert Path("calls").read_text() == "1\n1\n"


@posix
def test_a_second_ctrl_c_exits_though_a_step_blocks_the_loop(spawn):
    process = spawn("run", "gate.yaml", "--set", "block=true", "--id", "stuck")
    wait_for(process, "at the gate")
    process.send_signal(signal.SIGINT)
    wait_for(process, "Stopping")
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert "agentsandbox resume stuck" in process.communicate()[1]
    assert process.returncode == 130


@posix
def test_ctrl_c_during_an_import(spawn):
    Path("loud.py").write_text("import time\nprint('loading', flush=True)\ntime.sleep(60)")
    process = spawn("run", "noisy.yaml", "--json")
    wait_for(process, "loading")
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted")
    assert "Traceback" not in err


def test_json_is_alone_on_standard_output_whoever_prints(spawn):
    process = spawn(
        "run", "noisy.yaml", "--json", "--set", "a=中", env={"PYTHONIOENCODING": "ascii"}
    )
    out, err = process.communicate()
    assert json.loads(out)["context"] == {"a": "中"}
    for source in ("an import", "print", "the descriptor", "a child", "an exit hook"):
        assert f"from {source}" in err


def test_a_reader_that_has_left_fails_no_step(spawn):
    read, write = os.pipe()
    os.close(read)
    Path("p.yaml").write_text("modules: [{id: n, type: notification, retry: 0}]")
    process = spawn("run", "p.yaml", stdout=write)
    os.close(write)
    err = process.communicate()[1]
    assert (process.returncode, "Error" in err) == (0, False)


def test_short_work_imports_no_more_than_it_needs():
    command = [sys.executable, "-X", "importtime", "-m", "agentsandbox", "run", "open.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {
        "rich",
        "agentsandbox.runtime.inspection.catalogue",
        "agentsandbox.cli.drawing",
    }


def test_long_work_writes_plain_lines_to_a_pipe(cli, monkeypatch):
    monkeypatch.setattr("agentsandbox.cli.progress.PLAIN_EVERY", 0.1)
    Path("p.yaml").write_text("{imports: [steps.py], modules: [{id: g, type: gate, timeout: 0.5}]}")
    err = cli("run", "p.yaml").stderr
    assert "0 steps done, running g (" in err
    assert "\r" not in err


@posix
def test_long_work_draws_one_line_on_a_terminal_and_erases_it(spawn):
    Path("rows.csv").write_text("x\n1\n2\n")
    ours, theirs = os.openpty()
    words = ["run", "gate.yaml", "--each", "rows.csv", "--out", "o.csv"]
    process = spawn(*words, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    seen = b""
    while b"0 of 2 rows" not in seen:
        seen += os.read(ours, 4096)
    Path("open").touch()
    while b"succeeded" not in seen:
        seen += os.read(ours, 4096)
    assert process.communicate()[0] == "2 rows: 2 succeeded. Written to o.csv\n"
    os.close(ours)
    *_, blank, ending = seen.decode().rstrip().split("\r")
    assert blank.isspace()
    assert ending.startswith("Run ")


def test_ctrl_c_while_the_command_loads_prints_no_traceback(spawn, tmp_path):
    (early := tmp_path / "early").mkdir()
    (early / "pydantic.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    process = spawn("run", "open.yaml", env={"PYTHONPATH": str(early)})
    assert (*process.communicate(), process.returncode) == ("", "", 130)
