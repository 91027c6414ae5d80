import asyncio

import pytest

from agentsandbox import InputError, RunFailed
from tests.runtime.kit import build, register_basics


@pytest.fixture(autouse=True)
def started():
    return register_basics()


def statuses(report):
    return {step.path: step.status for step in report.steps}


async def test_a_step_sees_its_own_branch_only():
    pipeline = build("""[{id: a, type: set, config: {x: 1}, next: c},
        {id: b, type: set, config: {y: 2}}, {id: c, type: echo, input: '{{ x + 1 }}'}]""")
    await pipeline.run(run_id="r")
    report = await pipeline.runs.show("r", step="c")
    (step,) = report.steps
    assert (report.context, step.input, step.output, step.after) == ({"x": 1}, 2, 2, "a")
    assert step.ready_at <= step.started_at <= step.ended_at


async def test_passes_items_and_nested_graphs_are_steps():
    pipeline = build("""[{id: add, type: set, config: {n: '{{ n + 1 }}'}, next: gate},
        {id: gate, type: router, config: {rules: [{condition: n < 2, target: add}, {default: g}]}},
        {id: g, modules: [{id: e, type: echo, for_each: '{{ [5, 6] }}'}], next: off},
        {id: off, type: echo, when: n > 9}]""")
    await pipeline.run({"n": 0}, run_id="r")
    report = await pipeline.runs.show("r")
    done = ["add#1", "gate#1", "add#2", "gate#2", "g", "g/e", "g/e[0]", "g/e[1]"]
    assert statuses(report) == dict.fromkeys(done, "succeeded") | {"off": "passed"}
    assert [step.output for step in report.steps[4:6]] == [{"e_output": [5, 6]}, [5, 6]]
    assert (await pipeline.runs.show("r", step="add#2")).context == {"n": 1}
    limited = await pipeline.runs.show("r", step="add", limit=1)
    assert (list(statuses(limited)), limited.matched, limited.seen_by) == (["add#1"], 2, None)


async def test_a_live_run_and_a_cancelled_one(clock):
    pipeline = build("[{id: g, modules: [{id: a, type: nap}]}]")
    handle = await pipeline.start(run_id="r")
    await asyncio.sleep(0.5)
    await handle.questions()
    assert statuses(await pipeline.runs.show("r")) == {"g": "running", "g/a": "running"}
    await handle.cancel()
    assert statuses(await pipeline.runs.show("r")) == {"g": "stopped", "g/a": "stopped"}


async def test_a_retry_keeps_the_attempts_that_it_voids():
    pipeline = build("[{id: g, modules: [{id: a, type: fail, config: {message: broken}}]}]")
    with pytest.raises(RunFailed):
        await pipeline.run(run_id="r")
    await (await pipeline.runs.retry("r")).wait()
    outer, inner = (await pipeline.runs.show("r", statuses=["failed"])).steps
    assert [(it.error, it.voided) for it in inner.attempts] == [("broken", True), ("broken", False)]
    assert outer.error == "a: broken"


async def test_an_edit_is_refused_when_a_retry_has_nothing_to_redo():
    pipeline = build("[{id: a, type: echo}]")
    await pipeline.run(run_id="r")
    with pytest.raises(InputError, match="has succeeded"):
        await pipeline.runs.retry("r", pipeline={"modules": [{"id": "a", "type": "nap"}]})
    assert (await (await pipeline.runs.retry("r")).wait()).status == "succeeded"
