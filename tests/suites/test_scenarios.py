"""Mishaps known from other orchestrators, from end to end. The rest are tested by their topic."""

import asyncio
import json
from itertools import permutations
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentsandbox import Orchestrator, Runs, RunWaiting, Step, module
from agentsandbox.cli import app
from agentsandbox.runtime.records import pack_events, unpack_events
from tests.runtime.kit import build, register_basics, run
from tests.runtime.test_resume import resume_from

ASK = "type: human, config: {ask: ok, fields: {ok: bool}}"


@pytest.fixture(autouse=True)
def started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AGENTSANDBOX_STORE", raising=False)
    return register_basics()


async def paused(pipeline):
    async with pipeline:
        with pytest.raises(RunWaiting):
            await pipeline.run(run_id="r")


async def answered_elsewhere():
    """Answers the open questions through a new connection to the store, and gives the outcome."""
    async with Runs() as runs:
        for question in await runs.inbox():
            await runs.answer(question.id, {"ok": True})
        return await (await runs.carry_on("r")).wait()


@pytest.mark.parametrize(("seconds", "last"), [(1, "b4"), (5, "a2")])
async def test_a_two_step_and_a_four_step_branch_meet_once(seconds, last, started, clock):
    text = """
    - {id: a1, type: nap, config: {seconds: "{{ a }}"}, next: a2}
    - {id: a2, type: nap, next: z}
    - {id: b1, type: nap, next: b2}
    - {id: b2, type: nap, next: b3}
    - {id: b3, type: nap, next: b4}
    - {id: b4, type: nap, next: z}
    - {id: z, type: echo}
    """
    context = await run(text, a=seconds)
    assert (len(started), started[-2:]) == (7, [last, "z"])
    assert {"a2", "b4"} <= context.keys()


def test_spellings_and_integers_survive_the_command_line_the_store_and_templates():
    Path("p.yaml").write_text(f"""
    inputs: {{code: str, version: str, country: str, n: int, big: int}}
    context: {{"2024": "0012"}}
    output: ["{{{{ code }}}}/{{{{ version }}}}/{{{{ country }}}}/{{{{ n }}}}", "{{{{ big + 1 }}}}"]
    modules: [{{id: h, {ASK}}}]
    """)
    given = ["code=007", "version=1.10", "country=no", "n=12345678", "big=9007199254740993"]

    def command(*words):
        return json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)

    waiting = command("run", "p.yaml", "--id", "r", *(f"--set={pair}" for pair in given))
    assert (waiting["status"], waiting["context"]["2024"]) == ("waiting", "0012")
    (question,) = command("inbox")
    done = command("answer", question["id"], "ok=true")
    assert done["context"] == ["007/1.10/no/12345678", 9007199254740994]


async def test_a_pause_deep_in_nested_graphs_repeats_no_step_at_any_depth(started):
    Path("inner.yaml").write_text(f"""
    modules:
      - {{id: c, type: echo, next: h}}
      - {{id: h, {ASK}, next: d}}
      - {{id: d, type: echo}}
    """)
    text = """
    - {id: a, type: echo, next: each}
    - id: each
      for_each: [1, 2]
      modules: [{id: b, type: echo, next: p}, {id: p, type: pipeline, config: {file: inner.yaml}}]
    """
    await paused(build(text, None))
    assert len(started) == 5
    assert (await answered_elsewhere()).status == "succeeded"
    assert sorted(started[5:]) == ["each[0]/p/d", "each[1]/p/d"]


async def test_files_that_are_edited_while_a_run_waits_do_not_change_it():
    outer = f"modules: [{{id: h, {ASK}, next: p}}, {{id: p, type: pipeline, config: {{name: i}}}}]"
    Path("p.yaml").write_text(outer)
    Path("i.yaml").write_text("modules: [{id: a, type: set, config: {version: old}}]")
    await paused(Orchestrator("p.yaml"))
    Path("p.yaml").write_text("modules: [{id: h, type: fail}]")
    Path("i.yaml").write_text("modules: [{id: a, type: set, config: {version: new}}]")
    assert (await answered_elsewhere()).context == {"ok": True, "version": "old"}


async def test_as_many_items_wait_for_review_as_there_are_slots(started):
    text = f"""
    concurrency: 2
    modules:
      - id: each
        for_each: [0, 1, 2, 3]
        concurrency: 2
        modules: [{{id: h, when: item < 2, {ASK}, next: e}}, {{id: e, type: echo}}]
    """
    await paused(build(text))
    assert started == ["each[2]/e", "each[3]/e"]


async def cuts(pipeline):
    """The journal of run "r", as a kill would leave it after each of its events."""
    header, *records = await pipeline.runs.store.read("r")
    events = [event for record in records for event in unpack_events(record)]
    return [[header, pack_events(events[:cut])] for cut in range(len(events))]


async def test_steps_that_finish_in_another_order_after_a_restart_give_the_same_result(clock):
    order = "abc"

    @module
    async def work(step: Step):
        await asyncio.sleep(1 + order.index(step.path))
        return {"log": [step.path], step.path: 1}

    pipeline = build("""
    reducers: {log: append}
    modules: [{id: a, type: work}, {id: b, type: work}, {id: c, type: work}]
    """)
    expected = repr(await pipeline.run(run_id="r"))
    for order in permutations("abc"):  # noqa: B007 (the module reads it)
        for records in await cuts(pipeline):
            assert repr(await resume_from(records)) == expected


async def test_a_death_anywhere_among_retries_leaves_just_the_remaining_attempts(clock, started):
    pipeline = build("[{id: a, type: boom, retry: 3, on_error: continue}]")
    expected = await pipeline.run(run_id="r")
    for records in await cuts(pipeline):
        failed = sum(hasattr(event, "message") for event in unpack_events(records[1]))
        started.clear()
        assert (await resume_from(records), len(started)) == (expected, 4 - failed)
