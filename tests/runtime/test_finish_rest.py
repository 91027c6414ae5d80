"""A `for_each` that goes on after its `first` items, and lets the others finish."""

import asyncio

import pytest

from agentsandbox import (
    InputError,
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
from tests.profiling.conftest import checked
from tests.runtime.kit import build, timeline
from tests.runtime.test_resume import resume_from

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture(autouse=True)
def stored(started):
    """Registers `store`, which takes its input in seconds. 7 fails for good, and 8 at first."""
    paths = []

    @module
    async def store(input_data, step: Step):
        started.append(step.path)
        await asyncio.sleep(input_data)
        if input_data == 7:
            raise PermanentError("down")
        if input_data == 8 and step.attempt == 1:
            raise ValueError("busy")
        paths.append(step.path)
        return {"log": input_data}

    return paths


def quorum(items, keys="", after="{id: z, type: nap}", top=""):
    return build(f"""
    {top}
    reducers: {{log: append}}
    modules:
      - {{id: w, type: store, for_each: {items}, first: 2, finish_rest: true, next: z, {keys}}}
      - {after}
    """)


WON = [{"log": 2}, {"log": 1}]
RESULT = {"log": [2, 1], "w_output": WON, "z_output": WON}


async def test_the_flow_goes_on_with_the_winners_and_late_items_count_for_nothing():
    pipeline = quorum([2, 5, 1, 7])
    assert await pipeline.run(run_id="r") == RESULT
    items = {"w[0]": "0-2", "w[1]": "0-5", "w[2]": "0-1", "w[3]": "0-7 failed"}
    assert await timeline(pipeline.runs) == {"w": "0-7", "z": "2-3", **items}
    assert (await pipeline.runs.show("r", step="w")).steps[0].output == WON


async def test_late_items_are_opened_and_retried(stored):
    assert await quorum([2, 1, 8, 3], "concurrency: 1").run() == RESULT
    assert sorted(stored) == ["w[0]", "w[1]", "w[2]", "w[3]"]


async def test_too_many_late_failures_stop_the_rest_but_not_the_run(started):
    assert await quorum([2, 1, 7, 7, 3], "concurrency: 1, max_failures: 2").run() == RESULT
    assert "w[3]" in started and "w[4]" not in started


async def test_a_later_race_does_not_cancel_them(stored):
    pipeline = quorum([2, 5, 1], after="{id: z, type: nap, join: any, cancel_rest: true}")
    assert await pipeline.run() == RESULT
    assert "w[1]" in stored


async def test_a_later_end_cancels_them():
    pipeline = quorum([2, 5, 1], after="{id: z, type: nap, end: true}")
    assert await pipeline.run(run_id="r") == RESULT
    steps = await timeline(pipeline.runs)
    assert (steps["w"], steps["w[1]"]) == ("0-3", "0-3 stopped")


async def test_a_pass_waits_for_them():
    again = "{id: z, type: router, config: {rules: [{condition: log | length < 4, target: w}]}}"
    pipeline = quorum([2, 5, 1], after=again)
    assert (await pipeline.run(run_id="r"))["log"] == [2, 1, 2, 1]
    steps = await timeline(pipeline.runs)
    assert (steps["z#1"], steps["w#2"]) == ("2-2", "5-10")


async def test_a_result_that_cannot_be_written_fails_the_node_once_they_have_finished(stored):
    pipeline = quorum([2, 5, 1], "output_to_context: k.x", top="context: {k: null}")
    with pytest.raises(RunFailed, match="not a dict"):
        await pipeline.run({"k": 1}, run_id="r")
    assert "w[1]" in stored and (await timeline(pipeline.runs))["w"] == "0-5 failed"


async def test_a_retry_goes_on_with_the_items_that_an_abort_has_held_up(stored):
    pipeline = quorum([2, 1, 8, 7, 3], "concurrency: 2", "{id: z, type: store, input: 7}")
    with pytest.raises(RunFailed) as raised:
        await pipeline.run(run_id="r")
    assert (raised.value.errors, stored) == (["z: down"], ["w[1]", "w[0]"])
    mended = quorum([2, 1, 8, 7, 3], "concurrency: 2").parser.definition
    assert await (await pipeline.runs.retry("r", pipeline=mended)).result() == RESULT
    assert sorted(stored) == ["w[0]", "w[1]", "w[2]", "w[4]"]


async def test_a_journal_cut_at_any_event_finishes_each_item_once(stored):
    pipeline = quorum([2, 1, 5, 3], "concurrency: 1")
    assert await pipeline.run(run_id="r") == RESULT
    header, *records = await pipeline.runs.store.read("r")
    events = [event for record in records for event in unpack_events(record)]
    for cut in range(len(events) + 1):
        stored[:] = [it.path for it in events[:cut] if hasattr(it, "result") and it.path != "z"]
        assert await resume_from([header, pack_events(events[:cut])]) == RESULT
        assert sorted(stored) == ["w[0]", "w[1]", "w[2]", "w[3]"]


@pytest.mark.parametrize(
    ("path", "again"), [("z", ["z"]), ("w[2]", ["w[2]"]), ("w[1]", ["w[1]", "w[2]", "w[3]", "z"])]
)
async def test_a_fork_repeats_other_items_only_while_they_were_rivals(path, again, started):
    pipeline = quorum([2, 1, 5, 3], "concurrency: 1")
    await pipeline.run(run_id="r")
    started.clear()
    assert await (await pipeline.runs.fork("r", path)).result() == RESULT
    assert sorted(started) == again


async def test_the_profile_lets_what_follows_overlap_them():
    pipeline = build("""
    - {id: a, type: nap, config: {seconds: 3}, next: w}
    - {id: w, type: store, for_each: [1, 5], first: 1, finish_rest: true, next: z}
    - {id: z, type: nap, config: {seconds: 2}}
    - {id: beside, type: nap, config: {seconds: 6}}
    """)
    await pipeline.run(run_id="r")
    profile = await checked(pipeline)
    assert profile.critical_path == ["a", "w[1]"]
    assert [(edge.source, round(edge.saves)) for edge in profile.idle_edges] == [("a", 2)]


@pytest.mark.parametrize("body", [{"type": "nap"}, {"modules": [{"id": "i", "type": "nap"}]}])
async def test_an_edit_cannot_bring_back_items_that_were_cancelled(body):
    each = {"id": "w", "for_each": [1, 2], "first": 1, "next": "bad", **body}
    bad = {"id": "bad", "type": "fail"}
    pipeline = Orchestrator({"modules": [each, bad]}, "memory://")
    with pytest.raises(RunFailed):
        await pipeline.run(run_id="r")
    with pytest.raises(InputError, match='"finish_rest" has changed'):
        await pipeline.runs.retry("r", pipeline={"modules": [each | {"finish_rest": True}, bad]})


@pytest.mark.parametrize(
    ("keys", "message"), [("", 'no "first"'), ("first: 1, end: true", "would cancel the other")]
)
def test_it_is_refused_where_it_could_do_nothing(keys, message):
    with pytest.raises(PipelineError, match=message):
        build(f"[{{id: a, type: echo, for_each: [1], finish_rest: true, {keys}}}]")


def test_cancel_rest_in_its_place_is_warned_of():
    node = {"id": "a", "type": "echo", "for_each": [1, 2], "first": 1, "cancel_rest": False}
    errors, (warning,) = Analysis(Library.compile(load({"modules": [node]}))).report(True)
    assert not errors and "finish_rest: true" in warning.remedy


def test_the_builder_writes_it_and_a_drawing_shows_it():
    pipeline = Pipeline()
    pipeline.add("echo", for_each=[1, 2], first=1, finish_rest=True)
    (node,) = Library.compile(load(Pipeline.from_yaml(pipeline.to_yaml()))).main.plan.nodes
    assert notes(node)[1:] == ["first 1 to succeed", "lets the rest finish"]
