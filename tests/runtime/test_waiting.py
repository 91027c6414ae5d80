import asyncio
from datetime import UTC, datetime

import pytest

from agentsandbox import (
    InputError,
    PipelineError,
    RunFailed,
    Runs,
    RunWaiting,
    Wait,
    module,
)
from agentsandbox.engine.events import Heard
from agentsandbox.runtime import clock as wall_clock
from agentsandbox.runtime.claims import read_history
from tests.runtime.kit import build, failure

pytestmark = pytest.mark.usefixtures("clock")

ASK = "type: human, config: {ask: 'ok?', fields: {ok: bool}}"
EXPIRING = "type: human, config: {ask: ok, fields: {ok: bool}, expires: 1h, default: {ok: false}}"


async def begin(text, **given):
    """The runs of a new store, and how run "r" stands when only waits are left."""
    orchestrator = build(text)
    handle = await orchestrator.start(given, run_id="r", wait=False)
    return orchestrator.runs, await handle.wait()


async def go_on(runs, wait=False):
    return await (await runs.carry_on("r", wait=wait)).wait()


async def answer(runs, step, **values):
    [question] = [each for each in await runs.inbox() if each.step == step]
    await runs.answer(question.id, values)
    return await go_on(runs)


async def open_steps(runs):
    return [question.step for question in await runs.inbox()]


async def test_an_answer_is_checked_converted_and_merged_with_its_defaults():
    orchestrator = build("""
    - id: h
      type: human
      config:
        ask: "About {{ text }}?"
        fields: {n: int, team: {type: str, choices: [a, b], default: a}}
    """)
    with pytest.raises(RunWaiting) as raised:
        await orchestrator.run({"text": "this"})
    [question], runs = raised.value.questions, orchestrator.runs
    assert question.ask == "About this?"
    for wrong in ({}, {"n": "many"}, {"n": 1, "team": "c"}, {"n": 1, "other": 1}):
        with pytest.raises(InputError, match="field"):
            await runs.answer(question.id, wrong)
    await runs.answer(question.id, {"n": "7"}, text=True)
    handle = await runs.carry_on(question.run_id)
    assert await handle.result() == {"text": "this", "n": 7, "team": "a"}


async def test_of_two_answers_at_once_one_counts_and_its_sender_is_recorded():
    runs, result = await begin(f"- {{id: h, {ASK}}}")
    both = [runs.answer(result.questions[0].id, {"ok": by == "ana"}, by=by) for by in ("ana", "bo")]
    _, second = await asyncio.gather(*both, return_exceptions=True)
    assert isinstance(second, InputError)
    assert (await go_on(runs)).context == {"ok": True}
    [heard] = [it for it in (await read_history(runs.store, "r")).events() if type(it) is Heard]
    assert (heard.by, heard.sent_at) == ("ana", pytest.approx(wall_clock.now(), abs=1))


async def test_each_pass_of_each_item_asks_its_own_question():
    runs, result = await begin(f"""
    - id: each
      for_each: [a, b]
      output: "{{{{ ok }}}}"
      modules:
        - {{id: h, {ASK}, next: r}}
        - {{id: r, type: router, config: {{rules: [{{condition: not ok, target: h}}]}}}}
    """)
    await answer(runs, "each[0]/h#1", ok=False)
    with pytest.raises(InputError, match="not an open question"):
        await runs.answer(result.questions[0].id, {"ok": True})
    assert await open_steps(runs) == ["each[1]/h#1", "each[0]/h#2"]
    await answer(runs, "each[1]/h#1", ok=True)
    assert (await answer(runs, "each[0]/h#2", ok=True)).context == {"each_output": [True, True]}


async def test_a_live_run_hears_its_handle_and_any_other_holder_of_the_store():
    orchestrator = build(f"[{{id: a, {ASK}, next: b}}, {{id: b, {ASK}}}]")
    handle = await orchestrator.start()
    async for event in handle.events():
        if event.kind == "waiting" and event.step == "a":
            await handle.answer(event.data.id, {"ok": False})
        elif event.kind == "waiting":
            [question] = await handle.questions()
            await Runs(orchestrator.runs.store).answer(question.id, {"ok": True})
    assert await handle.result() == {"ok": True}


@pytest.mark.parametrize("turns", range(8))
async def test_an_answer_that_races_with_the_owners_release_is_not_lost(turns):
    orchestrator = build(f"[{{id: h, {ASK}}}, {{id: n, type: nap}}]")
    runs, handle = orchestrator.runs, await orchestrator.start(run_id="r", wait=False)
    await anext(event async for event in handle.events() if event.kind == "succeeded")
    for _ in range(turns):
        await asyncio.sleep(0)
    await runs.answer((await runs.inbox())[0].id, {"ok": True})
    assert await ((await runs.carry_on("r")) or handle).result() == {"ok": True}


async def test_an_answer_just_before_expiry_beats_the_default():
    orchestrator = build(f"- {{id: h, {EXPIRING}}}")
    handle = await orchestrator.start()
    await asyncio.sleep(1)
    [question] = await handle.questions()
    await asyncio.sleep(question.expires_at - wall_clock.now() - 0.001)
    await orchestrator.runs.answer(question.id, {"ok": True})
    assert await handle.result() == {"ok": True}


