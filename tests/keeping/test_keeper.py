import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, Runs, module
from agentsandbox.runtime import waiting, writer
from agentsandbox.server.catalog import Catalog
from agentsandbox.server.keeping import Keeper, TooBusy, takeups
from tests.durability.children import Child
from tests.keeping.conftest import until
from tests.servers import new_store_url

HELD = "modules: [{id: a, type: note, next: b}, {id: b, type: held}]"
ASKS = "modules: [{id: a, type: human, config: {ask: 'Go on?'}, next: b}, {id: b, type: note}]"


async def test_a_run_that_waits_holds_nothing_and_an_answer_moves_it(fleet):
    fleet.write("asks", ASKS)
    server = await fleet.server(most_runs=1)
    for run_id in "abc":
        assert (await (await fleet.start(server, "asks", run_id=run_id)).wait()).status == "waiting"
        await asyncio.sleep(0)
        assert not server.handle(run_id)
    for question in await fleet.runs.inbox():
        await fleet.runs.answer(question.id)
    for run_id in "abc":
        await fleet.reaches(run_id, "succeeded")
    assert len(fleet.noted) == 3


async def test_a_long_sleep_is_let_go_of_and_woken(fleet, monkeypatch):
    monkeypatch.setattr(waiting, "SHORT_SECONDS", 0)
    fleet.write("naps", "modules: [{id: a, type: sleep, config: {for: 300ms}}]")
    handle = await fleet.start(await fleet.server(), "naps", run_id="nap")
    assert (await handle.wait()).status == "waiting"
    await fleet.reaches(handle.run_id, "succeeded")


async def test_closing_hands_over_and_a_paused_run_stays_paused(fleet):
    fleet.write("held", HELD)
    leaving = await fleet.server()
    await fleet.start(leaving, "held", run_id="served")
    paused = await (await leaving.catalog.orchestrator("held")).start(run_id="paused")
    await asyncio.sleep(0.05)
    await paused.interrupt()
    await leaving.close()
    with pytest.raises(TooBusy, match="shutting down"):
        await fleet.start(leaving, "held")
    fleet.gate.set()
    await fleet.server()
    await fleet.reaches("served", "succeeded")
    assert [info.id for info in await fleet.store.runs(statuses=["interrupted"])] == ["paused"]
    assert len(fleet.noted) == 2


async def test_live_runs_are_bounded_also_when_many_are_due(fleet):
    fleet.write("held", HELD)
    big = await fleet.server()
    for run_id in (ids := "abcdefg"):
        await fleet.start(big, "held", run_id=run_id)
    await big.close()
    small = await fleet.server(most_runs=2)
    await until(lambda: fleet.store.runs(statuses=["running"]))
    await asyncio.sleep(0.1)
    assert sum(bool(small.handle(run_id)) for run_id in ids) == 2
    with pytest.raises(TooBusy, match="2 runs going"):
        await fleet.start(small, "held")
    fleet.gate.set()
    for run_id in ids:
        await fleet.reaches(run_id, "succeeded")


async def test_parents_in_every_slot_can_nest_their_children(fleet):
    fleet.write("child", HELD)
    fleet.write("parent", "modules: [{id: a, type: pipeline, config: {file: child.yaml}}]")
    server = await fleet.server(most_runs=2)
    parents = [await fleet.start(server, "parent") for _ in range(2)]
    fleet.gate.set()
    assert [(await parent.wait()).status for parent in parents] == ["succeeded"] * 2


async def test_parents_in_every_slot_can_wait_for_runs_that_are_due(fleet, monkeypatch):
    monkeypatch.setattr(takeups, "STALL_SECONDS", 0.05)

    @module
    async def awaits(child: str):
        [question] = await fleet.runs.inbox(child)
        await fleet.gate.wait()
        await fleet.runs.answer(question.id)
        await fleet.reaches(child, "succeeded")

    fleet.write("asks", ASKS)
    fleet.write("parent", "modules: [{id: a, type: awaits}]")
    server = await fleet.server(most_runs=2)
    for child in "ab":
        await (await fleet.start(server, "asks", run_id=child)).wait()
    await asyncio.sleep(0)
    parents = [await fleet.start(server, "parent", {"child": child}) for child in "ab"]
    fleet.gate.set()
    assert [(await parent.wait()).status for parent in parents] == ["succeeded"] * 2


async def test_a_run_that_cannot_go_on_here_stays_due_and_is_not_hammered(fleet, tmp_path, caplog):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "held.yaml").write_text(HELD)
    handle = await Orchestrator(elsewhere / "held.yaml", fleet.store).start(run_id="moved")
    await handle.interrupt(hand_over=True)
    shutil.move(elsewhere, tmp_path / "hidden")
    await fleet.server()
    await asyncio.sleep(0.3)
    assert caplog.text.count("cannot go on here yet") == 1
    assert [info.id for info in await fleet.store.due()] == [handle.run_id]
    assert fleet.store._runs[handle.run_id].epoch == 2
    shutil.move(tmp_path / "hidden", elsewhere)
    fleet.gate.set()
    await fleet.reaches(handle.run_id, "succeeded")


STEPS = """
import asyncio, os, pathlib
from agentsandbox import Step, module

@module
async def sign(step: Step):
    pathlib.Path(f"began-{step.run_id}-{os.getpid()}").touch()
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.01)
    return {"by": os.getpid()}
"""


async def serve(url, count):
    """Starts runs, and returns how they have ended here once there is a file named stop."""
    async with Runs(url) as runs:
        runs.store.lease_seconds, writer.RENEW_SECONDS = 1.5, 0.1
        await (catalog := Catalog(runs, ".")).start()
        await (keeper := Keeper(runs, catalog)).start()
        pipeline = await catalog.orchestrator("signs")
        handles = [await keeper.launch(pipeline.start) for _ in range(count)]
        while not Path("stop").exists():
            await asyncio.sleep(0.01)
        endings = await asyncio.gather(*(it.wait() for it in handles), return_exceptions=True)
        await keeper.close()
        await catalog.close()
        return [type(ending).__name__ for ending in endings]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("kind", ["postgresql", "redis"])
async def test_servers_take_over_and_a_paused_ones_writes_are_refused(
    kind, fate, request, tmp_path
):
    store_url = new_store_url(kind, request)
    (tmp_path / "steps.py").write_text(STEPS)
    (tmp_path / "signs.yaml").write_text("imports: [steps.py]\nmodules: [{id: a, type: sign}]")

    async def have_begun(count):
        return len(list(tmp_path.glob("began-*"))) >= count

    servers = [first := Child(tmp_path, serve, store_url, 6)]
    try:
        await until(lambda: have_begun(6))
        servers += [Child(tmp_path, serve, store_url, 0) for _ in range(2)]
        async with Runs(store_url) as runs:
            os.kill(first.process.pid, getattr(signal, fate))
            await until(lambda: have_begun(12))
            (tmp_path / "go").touch()
            infos = await runs.store.runs()
            for info in infos:
                await until(lambda it=info: runs.store.runs(run_id=it.id, statuses=["succeeded"]))
            journals = [await runs.store.read(info.id) for info in infos]
            (tmp_path / "stop").touch()
            if fate == "SIGSTOP":
                os.kill(first.process.pid, signal.SIGCONT)
                assert first.outcome() == ["RunBusy"] * 6
            assert [await runs.store.read(info.id) for info in infos] == journals
        assert len(list(tmp_path.glob("began-*"))) == 12
    finally:
        for server in servers:
            server.end()
