import asyncio
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from plistlib import PlistFormat
from textwrap import dedent

import psutil
import pytest

from agentsandbox import Orchestrator, RunFailed, Step, module
from agentsandbox.runtime.processes import pool

STEPS = str(Path(__file__).parent / "process_steps" / "steps.py")

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def pipeline(*nodes, imports=STEPS, run_in="process", **top):
    nodes = [{"id": node["type"], "run_in": run_in, "retry": 0, **node} for node in nodes]
    return {"name": "test", "imports": [imports], "modules": nodes, **top}


def flow(*nodes, **top):
    return Orchestrator(pipeline(*nodes, **top), store="memory://")


async def error_of(orchestrator):
    with pytest.raises(RunFailed) as failure:
        await orchestrator.run()
    return failure.value.errors[0]


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_dead(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def script(tmp_path):
    started = []

    def start(text):
        file = tmp_path / "script.py"
        file.write_text("from agentsandbox import Orchestrator, module\n" + dedent(text))
        command = [sys.executable, "-W", "error", str(file)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def in_test_file(code):
    return {"name": code.name}


async def test_values_cross_exactly(tmp_path):
    config = {"query": "id = {{ name }}", "file": str(tmp_path)}
    node = {"type": "receipt", "config": config, "input": "{{ given }}"}
    given = {"name": "x", "count": "3", "given": {1: (b"\0", {2.0})}}
    there = await flow(node).run(given)
    assert there == await flow(node, run_in="inline").run(given)
    assert there["receipt_output"][0].text == "id = 'x'"


async def test_the_class_of_a_value_is_imported_in_the_worker():
    node = {"type": "side", "config": {"value": "{{ code }}"}}
    assert (await flow(node).run({"code": PlistFormat.FMT_XML}))["side"] is PlistFormat.FMT_XML


async def test_a_worker_searches_its_own_pipelines_files_and_no_others(tmp_path):
    files = {
        "foreign": "import os; open(f'{__file__}.{os.getpid()}', 'w').close()",
        "factory": "def make():\n    return lambda: 'made'",
        "maker": "import agentsandbox, factory; agentsandbox.module('made')(factory.make())",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    flow({"type": "logger"}, imports=str(tmp_path / "foreign.py"))
    context = await flow({"type": "made"}, imports=str(tmp_path / "maker.py")).run()
    assert context["made_output"] == "made"
    assert [it.name for it in tmp_path.glob("foreign.py.*")] == [f"foreign.py.{os.getpid()}"]


async def test_a_module_in_a_test_file_is_found():
    module(in_test_file)
    context = await flow({"type": "in_test_file"}).run({"code": PlistFormat.FMT_XML})
    assert context["name"] == "FMT_XML"


async def test_a_class_reads_and_edits_the_context_as_it_does_inline():
    given = {"items": [1], "total": 1, "spare": 0}
    there = await flow({"type": "editor"}).run(given)
    assert there == await flow({"type": "editor"}, run_in="inline").run(given)
    assert there["items"] == [1, "new"] and "spare" not in there


@pytest.mark.parametrize(
    "last",
    [
        {"type": "reader", "config": {"key": "side"}},
        {"type": "reader", "config": {"key": "absent"}},
        {"type": "side", "config": {"value": "{{ side }}"}},
        {"type": "side"},
    ],
)
async def test_errors_of_the_context_are_those_of_inline(last):
    sides = [
        {"id": name, "type": "side", "config": {"value": name}, "next": "z", "run_in": "inline"}
        for name in "ab"
    ]
    nodes = [*sides, {"id": "z", **last}]
    assert await error_of(flow(*nodes)) == await error_of(flow(*nodes, run_in="inline"))


async def test_keys_that_are_not_read_are_not_sent():
    orchestrator = flow(
        {"type": "reader", "config": {"key": "small"}, "next": "whereabouts"},
        {"type": "whereabouts"},
    )
    context = await orchestrator.run({"small": 1, "huge": b"x" * 200_000_000})
    assert psutil.Process(context["pid"]).memory_info().rss < 150_000_000


async def test_step_works_and_printing_does_no_harm(caplog, capsys):
    caplog.set_level(logging.INFO)
    orchestrator = flow({"type": "chatty"})
    handle = await orchestrator.start()
    assert [event.data async for event in handle.events() if event.kind == "emitted"] == [(1, 2)]
    record = next(record for record in caplog.records if record.getMessage() == "row 7")
    assert (record.run_id, record.step, record.funcName) == (handle.run_id, "chatty", "chatty")
    assert capsys.readouterr().out == "hello ''\n"
    assert (await handle.result())["key"] == Step(handle.run_id, "chatty").key
    assert (await orchestrator.run())["uses"] == (await handle.result())["uses"] + 1


async def test_errors_keep_their_class_and_permanence():
    node = {"type": "stubborn", "retry": {"times": 5, "delay": 0, "on": ["OSError", "Exception"]}}
    assert await error_of(flow(node)) == "stubborn: gave up at attempt 2"


async def test_a_failure_has_the_users_traceback_and_no_secret(caplog):
    with pytest.raises(RunFailed) as failure:
        await flow({"type": "leaky"}).run({"token": "hunter-two"})
    assert failure.value.errors == ["leaky: refused ***"]
    assert "using ***" in caplog.text
    shown = "\n".join([str(failure.value), *getattr(failure.value, "__notes__", [])])
    assert "steps.py" in shown and "hunter-two" not in shown and "asyncio" not in shown


async def test_a_closure_fails_with_a_remedy():
    @module
    def enclosed():
        pass

    message = await error_of(flow({"type": "enclosed"}))
    assert "inside test_a_closure_fails_with_a_remedy()" in message and "top level" in message


async def test_a_worker_runs_the_text_that_the_parent_loaded(tmp_path):
    file = tmp_path / "edited.py"
    text = "from agentsandbox import module\n@module\ndef edited(): return {'edition': %d}"
    for edition in (1, 2):
        file.write_text(text % edition)
        orchestrator = flow({"type": "edited"}, imports=str(file))
        file.write_text(text % 9)
        assert await orchestrator.run() == {"edition": edition}


def test_a_worker_is_reused_across_loops_and_follows_its_parent(tmp_path, monkeypatch):
    orchestrator = flow({"type": "whereabouts"})
    first = asyncio.run(orchestrator.run())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLOUR", "teal")
    with ThreadPoolExecutor() as threads:
        second = threads.submit(asyncio.run, orchestrator.run()).result()
    assert second == {"pid": first["pid"], "cwd": tmp_path.resolve(), "colour": "teal"}
    assert first["pid"] != os.getpid()


async def test_attempts_queue_at_the_cap_and_idle_workers_exit(monkeypatch):
    monkeypatch.setattr(pool, "pool", own := pool.Pool())
    monkeypatch.setattr("agentsandbox.runtime.processes.calls.pool", own)
    monkeypatch.setattr(pool, "MAX_WORKERS", 2)
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.4)
    context = await flow({"type": "whereabouts", "for_each": "{{ rows }}"}).run({"rows": [0] * 20})
    pids = {entry["pid"] for entry in context["whereabouts_output"]}
    assert len(pids) <= 2
    until(lambda: all(map(is_dead, pids)))


@posix
@pytest.mark.parametrize(
    ("how", "cause"), [("exit", "code 7"), ("segfault", "SIGSEGV"), ("kill", "SIGKILL")]
)
async def test_a_death_is_named_and_retried(how, cause):
    handle = await flow({"type": "crash", "config": {"how": how}, "retry": 1}).start()
    retries = [event.data async for event in handle.events() if event.kind == "retrying"]
    assert cause in retries[0]
    assert await handle.result() == {"attempt": 2}


async def test_a_cancel_kills_the_worker_and_its_children_and_spares_others(tmp_path):
    pids, go = tmp_path / "pids", tmp_path / "go"
    spared = await flow({"type": "wait_for", "config": {"file": str(go)}}).start()
    doomed = await flow({"type": "hog", "config": {"pids": str(pids)}}).start()
    await asyncio.to_thread(until, pids.exists)
    await doomed.cancel()
    assert all(map(is_dead, pids.read_text().split()))
    go.touch()
    assert not is_dead((await spared.result())["wait_for_output"])


@pytest.mark.parametrize("whose", ["step", "run"])
async def test_a_timeout_kills_before_the_run_is_over(tmp_path, whose):
    pids = tmp_path / "pids"
    await flow({"type": "whereabouts"}).run()
    node = {"type": "hog", "config": {"pids": str(pids)}}
    late = flow({**node, "timeout": 0.5}) if whose == "step" else flow(node, timeout=0.5)
    with pytest.raises(RunFailed, match="timed out"):
        await late.run()
    assert all(map(is_dead, pids.read_text().split()))


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_workers_and_their_children_die_with_the_parent(script, tmp_path, name):
    pids = tmp_path / "pids"
    definition = pipeline({"type": "hog", "config": {"pids": str(pids)}})
    parent = script(f"""
        try:
            Orchestrator({definition!r}, store="memory://").run_sync()
        except KeyboardInterrupt:
            pass
    """)
    until(pids.exists)
    # The whole group, as a terminal does for Ctrl-C.
    os.killpg(parent.pid, getattr(signal, name))
    until(lambda: all(map(is_dead, pids.read_text().split())))
    assert parent.communicate(timeout=20) == ("", "")


OWN_MODULE = """
    import dataclasses
    @dataclasses.dataclass
    class Point:
        x: int
    @module
    def double(point):
        return [Point(point.x * 2)]
    def main():
        print("running")
        node = {"id": "a", "type": "double", "run_in": "process"}
        flow = Orchestrator({"name": "own", "modules": [node]}, store="memory://")
        print(flow.run_sync({"point": Point(2)})["a_output"] == [Point(4)])
"""


def test_a_script_runs_its_own_module_and_exits_without_a_warning(script):
    parent = script(OWN_MODULE + '    if __name__ == "__main__": main()')
    assert parent.communicate(timeout=20) == ("running\nTrue\n", "")


@pytest.mark.parametrize(
    ("ending", "printed"),
    [("    main()", 1), ('    main()\n    if __name__ == "__main__": pass', 2)],
)
def test_a_script_that_runs_outside_a_guard_is_told_to_add_one(script, ending, printed):
    out, err = script(OWN_MODULE + ending).communicate(timeout=20)
    assert out == "running\n" * printed
    assert 'under `if __name__ == "__main__":`' in err
