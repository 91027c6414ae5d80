"""Workers that come late, stop, die or pause, and schedulers and brokers that do."""

import asyncio
import json
import os
import signal
import urllib.request
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, RunFailed, Runs, RunWaiting, serve_metrics
from agentsandbox.workers import open_broker
from tests.servers import RedisServer, free_port
from tests.workers.conftest import BEAT, on_workers, quick_beat, until
from tests.workers.fleet import COMMAND, KINDS, Fleet, broker_url


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
async def start(fleet, store):
    opened = []

    async def start(pipeline, given=None):
        opened.append(orchestrator := Orchestrator(pipeline, store, fleet.url))
        return await orchestrator.start(given, run_id=f"r{len(opened)}", wait=False)

    yield start
    for orchestrator in opened:
        await orchestrator.close()


async def result_of(handle):
    return (await handle.wait()).unwrap()


def scheduler(fleet, store, pipeline):
    (folder := fleet.new_folder()).joinpath("p.json").write_text(json.dumps(pipeline))
    options = ["--id", "r", "--store", store, "--broker", fleet.url]
    # Those that share an SQLite file share their user's key too.
    home = os.environ["XDG_CONFIG_HOME"]
    return fleet.spawn([*COMMAND, "run", "p.json", *options], folder, XDG_CONFIG_HOME=home)


async def resumed(fleet, store):
    async with Runs(store, fleet.url) as runs:
        return await result_of(await runs.resume("r"))


def worker_with(fleet, pid):
    return next(each for each in fleet.processes if each.pid == pid)


@quick_beat
@pytest.mark.parametrize("kind", KINDS)
async def test_steps_wait_for_their_first_worker_and_survive_its_death(fleet, start, marks, caplog):
    handle = await start(
        on_workers(
            {"type": "double", "timeout": 2, "next": "n1"},
            {"type": "held", "config": marks.config, "retry": 0},
        ),
        {"n": 2},
    )
    await until(lambda: '"double" are waiting, as no worker is running' in caplog.text)
    assert "s3cret" not in caplog.text
    async with open_broker(fleet.url) as broker:
        assert (await broker.workers(), await broker.queues()) == ([], {"double": 1})
    # With the beats that the log has taken, its wait is now longer than its timeout.
    await asyncio.sleep(2 - 2 * BEAT)
    fleet.start(), fleet.start()
    await marks.reach("start")
    worker_with(fleet, marks.pids[0]).kill()
    await marks.reach("start", 2)
    marks.open()
    assert await result_of(handle) == {"n": 4, "pid": marks.pids[1], "attempt": 2}


@quick_beat
@pytest.mark.parametrize("kind", KINDS)
async def test_a_healthy_step_that_outlasts_every_limit_starts_once(fleet, start, marks):
    """It even blocks its event loop, for longer than a dead worker is waited for."""
    fleet.start().ready()
    node = {"type": "blocking", "config": {"marks": marks.file, "seconds": 13 * BEAT}}
    assert await result_of(await start(on_workers(node))) == {"n0_output": "done"}
    assert marks.words == ["start"]


async def test_priority_decides_across_types_and_the_metrics_count_the_queue(fleet, start, marks):
    def node(name, priority):
        config = {"marks": marks.file, "name": name}
        return {"type": "held", "config": config, "priority": priority}

    port = free_port()
    fleet.start("--slots", "1", "--metrics-port", str(port)).ready()
    first = await start(on_workers({"type": "held", "config": marks.config}))
    await marks.reach("start")
    urgent = {"type": "blocking", "config": {"marks": marks.file, "seconds": 0}, "priority": 9}
    with serve_metrics(0) as metrics:
        second = await start(
            on_workers(node("-low", -1), node("-high", 5), node("-mid", 0), urgent)
        )

        def has(port, line):
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                return line in reply.read().decode()

        await until(lambda: has(metrics.port, 'worker_queue_size{queue="worker"} 4.0'))
        await until(lambda: has(port, 'agentsandbox_workers_busy{pool="worker"} 1.0'))
        assert has(port, 'agentsandbox_workers_limit{pool="worker"} 1.0')
    await asyncio.sleep(3 * BEAT)
    marks.open()
    await result_of(first), await result_of(second)
    starts = [word for word in marks.words if word.startswith("start")]
    assert starts == ["start", "start", "start-high", "start-mid", "start-low"]


async def test_a_run_keeps_the_version_that_it_began_with(fleet, start, store, caplog):
    fleet.start("--types", "scorer").ready()
    ask = {"type": "human", "config": {"ask": "Go?", "fields": {"go": "bool"}}, "next": "n2"}
    pipeline = on_workers({"type": "scorer", "next": "n1"}, ask, {"type": "scorer"})
    assert (await (await start(pipeline)).wait()).status == "waiting"
    exact = await start(on_workers({"type": "v2.scorer"}))
    await until(lambda: 'no worker has "v2.scorer", only v1.scorer' in caplog.text)
    fleet.start("--types", "scorer", WITH_V2="1").ready()
    assert await result_of(exact) == {"n0_output": "v2"}
    assert await result_of(await start(on_workers({"type": "scorer"}))) == {"n0_output": "v2"}
    async with Runs(store, fleet.url) as runs:
        await runs.answer((await runs.inbox())[0].id, {"go": True})
        assert (await result_of(await runs.resume("r1")))["n2_output"] == "v1"
        assert (await runs.show("r1")).steps
        assert (await runs.profile("r1")).critical_path
        fork = await result_of(await runs.fork("r1", "n2"))
        assert fork["n2_output"] == "v1"