async def test_with_no_process_an_answer_counts_only_if_it_came_in_time(clock):
    runs, result = await begin(f"- {{id: h, for_each: [1, 2], {EXPIRING}}}")
    first, second = result.questions
    assert result.wake_at == first.expires_at
    await runs.answer(first.id, {"ok": True})
    clock.block(7200)
    assert await runs.inbox() == []
    assert await runs.answer_all([(second, {"ok": True})]) == [False]
    assert (await go_on(runs)).context == {"h_output": [{"ok": True}, {"ok": False}]}


async def test_many_questions_expire_together(clock):
    runs, _ = await begin(f"- {{id: h, for_each: '{{{{ all }}}}', {EXPIRING}}}", all=[0] * 1000)
    clock.block(7200)
    assert (await go_on(runs)).context["h_output"] == [{"ok": False}] * 1000


async def test_expiry_with_no_default_is_a_failure_that_on_error_can_handle():
    text = "- {id: h, type: human, config: {ask: ok, expires: 5s}%s}"
    assert "h: no answer came in time" in str(await failure(text % ""))
    handled = text % ", on_error: {goto: late}" + "\n- {id: late, type: echo}"
    assert (await build(handled).run())["type"] == "Expired"


@pytest.mark.parametrize(
    "node",
    [
        "type: sleep, config: {for: 1h}",
        "type: human, config: {ask: ok, expires: 1h, default: {}}",
    ],
)
async def test_a_timeout_that_comes_first_fails_a_wait(node):
    assert "timed out after 5 s" in str(await failure(f"- {{id: w, {node}, timeout: 5}}"))


@pytest.mark.parametrize(
    "text",
    [
        "[{id: h, %s}, {id: n, type: nap, next: b}, {id: b, type: fail}]",
        "[{id: h, %s, next: j}, {id: n, type: nap, next: j},"
        " {id: j, type: echo, join: any, cancel_rest: true}]",
        "[{id: g, timeout: 5, on_error: continue, modules: [{id: h, %s}]}]",
    ],
    ids=["abort", "race", "timeout"],
)
async def test_a_question_closes_when_its_step_is_dropped(text):
    orchestrator = build(text % ASK)
    handle = await orchestrator.start(run_id="r")
    await asyncio.sleep(0.5)
    [question] = await orchestrator.runs.inbox()
    await handle.wait()
    assert await orchestrator.runs.inbox() == []
    assert await orchestrator.runs.answer_all([(question, {"ok": True})]) == [False]


async def test_a_retry_reopens_the_questions_that_a_failure_closed_or_that_expired():
    runs, result = await begin(f"""
    - {{id: h, {ASK}}}
    - {{id: soon, type: human, config: {{ask: quick, expires: 5s}}}}
    """)
    assert (await go_on(runs, wait=True)).status == "failed"
    await (await runs.retry("r", wait=False)).wait()
    assert (await runs.inbox())[0].id == result.questions[0].id
    await answer(runs, "soon")
    assert (await answer(runs, "h", ok=True)).status == "succeeded"


async def test_rows_that_wait_hold_no_slot(started):
    orchestrator = build(f"""
    concurrency: 2
    modules: [{{id: h, when: n < 100, {ASK}, next: e}}, {{id: e, type: echo}}]
    """)
    with pytest.raises(RunWaiting) as raised:
        await orchestrator.run_each([{"n": n} for n in range(103)], key="n")
    assert len(started) == 3
    assert [(it.row, it.key) for it in raised.value.questions] == [(n + 1, n) for n in range(100)]


async def test_a_computed_pipeline_can_ask():
    runs, _ = await begin(
        "- {id: p, type: pipeline, config: {definition: '{{ plan }}', allow: [human]}}",
        plan=[{"id": "h", "type": "human", "config": {"ask": "ok?", "fields": {"ok": "bool"}}}],
    )
    assert (await answer(runs, "p/h", ok=True)).context["ok"] is True


async def test_an_answer_can_route(started):
    runs, _ = await begin("""
    - {id: h, type: human, routes: [a, b], config: {ask: where, fields: {routed_to: str}}}
    - {id: a, type: echo}
    - {id: b, type: echo}
    """)
    assert (await answer(runs, "h", routed_to="b")).status == "succeeded"
    assert started == ["b"]


@pytest.mark.parametrize("ask", ["ok", "'{{ text }}'"])
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("fields: {ok: boool}", "boool"),
        ("fields: {ok: bool}, expires: 1h, default: {ok: 7}", '"ok"'),
        ("fields: {ok: bool}, default: {ok: true}", "expires"),
        ("expires: soon", "expires"),
    ],
)
async def test_a_misdeclared_question_is_refused_on_loading(ask, config, cause):
    with pytest.raises(PipelineError, match=cause):
        build(f"- {{id: h, type: human, config: {{ask: {ask}, {config}}}}}")


