import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentsandbox
from agentsandbox import (
    InputError,
    RunCancelled,
    Runs,
    Unfinished,
    module,
)
from tests.runtime.kit import build, register_basics

ECHO = "[{id: a, type: echo, input: '{{ n }}'}]"


@pytest.fixture(autouse=True)
def started():
    return register_basics()


def test_every_exported_name_exists():
    assert all(hasattr(agentsandbox, name) for name in agentsandbox.__all__)


def test_an_orchestrator_shows_its_nodes():
    pipeline = build("[{id: a, type: echo, next: b}, {id: b, type: logger}]")
    assert (pipeline.nodes["a"].next_ids, pipeline.nodes["b"].module_type) == (["b"], "logger")


async def test_a_run_id_used_again_gives_the_stored_result(started):
    pipeline = build(ECHO)
    first = await pipeline.run({"n": [0, {"x": 1, "y": 2}]}, run_id="r")
    assert await pipeline.run({"n": [0, {"y": 2, "x": 1}]}, run_id="r") == first
    assert started == ["a"]
    with pytest.raises(InputError, match="different input"):
        await pipeline.run({"n": 2}, run_id="r")


async def test_memory_keeps_a_finished_run_only_if_it_was_named():
    pipeline = build(ECHO)
    await pipeline.run({"n": 1})
    await (await pipeline.start({"n": 1})).result()
    await pipeline.run({"n": 1}, run_id="named")
    assert [info.id for info in await pipeline.runs.store.runs()] == ["named"]


async def test_a_handle_streams_events_in_order():
    module("talk")(lambda step: step.emit("hello") or 1)
    handle = await build("[{id: a, type: talk}]").start()
    events = [(event.kind, event.data) async for event in handle.events()]
    assert events == [("started", None), ("emitted", "hello"), ("succeeded", 1)]


async def test_a_cancelled_run_stays_cancelled(clock, started):
    pipeline = build("[{id: a, type: nap}]")
    handle = await pipeline.start(run_id="r")
    await asyncio.sleep(0.5)
    assert handle.progress().running == ["a"]
    assert (await handle.cancel()).status == "cancelled"
    with pytest.raises(RunCancelled) as raised:
        await pipeline.run(run_id="r")
    assert (raised.value.run_id, started) == ("r", ["a"])


async def test_interruptions_never_count_as_crashes(clock):
    pipeline = build("[{id: a, type: nap, input: 1}]")
    for _ in range(8):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pipeline.run(run_id="r"), 0.5)
    with pytest.raises(Unfinished):
        await pipeline.start(new=False)
    assert await pipeline.run(run_id="r") == {"a_output": 1}


async def test_closing_interrupts_what_was_started_or_resumed(clock):
    async with build("[{id: a, type: nap}]") as pipeline:
        handle = await pipeline.start()
    async with Runs(pipeline.runs.store) as runs:
        resumed = await runs.resume(handle.run_id)
    assert [(await each.wait()).status for each in (handle, resumed)] == ["interrupted"] * 2


async def test_run_sync_works_inside_a_running_loop():
    assert build(ECHO).run_sync({"n": 1})["a_output"] == 1


@pytest.mark.parametrize("way", ["run_sync", "asyncio.run"])
def test_one_orchestrator_serves_many_threads_and_loops(way, tmp_path):
    pipeline = build(ECHO, f"sqlite:///{tmp_path}/runs.db")

    def call(n):
        return (
            pipeline.run_sync({"n": n})
            if way == "run_sync"
            else asyncio.run(pipeline.run({"n": n}))
        )

    with ThreadPoolExecutor(2) as pool:
        assert [context["a_output"] for context in pool.map(call, range(20))] == list(range(20))


@pytest.mark.parametrize("caller", ["awaits", "blocks_a_thread", "blocks_the_loop"])
def test_a_module_may_call_another_orchestrator(caller, tmp_path):
    inner = build(ECHO, url := f"sqlite:///{tmp_path}/runs.db")

    @module
    async def awaits():
        return await inner.run({"n": 1})

    @module
    def blocks_a_thread():
        return inner.run_sync({"n": 1})

    @module
    async def blocks_the_loop():
        return inner.run_sync({"n": 1})

    assert build(f"[{{id: o, type: {caller}}}]", url).run_sync() == {"n": 1, "a_output": 1}


@pytest.mark.parametrize(("own", "during"), [(700, 50_000), (1234, 1234)])
async def test_the_collector_is_relaxed_only_during_a_run_and_only_from_its_default(own, during):
    module("threshold")(lambda: gc.get_threshold()[0])
    before = gc.get_threshold()
    gc.set_threshold(own)
    try:
        assert await build("[{id: a, type: threshold}]").run() == {"a_output": during}
        assert gc.get_threshold()[0] == own
    finally:
        gc.set_threshold(*before)