@quick_beat
async def test_a_step_that_kills_its_workers_is_given_up(fleet, start, marks):
    for _ in range(5):
        fleet.start()
    with pytest.raises(RunFailed, match="its worker died, or lost the broker, 5 times"):
        await result_of(await start(on_workers({"type": "fatal", "config": {"marks": marks.file}})))
    assert len(set(marks.pids)) == 5


@quick_beat
async def test_a_paused_workers_result_is_refused(fleet, start, marks):
    fleet.start(), fleet.start()
    gate = marks.config["gate"]
    config = marks.config | {"gate": gate + "{attempt}"}
    handle = await start(on_workers({"type": "stuck", "config": config}))
    await marks.reach("start")
    stale = worker_with(fleet, marks.pids[0])
    stale.process.send_signal(signal.SIGSTOP)
    await marks.reach("start", 2)
    # The stale one ends first, while the attempt that has replaced it is still open.
    Path(f"{gate}1").touch()
    stale.process.send_signal(signal.SIGCONT)
    await marks.reach("end")
    await asyncio.sleep(3 * BEAT)
    assert not handle.done
    Path(f"{gate}2").touch()
    assert await result_of(handle) == {"pid": marks.pids[1]}


@quick_beat
async def test_a_death_past_the_point_of_no_return_asks_a_person(fleet, start, marks):
    worker = fleet.start()
    handle = await start(on_workers({"type": "held", "config": marks.config | {"final": True}}))
    await marks.reach("start")
    worker.kill()
    with pytest.raises(RunWaiting) as waiting:
        await result_of(handle)
    assert "Did it happen?" in waiting.value.questions[0].ask


@pytest.mark.parametrize("kind", ["redis", "amqp", "celery+amqp"])
async def test_sigterm_lets_attempts_finish_and_takes_no_more(fleet, start, marks):
    worker = fleet.start()
    handle = await start(on_workers({"type": "held", "config": marks.config}))
    await marks.reach("start")
    worker.process.terminate()
    await until(lambda: "Stopping" in worker.output)
    late = await start(on_workers({"type": "double"}), {"n": 1})
    await asyncio.sleep(3 * BEAT)
    marks.open()
    assert await result_of(handle) == {"pid": worker.pid, "attempt": 1}
    assert await asyncio.to_thread(worker.process.wait) == 0 and not late.done
    assert "Traceback" not in worker.output


@quick_beat
async def test_a_resumed_run_rejoins_the_attempt_that_it_left(fleet, store, marks):
    worker = fleet.start()
    node = {"type": "held", "config": marks.config | {"final": True}}
    first = scheduler(fleet, store, on_workers(node))
    await marks.reach("start")
    first.kill()
    async with Runs(store, fleet.url) as runs:
        await runs.resume("r")
        await asyncio.sleep(15 * BEAT)
    # That was an interruption, as by Ctrl-C.
    asyncio.get_running_loop().call_later(5 * BEAT, marks.open)
    assert await resumed(fleet, store) == {"pid": worker.pid, "attempt": 1}
    assert marks.words == ["start", "end"]


async def test_a_cancel_reaches_an_attempt_whose_scheduler_is_gone(broker, store, marks):
    pipeline = on_workers({"type": "held", "config": marks.config})
    async with Orchestrator(pipeline, store, broker) as orchestrator:
        await orchestrator.start(run_id="r")
        await marks.reach("start")
    await asyncio.sleep(3 * BEAT)
    assert marks.words == ["start"]
    async with Runs(store, broker) as runs:
        assert (await runs.cancel("r")).status == "cancelled"
    await marks.reach("cancelled")


@quick_beat
@pytest.mark.parametrize("kind", ["redis", "amqp"])
async def test_a_result_outlasts_both_its_scheduler_and_its_worker(fleet, store, marks):
    worker = fleet.start()
    first = scheduler(fleet, store, on_workers({"type": "held", "config": marks.config}))
    await marks.reach("start")
    first.kill()
    marks.open()
    worker.process.terminate()
    assert worker.process.wait() == 0
    assert await resumed(fleet, store) == {"pid": worker.pid, "attempt": 1}


async def test_a_healthy_step_and_the_queue_survive_a_broker_that_loses_all(marks, store):
    node = {"type": "held", "config": marks.config, "for_each": [1, 2, 3]}
    with (
        RedisServer("appendonly no").running() as server,
        Fleet(broker_url("redis", server, BEAT)) as fleet,
    ):
        worker = fleet.start("--slots", "1")
        async with Orchestrator(on_workers(node), store, fleet.url) as orchestrator:
            handle = await orchestrator.start()
            await marks.reach("start")
            server.stop()
            await asyncio.sleep(15 * BEAT)
            marks.open()
            await marks.reach("end")
            await asyncio.to_thread(server.start)
            result = await result_of(handle)
        assert "Traceback" not in worker.output
    assert [each["attempt"] for each in result["n0_output"]] == [1, 1, 1]
    assert marks.words == ["start", "end"] * 3


@pytest.mark.parametrize("kind", ["redis", "amqp"])
async def test_a_reload_takes_an_edit_and_a_broken_one_changes_nothing(fleet, start, marks):
    worker = fleet.start("--reload").ready()
    old = await start(on_workers({"type": "held", "config": marks.config}))
    await marks.reach("start")
    source = (file := worker.folder / "steps.py").read_text()
    edited = source.replace("2 * n", "3 * n").replace('"attempt": step.attempt}', '"new": 1}')
    file.write_text(f"{edited}\n\n@module\ndef added():\n    return 7\n")
    assert await result_of(await start(on_workers({"type": "added"}))) == {"n0_output": 7}
    marks.open()
    assert await result_of(old) == {"pid": worker.pid, "attempt": 1}
    file.write_text("def broken(")
    await until(lambda: "SyntaxError" in worker.output)
    assert await result_of(await start(on_workers({"type": "double"}), {"n": 1})) == {"n": 3}
