"""A server that stops lets its steps finish, and one that replays a run goes on serving."""

import asyncio
import threading

import pytest

from agentsandbox import Step, module
from agentsandbox.runtime import history, replaying
from tests.keeping.conftest import until

ASK = "{id: ask, type: human, config: {ask: 'Go on?'}}"


@pytest.fixture
async def begun(fleet):
    """Registers `once`, which must not repeat and waits for the gate. Gives its steps' paths."""
    paths = []

    @module
    async def once(step: Step):
        await step.point_of_no_return()
        paths.append(step.path)
        await fleet.gate.wait()

    return paths


async def stopping(fleet, begun, text, count=1, grace=600):
    fleet.write("p", text)
    server = await fleet.server()
    await fleet.start(server, "p", run_id="r")
    await until(lambda: asyncio.sleep(0, len(begun) == count))
    closing = asyncio.create_task(server.close(grace))
    await until(lambda: asyncio.sleep(0, server._live.closed))
    return closing


async def test_running_steps_finish_and_the_next_server_does_the_rest(fleet, begun):
    text = "modules: [{id: a, type: once, next: b}, {id: b, type: once}]"
    closing = await stopping(fleet, begun, text)
    fleet.gate.set()
    await closing
    assert begun == ["a"]
    await fleet.server()
    await fleet.reaches("r", "succeeded")
    assert begun == ["a", "b"]


async def test_a_run_whose_last_step_finishes_ends_here(fleet, begun):
    closing = await stopping(fleet, begun, "modules: [{id: a, type: once}]\noutput: done")
    fleet.gate.set()
    await closing
    assert await fleet.store.runs(run_id="r", statuses=["succeeded"])


@pytest.mark.parametrize("limit", ["2", "{limit: 2}"])
async def test_items_that_wait_for_a_place_do_not_start(fleet, begun, limit):
    text = f"modules: [{{id: a, type: once, for_each: [1, 2, 3, 4, 5], concurrency: {limit}}}]"
    closing = await stopping(fleet, begun, text, count=2)
    fleet.gate.set()
    await closing
    assert len(begun) == 2
    await fleet.server()
    await fleet.reaches("r", "succeeded")
    assert len(begun) == len(set(begun)) == 5


async def test_a_step_that_was_held_back_does_not_wait_for_another_ones_answer(fleet, begun):
    first = "{id: first, type: set, config: {x: 1}, next: [ask, a]}"
    text = f"modules: [{first}, {ASK}, {{id: a, type: once, next: b}}, {{id: b, type: once}}]"
    closing = await stopping(fleet, begun, text)
    await until(fleet.runs.inbox)
    fleet.gate.set()
    await closing
    await fleet.server()
    await fleet.reaches("r", "waiting")
    assert begun == ["a", "b"]


async def test_a_step_that_outlasts_the_grace_is_cut_off(fleet, begun):
    await (await stopping(fleet, begun, "modules: [{id: a, type: once}]", grace=0.01))
    await fleet.server()
    await fleet.reaches("r", "waiting")
    assert (begun, len(await fleet.runs.inbox())) == (["a"], 1)


async def test_a_server_replays_no_run_on_its_event_loop(fleet, monkeypatch):
    fleet.write("p", f"modules: [{{id: a, type: note, next: ask}}, {ASK}]")
    await (await fleet.start(await fleet.server(polling=False), "p", run_id="r")).wait()
    threads, begin = [], history.Replay.__init__

    def noted(*given, **named):
        threads.append(threading.current_thread())
        begin(*given, **named)

    monkeypatch.setattr(history.Replay, "__init__", noted)
    for move in (fleet.runs.resume, fleet.runs.carry_on, fleet.runs.retry):
        assert (await (await move("r")).wait()).status == "waiting"
    assert (await (await fleet.runs.fork("r", "a")).wait()).status == "waiting"
    for _ in range(2):
        assert (await fleet.runs.cancel("r")).status == "cancelled"
    assert len(threads) >= 6 and threading.current_thread() not in threads


async def test_a_long_replay_keeps_its_lease(fleet, monkeypatch):
    fleet.write("p", f"modules: [{ASK}]")
    await (await fleet.start(await fleet.server(polling=False), "p", run_id="r")).wait()
    lease, renewed, renew = await fleet.store.claim("r"), threading.Event(), fleet.store.renew

    async def noted(leases):
        assert (leases, await renew(leases)) == ([lease], [])
        renewed.set()

    monkeypatch.setattr(replaying, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr(fleet.store, "renew", noted)
    assert await replaying.replayed(fleet.store, lambda: renewed.wait(30), lease)
