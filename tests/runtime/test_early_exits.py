"""`end` and `first`. The engine's and the checker's random pipelines have them too."""

import asyncio
import os
from contextlib import suppress
from random import Random

import pytest

from agentsandbox import (
    BaseModule,
    InputError,
    ModuleRegistry,
    Orchestrator,
    PermanentError,
    Pipeline,
    PipelineError,
    RunFailed,
    Step,
    module,
)
from agentsandbox.checks import Analysis
from agentsandbox.cli.drawing.labels import notes
from agentsandbox.definition import load
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.records import pack_events, unpack_events
from tests.engine.graphs import CONTEXT, REDUCERS, Tangled
from tests.profiling.conftest import checked
from tests.runtime.kit import build, failure, run, timeline
from tests.runtime.test_resume import resume_from

pytestmark = pytest.mark.usefixtures("clock")

SEEDS = range(int(os.environ.get("REDO_SEEDS", "50")))


@pytest.fixture(autouse=True)
def broken(started):
    """Registers `quote`, which takes its input in seconds, and fails if that is in this set."""
    failing = {0}

    @module
    async def quote(input_data, step: Step):
        started.append(step.path)
        await asyncio.sleep(input_data)
        if input_data in failing:
            raise PermanentError("sold out")
        return {"log": input_data}

    return failing


async def test_an_end_keeps_only_what_it_saw_and_wrote():
    context = await run("""
    - {id: a, type: nap, input: {before: 1}, next: stop}
    - {id: stop, type: set, config: {k: mine}, end: true}
    - {id: done, type: set, config: {k: theirs, other: 1}}
    - {id: ask, type: human, config: {ask: ok}}
    """)
    assert context == {"before": 1, "k": "mine"}


GUARD = """
output: "{{ [stop_output, rest_output] }}"
modules:
  - {id: stop, type: quote, input: "{{ n }}", when: n < 2, on_error: continue,
     end: true, next: rest}
  - {id: rest, type: echo, input: went on}
"""


@pytest.mark.parametrize(
    ("n", "output"), [(1, [{"log": 1}, None]), (2, [None, "went on"]), (0, [None, "went on"])]
)
async def test_an_end_that_is_passed_by_or_fails_lets_the_flow_go_on(n, output):
    assert await run(GUARD, n=n) == output


async def test_an_end_in_a_loop_ends_the_run(started):
    context = await run("""
    context: {n: 0}
    modules:
      - {id: add, type: set, config: {n: "{{ n + 1 }}"}, next: [stop, again]}
      - {id: stop, type: nap, when: n == 2, end: true}
      - {id: again, type: router, config: {rules: [{condition: true, target: [add, after]}]}}
      - {id: after, type: echo}
      - {id: beside, type: nap, config: {seconds: 99}, next: after}
    """)
    assert (context, started) == ({"n": 2}, ["beside", "stop#2"])


@pytest.mark.parametrize(
    "stop", ["type: nap", "type: nap, for_each: [1]", "modules: [{id: a, type: nap}]"]
)
async def test_an_end_in_an_item_ends_only_that_item(stop):
    context = await run(f"""
    - id: each
      for_each: [1, 2]
      output: "{{{{ slow_output }}}}"
      next: after
      modules:
        - {{id: stop, {stop}, when: item == 1, end: true}}
        - {{id: slow, type: nap, config: {{seconds: 5}}}}
    - {{id: after, type: echo}}
    """)
    assert context["after_output"] == [None, 2]


async def test_an_end_in_a_row_ends_only_that_row():
    rows = await build(GUARD).run_each([{"n": 1}, {"n": 2}])
    assert [row["run_status"] for row in rows] == ["succeeded"] * 2
    assert ["went on" in str(row) for row in rows] == [False, True]


async def test_an_abort_that_came_first_stands_until_the_run_is_retried():
    pipeline = build("""
    - {id: bad, type: quote, input: 0}
    - {id: stop, type: quote, input: 1, end: true}
    - {id: slow, type: quote, input: 2}
    """)
    with pytest.raises(RunFailed, match="sold out"):
        await pipeline.run(run_id="r")
    assert await (await pipeline.runs.retry("r")).result() == {"log": 1}
    assert (await pipeline.runs.show("r")).info.status == "succeeded"


async def test_a_step_that_failed_before_it_began_can_be_forked_beside_a_later_end():
    pipeline = build("""
    - {id: stop, type: quote, input: 2, end: true}
    - {id: before, type: nap, next: bad}
    - {id: bad, type: set, config: {share: "{{ 1 / n }}"}, end: true}
    """)
    with pytest.raises(RunFailed):
        await pipeline.run({"n": 0}, run_id="r")
    assert (await (await pipeline.runs.fork("r", "bad", {"n": 2})).result())["share"] == 0.5


QUOTES = "{reducers: {log: append}, modules: [{id: q, type: quote, for_each: items, %s}]}"


async def test_first_keeps_its_winners_in_input_order_and_forgets_the_rest():
    pipeline = build(QUOTES % "first: 2")
    context = await pipeline.run({"items": [2, 0, 9, 1]}, run_id="r")
    assert context == {"items": [2, 0, 9, 1], "log": [2, 1], "q_output": [{"log": 2}, {"log": 1}]}
    items = {"q[0]": "0-2", "q[1]": "0-0 failed", "q[2]": "0-2 stopped", "q[3]": "0-1"}
    assert await timeline(pipeline.runs) == {"q": "0-2", **items}
    assert (await pipeline.runs.show("r", step="q")).steps[0].output == context["q_output"]


async def test_first_starts_no_item_that_it_does_not_need(started):
    await run(QUOTES % "first: 1, concurrency: 1", items=[0, 5, 1, 1])
    assert started == ["q[0]", "q[1]"]


