import asyncio
import gc
import time
from collections import deque

import pytest

from agentsandbox import module
from agentsandbox.engine.events import Blocked
from agentsandbox.runtime import stalls
from agentsandbox.runtime.claims import read_history
from tests.runtime.kit import build


async def blocks(pipeline):
    await pipeline.run(run_id="r")
    history = await read_history(pipeline.runs.store, "r")
    return [(it.path, round(it.seconds, 2)) for it in history.events() if type(it) is Blocked]


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 1), (1, 0), (2, 2)])
async def test_a_block_is_recorded_each_time_and_warned_of_once(
    clock, caplog, monkeypatch, before, after
):
    # These blocks take no real time, so a real collection just before would get the blame.
    monkeypatch.setattr(stalls, "_collections", deque(maxlen=0))

    @module
    async def hog():
        for _ in range(before):
            await asyncio.sleep(1)
        clock.block(0.3)
        for _ in range(after):
            await asyncio.sleep(1)

    pipeline = build("[{id: a, type: hog, for_each: [1, 2]}, {id: innocent, type: nap}]")
    assert sorted(await blocks(pipeline)) == [("a[0]", 0.3), ("a[1]", 0.3)]
    [warning] = caplog.messages
    assert warning.startswith('Step "a[') and "blocked the event loop for 0.30 s" in warning
    assert "run_in: thread" in warning
    assert (await pipeline.runs.show("r")).incomplete is None


async def test_a_slow_thread_blocks_nothing(caplog):
    module("doze")(lambda: time.sleep(0.15))
    assert await blocks(build("[{id: a, type: doze}]")) == caplog.messages == []


async def test_a_step_is_not_blamed_for_a_garbage_collection(caplog):
    class SlowToCollect:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            time.sleep(0.15)

    @module
    async def unlucky():
        for _ in range(2):
            SlowToCollect()
            gc.collect(1)
            await asyncio.sleep(0)

    await build("[{id: a, type: unlucky}]").run()
    assert caplog.messages == []
