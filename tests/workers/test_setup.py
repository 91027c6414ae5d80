"""What is said when something is missing, and what other features make of a worker's node."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
from redis import Redis

from agentsandbox import (
    BrokerError,
    InputError,
    Orchestrator,
    PipelineError,
    RunFailed,
    Runs,
    module,
)
from agentsandbox.definition import load
from agentsandbox.definition.provenance import Grants, Provenance
from agentsandbox.workers import open_broker
from tests.servers import free_port
from tests.workers.conftest import on_workers, until
from tests.workers.fleet import COMMAND

DOUBLE = on_workers({"type": "double", "config": {"n": 1}})


def typed(folder, *words, **env):
    (folder / "p.json").write_text(json.dumps(on_workers({"type": "talk"})))
    options = {"cwd": folder, "env": os.environ | env, "capture_output": True, "text": True}
    return subprocess.run([*COMMAND, *words], **options)


async def test_with_no_broker_nothing_is_begun(tmp_path):
    async with Orchestrator(DOUBLE, f"sqlite:///{tmp_path}/runs.db") as orchestrator:
        with pytest.raises(InputError, match="no broker is set"):
            await orchestrator.run()
        assert await orchestrator.runs.find() == []


@pytest.mark.parametrize("scheme", ["redis", "amqp"])
async def test_a_broker_that_is_not_there_is_named_without_its_password(scheme):
    url = f"{scheme}://me:hunter22@127.0.0.1:{free_port()}/"
    async with Orchestrator(DOUBLE, "memory://", url) as orchestrator:
        with pytest.raises(BrokerError, match=r"me:\*\*\*@127.* cannot be used") as failure:
            await orchestrator.run()
    assert "hunter22" not in str(failure.value)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("kafka://127.0.0.1", "Write redis://"),
        ("redis://127.0.0.1?beat=never", "Its beat must be"),
        ("amqp://127.0.0.1?prefix=A B", "small letters"),
        ("redis://:a@b@127.0.0.1", "write @ as %40"),
    ],
)
def test_a_bad_url_is_refused(url, words):
    with pytest.raises(InputError, match=words):
        open_broker(url)


async def test_a_run_that_is_resumed_with_no_broker_can_be_resumed_with_one(broker, tmp_path):
    store = f"sqlite:///{tmp_path}/runs.db"
    async with Orchestrator(DOUBLE, store, broker) as orchestrator:
        await orchestrator.start(run_id="r")
    async with Runs(store) as runs:
        with pytest.raises(InputError, match="no broker is set"):
            await (await runs.resume("r")).wait()
    async with Runs(store, broker) as runs:
        assert await (await runs.resume("r")).result() == {"n": 2}


def test_an_unknown_type_is_still_refused_where_it_would_run_here():
    pipeline = on_workers({"type": "double"}, {"type": "double", "run_in": "thread"})
    with pytest.raises(PipelineError, match="no module has that name"):
        Orchestrator(pipeline, "memory://")


async def test_code_that_is_here_too_is_checked_here_and_run_there(broker):
    @module
    def double(n: int):
        raise AssertionError("it ran here")

    with pytest.raises(PipelineError, match='"m" is not a known key'):
        Orchestrator(on_workers({"type": "double", "config": {"m": 1}}), "memory://")
    async with Orchestrator(DOUBLE, "memory://", broker) as orchestrator:
        assert await orchestrator.run() == {"n": 2}


async def test_a_confined_pipeline_reads_only_the_variables_that_it_is_granted(broker, tmp_path):
    async def run(*granted):
        node = {"type": "sign", "config": {"token": "{{ secrets[name] }}"}}
        provenance = Provenance(str(tmp_path), grants=Grants.of(env=granted))
        definition = replace(load(on_workers(node)), provenance=provenance)
        async with Orchestrator(definition, "memory://", broker) as orchestrator:
            return await orchestrator.run({"name": "WORKER_TOKEN"})

    assert (await run("WORKER_TOKEN"))["signed"]
    with pytest.raises(RunFailed, match="WORKER_TOKEN"):
        await run("OTHER")


async def test_nothing_is_left_in_the_broker(fleet, redis_server):
    worker = fleet.start("--types", "echo")
    pipeline = on_workers({"type": "echo", "for_each": list(range(300))})
    async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
        await orchestrator.run()
        [seen] = await orchestrator.runs.broker.workers()
    assert (seen.pid, seen.types, seen.slots) == (worker.pid, ("echo",), 64)
    with Redis.from_url(redis_server.url) as redis:
        prefix = fleet.url.partition("prefix=")[2].partition("&")[0]
        await until(lambda: redis.xlen(f"{prefix}:fleet:taskiq:echo") == 0)
        worker.process.terminate()
        assert worker.process.wait() == 0
        lasting = [key for key in redis.keys(f"{prefix}:*") if not -2 <= redis.ttl(key) <= 120]
        assert not lasting


def test_the_command_line_carries_the_runs_trace_to_the_worker(broker, tmp_path):
    done = typed(tmp_path, "run", "p.json", "--broker", broker, OTEL_TRACES_EXPORTER="console")
    assert done.returncode == 0 and "said 2 words" in done.stderr
    trace, span = (done.stdout.partition('"traceparent": "')[2][:55]).split("-")[1:3]
    assert f"0x{trace}" in done.stdout + done.stderr and f"0x{span}" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "no broker is set"),
        (("--broker", "redis://127.0.0.1:1"), "no module type to take"),
        (("--broker", "redis://127.0.0.1:1", "--types", "router"), "it steers"),
    ],
)
def test_a_worker_with_nothing_to_do_says_so(tmp_path, words, said):
    done = typed(tmp_path, "worker", *words)
    assert done.returncode == 2 and said in done.stderr