@pytest.mark.parametrize(("items", "had"), [([], "0 of 0"), ([1], "1 of 1"), ([0, 1], "1 of 2")])
async def test_too_few_results_fail_the_node(items, had):
    error = await failure(QUOTES % "first: 2", items=items)
    assert error.errors[-1] == f'q: {had} succeeded, and "first" needs 2'
    pipeline = build(QUOTES % "first: 2, on_error: continue")
    context = await pipeline.run({"items": items}, run_id="r")
    assert context["q_output"] == [{"log": 1}] * items.count(1)
    assert (await timeline(pipeline.runs))["q"].endswith("failed")


async def test_a_retry_redoes_the_items_that_left_it_short(broken, started):
    pipeline = build(QUOTES % "first: 2")
    with pytest.raises(RunFailed):
        await pipeline.run({"items": [0, 1]}, run_id="r")
    broken.clear()
    assert (await (await pipeline.runs.retry("r")).result())["log"] == [0, 1]
    assert started == ["q[0]", "q[1]", "q[0]"]


BOTH = """
reducers: {log: append}
modules:
  - {id: q, type: quote, for_each: [1, 0, 50], first: 1, next: stop}
  - {id: stop, type: quote, input: 2, end: true}
  - {id: slow, type: quote, input: 90}
"""


async def test_a_journal_cut_at_any_event_ends_the_same(started):
    pipeline = build(BOTH)
    expected = await pipeline.run(run_id="r")
    assert expected["log"] == [1, 2]
    header, *records = await pipeline.runs.store.read("r")
    events = [event for record in records for event in unpack_events(record)]
    for cut in range(len(events) + 1):
        started.clear()
        assert await resume_from([header, pack_events(events[:cut])]) == expected
        assert not {event.path for event in events[:cut] if hasattr(event, "result")} & {*started}


@pytest.mark.parametrize("path", ["q[0]", "q[2]", "stop", "slow"])
async def test_a_fork_runs_the_race_again(path, started):
    pipeline = build(BOTH)
    expected = await pipeline.run(run_id="r")
    started.clear()
    assert await (await pipeline.runs.fork("r", path)).result() == expected
    assert path in started


@pytest.mark.parametrize("edit", [{"first": 2}, {"end": True, "when": True}])
async def test_an_edit_cannot_change_how_a_finished_step_ended(edit):
    quotes = {"id": "q", "type": "quote", "for_each": [1, 2], "first": 1, "next": "bad"}
    bad = {"id": "bad", "type": "fail"}
    pipeline = Orchestrator({"modules": [quotes, bad]}, "memory://")
    with pytest.raises(RunFailed):
        await pipeline.run(run_id="r")
    with pytest.raises(InputError, match='"end" or "first" has changed'):
        await pipeline.runs.retry("r", pipeline={"modules": [quotes | edit, bad]})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("type: echo, first: 1", 'no "for_each"'),
        ("type: echo, for_each: [1], first: 0", '"first"'),
        ("type: echo, end: true, next: b", "nothing can follow it"),
        ("type: router, end: true, config: {default: b}", "routes are never taken"),
    ],
)
def test_a_key_that_makes_no_sense_is_refused(keys, message):
    with pytest.raises(PipelineError, match=message):
        build(f"[{{id: a, {keys}}}, {{id: b, type: echo}}]")


@pytest.mark.parametrize("key", ["both", "later"])
def test_the_checker_warns_of_an_output_that_an_end_may_leave_unwritten(key):
    pipeline = Pipeline(inputs={"done": bool}, output=f"{{{{ {key} }}}}")
    stop = pipeline.add("set", "stop", config={"both": 1}, when="done", end=True)
    stop >> pipeline.add("set", "rest", config={"both": 2, "later": 2})
    errors, warnings = Analysis(Library.compile(load(pipeline))).report(True)
    assert (len(errors), len(warnings)) == (0, key == "later"), warnings


def test_the_builder_writes_both_and_a_drawing_shows_them():
    pipeline = Pipeline()
    pipeline.add("echo", for_each=[1, 2], first=1, end=True)
    (node,) = Library.compile(load(Pipeline.from_yaml(pipeline.to_yaml()))).main.plan.nodes
    assert notes(node)[1:] == ["first 1 to succeed", "ends early"]


@pytest.mark.parametrize("seed", SEEDS)
async def test_random_runs_can_be_shown_profiled_retried_and_forked(seed):
    random, failing = Random(seed), 0.15

    class Work(BaseModule):
        async def execute(self, input_data=None):
            await asyncio.sleep(random.random())
            if random.random() < failing:
                raise PermanentError("for now")
            return {"log": [self.step.path]}

    for name in ("work", "router"):
        ModuleRegistry.register(name)(Work)
    top = {"reducers": REDUCERS, "context": CONTEXT, "max_passes": 4}
    pipeline = None
    while not pipeline:
        modules = Tangled(random.random(), races=True).modules
        with suppress(PipelineError):
            if "'end'" in str(modules) or "'first'" in str(modules):
                pipeline = Orchestrator({"modules": modules, **top}, "memory://")
    runs = pipeline.runs

    async def finish(moving):
        result = await (await moving).wait()
        report = await runs.show(result.run_id)
        assert (report.incomplete, report.info.status) == (None, result.status)
        assert all(step.ended_at for step in report.steps)
        assert (await checked(pipeline, result.run_id)).incomplete is None
        assert (await (await runs.resume(result.run_id)).wait()).context == result.context
        return report

    await finish(pipeline.start(run_id="r"))
    failing = 0
    report = await finish(runs.retry("r"))
    begun = [step.path for step in report.steps if step.attempts and not step.nests]
    if begun and report.info.status == "succeeded":
        await finish(runs.fork("r", random.choice(begun), new_run_id="f"))