async def test_a_templated_expiry_may_have_a_default():
    text = "- {id: h, type: human, config: {ask: ok, expires: '{{ t }}', default: {a: 1}}}"
    assert (await build(text).run({"t": 5}))["a"] == 1


async def test_a_sleep_keeps_its_time_across_restarts(clock):
    runs, result = await begin("- {id: s, type: sleep, config: {for: 1h}}")
    assert result.wake_at == (await runs.find(statuses=["waiting"]))[0].wake_at
    clock.block(3590)
    assert (await go_on(runs)).status == "succeeded"
    assert clock.now == pytest.approx(3600, abs=1)


async def test_a_sleep_can_last_until_a_time(clock):
    until = datetime.fromtimestamp(wall_clock.now() + 90, UTC).isoformat()
    await build(f"- {{id: s, type: sleep, config: {{until: '{until}'}}}}").run()
    assert clock.now == pytest.approx(90, abs=1)


@pytest.mark.parametrize(
    ("node", "stays_with"),
    [
        ("type: sleep, config: {for: 30}", {True, None, False}),
        ("type: sleep, config: {for: 90}", {True, None}),
        ("type: wait, config: {signal: s, expires: 30, default: {}}", {True, None}),
        ("type: wait, config: {signal: s, expires: 90, default: {}}", {True}),
    ],
)
@pytest.mark.parametrize("wait", [True, None, False])
async def test_wait_says_what_the_process_stays_for(node, stays_with, wait):
    result = await (await build(f"- {{id: n, {node}}}").start(wait=wait)).wait()
    assert result.status == ("succeeded" if wait in stays_with else "waiting")


async def test_early_signals_are_kept_and_each_ends_one_wait():
    runs, _ = await begin(f"""
    - {{id: h, {ASK}, next: w}}
    - {{id: w, for_each: [1, 2, 3], type: wait, config: {{signal: paid, fields: {{n: int}}}}}}
    """)
    for n in "12":
        await runs.signal("r", "paid", {"n": n}, text=True)
    await go_on(runs)
    assert (await answer(runs, "h", ok=True)).signals == ["paid"]
    assert (await go_on(runs)).status == "waiting"
    await runs.signal("r", "paid", {"n": 3})
    assert (await go_on(runs)).context["w_output"] == [{"n": 1}, {"n": 2}, {"n": 3}]


async def test_a_signal_is_merged_only_as_far_as_it_is_declared():
    runs, _ = await begin("""
    - {id: a, type: wait, config: {signal: s}, next: b}
    - {id: b, type: wait, config: {signal: s, fields: {n: int}}}
    """)
    for _ in "ab":
        await runs.signal("r", "s", {"admin": True})
    result = await go_on(runs)
    assert result.context == {"a_output": {"admin": True}}
    assert 'b: in the signal "s"' in result.errors[0]


async def test_a_users_module_can_wait_or_not():
    @module
    async def approve(amount: int) -> Wait | dict:
        return Wait(f"Pay {amount}?", fields={"ok": "bool"}) if amount > 9 else {"ok": True}

    assert (await begin("- {id: a, type: approve}", amount=1))[1].context["ok"] is True
    runs, _ = await begin("- {id: a, type: approve, cache: 1h}", amount=10)
    assert (await answer(runs, "a", ok=False)).context["ok"] is False


@pytest.mark.parametrize(
    "wait",
    [
        Wait(),
        Wait(seconds="1h"),
        Wait(until="tomorrow"),
        Wait("ok?", "paid"),
        Wait("ok?", fields={"ok": "boool"}),
        Wait("ok?", fields={"ok": "bool"}, seconds=1, default={"ko": True}),
    ],
)
async def test_a_wait_that_is_not_valid_fails_its_step(wait):
    @module
    async def odd() -> Wait:
        return wait

    with pytest.raises(RunFailed, match="o: it returned a Wait"):
        await build("- {id: o, type: odd}").run()


async def test_a_waiting_or_interrupted_run_can_be_cancelled_and_only_then_pruned(clock):
    orchestrator = build(f"[{{id: h, {ASK}}}, {{id: n, type: nap}}]")
    runs, handles = orchestrator.runs, {}
    for name in ("waits", "by handle", "interrupted", "live"):
        handles[name] = await orchestrator.start(run_id=name, wait=name == "live")
    await asyncio.sleep(0.5)
    await handles["interrupted"].interrupt()
    await asyncio.sleep(100)
    assert await runs.prune(0) == []
    assert (await handles.pop("by handle").cancel()).status == "cancelled"
    for name in handles:
        assert (await Runs(runs.store).cancel(name)).status == "cancelled"
    assert await runs.inbox() == []
    assert await runs.prune(3600) == []
    assert len(await runs.prune(0)) == 4
    assert await runs.find() == []


async def test_a_live_run_in_memory_can_be_cancelled_by_its_id():
    flow = build(f"- {{id: h, {ASK}}}")
    handle = await flow.start()
    assert (await flow.runs.cancel(handle.run_id)).status == "cancelled"
    assert (await handle.wait()).status == "cancelled"
