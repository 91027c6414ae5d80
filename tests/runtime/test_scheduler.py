import asyncio
import time
from contextlib import suppress
from contextvars import ContextVar
from unittest.mock import Mock

import pytest

from agentsandbox import (
    module,
)
from agentsandbox.modules import turns
from tests.runtime.kit import build, run

VARIABLE = ContextVar("variable")
CHAIN = "[{id: a, type: first, retry: 0, next: b}, {id: b, type: second, retry: 0}]"


@pytest.mark.parametrize("value", [[], ["other"]])
@pytest.mark.parametrize("run_in", ["inline", "thread"])
async def test_steps_see_the_callers_variables_and_never_each_others(value, run_in):
    VARIABLE.set(callers := [])

    @module
    def first():
        VARIABLE.set(value)

    module("second")(lambda: VARIABLE.get() is callers)
    assert await run(f"{{defaults: {{run_in: {run_in}}}, modules: {CHAIN}}}") == {"b_output": True}


async def times_out_inside():
    with suppress(TimeoutError):
        async with asyncio.timeout(0.1):
            await asyncio.sleep(1)


async def leaves_a_timeout_at_once():
    async with asyncio.timeout(0):
        pass


async def has_a_group_fail():
    async def child():
        raise ValueError

    with suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as group:
            group.create_task(child())
            await asyncio.sleep(1)


async def cancels_itself():
    asyncio.current_task().cancel()


async def leaves_a_watchdog():
    asyncio.get_running_loop().call_later(0.5, asyncio.current_task().cancel)


@pytest.mark.parametrize(
    "first",
    [
        times_out_inside,
        leaves_a_timeout_at_once,
        has_a_group_fail,
        cancels_itself,
        leaves_a_watchdog,
    ],
)
async def test_a_cancellation_does_not_reach_the_next_step(first, clock):
    module("first")(first)

    @module
    async def second():
        await asyncio.sleep(2)
        return asyncio.current_task().cancelling()

    assert await run(CHAIN) == {"b_output": 0}


async def test_steps_that_never_suspend_let_other_tasks_have_a_turn(clock):
    turns = []

    @module
    async def busy():
        clock.block(0.01)
        asyncio.get_running_loop().call_soon(turns.append, None)
        return len(turns)

    context = await run("[{id: a, type: busy, for_each: items}]", items=[0] * 5)
    assert context["a_output"] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("own_thread", [True, False])
async def test_steps_that_keep_the_loop_busy_let_threads_have_a_turn(own_thread, monkeypatch):
    # The loop is never idle, however little of the processor a loaded machine gives it.
    done, noted = [], Mock(wraps=time, thread_time=time.monotonic)
    monkeypatch.setattr(turns, "time", noted)

    def block():
        for _ in range(20):
            time.sleep(0.001)
        done.append(True)

    async def hand_over():
        await asyncio.to_thread(block)

    module("in_thread")(block if own_thread else hand_over)

    @module
    async def look():
        until = time.perf_counter() + 0.002
        while time.perf_counter() < until:
            pass
        if own_thread:
            await asyncio.sleep(0)
        return {"done": bool(done)}

    pipeline = """
        max_passes: 10000
        modules:
          - {id: start, type: look, next: [slow, again]}
          - {id: slow, type: in_thread}
          - {id: again, type: look, next: route}
          - {id: route, type: router, config: {rules: [{condition: not done, target: again}]}}
    """
    assert (await run(pipeline))["done"]
    assert noted.sleep.called == own_thread


async def test_runs_that_start_together_share_neither_variables_nor_a_marked_task():
    variable, tasks = ContextVar("variable", default="unset"), []

    @module
    async def look(n: int):
        seen = variable.get()
        if n % 3 == 0:
            variable.set("leaked")
        if n % 5 == 0:
            tasks.append(asyncio.current_task())
        if n % 7 == 0:
            await asyncio.sleep(0)
        return seen

    flow = build("[{id: a, type: look}]")

    async def one(n):
        if n % 11 == 0:
            variable.set(f"own {n}")
        return (await flow.run({"n": n}))["a_output"]

    numbers = range(1, 101)
    seen = await asyncio.gather(*map(one, numbers))
    assert seen == [f"own {n}" if n % 11 == 0 else "unset" for n in numbers]
    assert len(set(tasks)) == len(tasks) == 20
