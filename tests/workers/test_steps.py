"""What a step can do inline, it can do on a worker whose code the scheduler lacks."""

import asyncio
from datetime import date
from decimal import Decimal

import pytest

from agentsandbox import Orchestrator, RunFailed, RunOverBudget, Runs, RunWaiting
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.workers.parcels import pack_ending, unpack_ending
from agentsandbox.workers.protocol import WorkerInfo
from agentsandbox.workers.scheduling.backlog import Backlog
from tests.workers.conftest import BEAT, KEY, TOKEN, on_workers
from tests.workers.fleet import KINDS


@pytest.fixture
def run(broker):
    async def run(pipeline, given=None, store="memory://", **options):
        async with Orchestrator(pipeline, store, broker) as orchestrator:
            return await orchestrator.run(given, **options)

    return run


@pytest.mark.parametrize("kind", KINDS)
async def test_values_come_back_exactly_and_async_steps_run_together(run):
    value = {"when": date(2030, 1, 2), "price": (Decimal("1.10"), {b"\xff"}), 3: 2**70}
    pipeline = on_workers(
        {"type": "double", "next": "n1"},
        {"type": "echo", "input": "{{ value }}", "output_to_context": "back"},
        {"type": "meet", "for_each": list(range(8)), "config": {"count": 8}},
    )
    result = await run(pipeline, {"n": 21, "value": value})
    assert (result["n"], result["back"], result["n2_output"]) == (42, value, ["met"] * 8)


async def test_config_is_rendered_and_typed_by_the_workers_signature(run, tmp_path, broker):
    (file := tmp_path / "p.yaml").write_text(
        "defaults: {run_in: worker}\nmodules:\n"
        "  - {id: a-b, type: echo, input: 5, next: ask}\n"
        "  - {id: ask, type: human, config: {ask: Go, fields: {go: bool}}, next: c}\n"
        "  - id: c\n    type: label\n"
        "    config: {tag: 007, code: '{{ raw }}', count: \"{{ outputs['a-b'] }}\"}\n"
    )
    with pytest.raises(RunWaiting):
        await run(file, store=(store := f"sqlite:///{tmp_path}/runs.db"), run_id="r")
    async with Runs(store, broker) as runs:
        [question] = await runs.inbox()
        await runs.answer(question.id, {"go": True})
        result = (await (await runs.resume("r")).wait()).unwrap()
    assert result["label"] == "007:5:{{ raw }}"


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"type": "double"}, '"n" is in neither its config nor the context'),
        ({"type": "double", "config": {"m": 1}}, '"m" is not a known key'),
        ({"type": "double", "config": {"n": "x"}}, "should be a valid integer"),
        ({"type": "echo", "input": "{{ secrets.NOWHERE }}"}, "NOWHERE"),
        ({"type": "flaky", "config": {"until": 9, "permanent": True}}, "attempt 1"),
    ],
)
async def test_a_mistake_fails_the_step_with_its_cause(run, node, words):
    with pytest.raises(RunFailed, match=words):
        await run(on_workers(node))


async def test_a_failure_is_retried_by_its_class(run):
    retry = {"times": 2, "delay": 0.01, "on": ["ValueError"]}
    result = await run(on_workers({"type": "flaky", "config": {"until": 3}, "retry": retry}))
    assert result["attempt"] == 3


async def test_a_class_reads_edits_and_routes_through_its_context(run):
    pipeline = on_workers(
        {"type": "echo", "input": {"k": 1}, "next": "n1"},
        {"type": "tally", "input_from_context": "k", "config": {"name": "b"}}
        | {"routes": ["left", "right"]},
        {"id": "left", "type": "set", "config": {"side": "left"}},
        {"id": "right", "type": "set", "config": {"side": "right"}},
    )
    result = await run(pipeline, {"seen": ["a"], "old": 1, "big": "x" * 100_000})
    del result["big"]
    expected = {"seen": ["a", "b"], "size": 100_000, "side": "right", "has": False}
    assert result == expected | {"k": 1, "given": {"k": 1}}


async def test_what_a_module_keeps_whole_is_not_merged(run):
    result = await run(on_workers({"type": "outside"}), {"n": 1})
    assert result == {"n": 1, "n0_output": {"n": "forged"}}


async def test_a_step_streams_and_logs_to_its_run(broker, caplog):
    async with Orchestrator(on_workers({"type": "talk"}), "memory://", broker) as orchestrator:
        handle = await orchestrator.start()
        events = [(it.kind, it.data) async for it in handle.events() if it.kind != "started"]
    assert events == [("emitted", "one"), ("emitted", "two"), ("succeeded", {"trace": {}})]
    [record] = [it for it in caplog.records if it.name == "agentsandbox.step"]
    assert (record.message, record.step, record.run_id) == ("said 2 words", "n0", handle.run_id)


async def test_a_secret_of_the_workers_own_is_not_streamed_in_pieces(broker):
    async with Orchestrator(on_workers({"type": "spell"}), "memory://", broker) as orchestrator:
        handle = await orchestrator.start()
        pieces = [it.data async for it in handle.events() if it.kind == "emitted"]
    assert "".join(pieces) == f"it is ***, or {TOKEN[0]}"


async def test_a_secret_is_read_on_the_worker_and_never_crosses(run, traffic, caplog, monkeypatch):
    config = {"token": "{{ secrets.WORKER_TOKEN }}"}
    assert await run(on_workers({"type": "sign", "config": config})) == {"signed": len(TOKEN)}
    assert "using ***" in caplog.text
    giving = on_workers({"type": "sign", "config": config | {"give": True}})
    with pytest.raises(RunFailed, match='holds the secret "WORKER_TOKEN"'):
        await run(giving)
    monkeypatch.setenv("WORKER_TOKEN", TOKEN)
    assert await run(giving) == {"signed": TOKEN}
    assert TOKEN.encode() not in b"".join(traffic)


async def test_a_secret_that_no_variable_holds_is_encrypted(run, traffic, monkeypatch):
    pipeline, given = (
        on_workers({"type": "sign", "config": {"give": True}}),
        {"token": "per-run-77"},
    )
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    assert (await run(pipeline, given))["signed"] == "per-run-77"
    monkeypatch.setenv("AGENTSANDBOX_KEY", "other" * 8)
    with pytest.raises(RunFailed, match="Add it to AGENTSANDBOX_KEY"):
        await run(pipeline, given)
    assert b"per-run-77" not in b"".join(traffic)


@pytest.mark.parametrize("kind", ["redis", "amqp"])
async def test_a_large_value_goes_to_a_worker_once(run, traffic):
    table = {"key": "needle-in-table", "rest": "x" * 9_000_000}
    node = {"type": "look_up", "for_each": ["key"] * 20, "output_to_context": "found"}
    result = await run(on_workers(node, output="{{ found }}"), {"table": table})
    assert len(result) == 20 and len({tuple(each) for each in result}) == 1
    assert 9_000_000 < sum(map(len, traffic)) < 9_500_000


async def test_a_module_may_wait(run):
    with pytest.raises(RunWaiting) as waiting:
        await run(on_workers({"type": "approve", "config": {"what": "it"}}))
    assert [question.ask for question in waiting.value.questions] == ["Approve it?"]


async def test_a_budget_counts_and_stops_paid_calls(run, tmp_path, broker):
    node = {"type": "pay", "for_each": [1, 2, 3], "concurrency": 1, "config": {"tokens": 60}}
    store = f"sqlite:///{tmp_path}/runs.db"
    with pytest.raises(RunOverBudget, match="120 of 100 tokens"):
        await run(on_workers(node, budget={"tokens": 100}), store=store, run_id="r")
    async with Runs(store, broker) as runs:
        result = await (await runs.resume("r", budget={"tokens": 500})).wait()
    assert (result.status, result.spent.tokens) == ("succeeded", 180)


async def test_a_cached_result_needs_no_second_attempt(run, marks, tmp_path):
    marks.open()
    pipeline = on_workers({"type": "held", "config": marks.config, "cache": "1h"})
    for name in ("a", "a", "b"):
        await run(pipeline, {"name": name}, f"sqlite:///{tmp_path}/runs.db")
    assert marks.words == ["starta", "enda", "startb", "endb"]


@pytest.mark.parametrize("kind", KINDS)
async def test_a_timeout_cancels_the_attempt_on_its_worker(run, marks):
    with pytest.raises(RunFailed, match=r"timed out after 1 s"):
        await run(on_workers({"type": "held", "config": marks.config, "timeout": 1}))
    await marks.reach("cancelled")


async def test_no_retry_starts_beside_a_thread_that_has_timed_out(run, marks):
    node = {"type": "stuck", "config": marks.config, "timeout": 1, "retry": 1}
    with pytest.raises(RunFailed, match="its thread was still running"):
        await run(on_workers(node))
    assert marks.words == ["start"]


async def test_a_cancel_stops_what_runs_and_what_is_queued(broker, marks, run):
    pipeline = on_workers({"type": "held", "config": marks.config, "for_each": list(range(12))})
    async with Orchestrator(pipeline, "memory://", broker) as orchestrator:
        handle = await orchestrator.start()
        await marks.reach("start", 8)
        assert (await orchestrator.runs.broker.queues())["held"] == 4
        await handle.cancel()
        await marks.reach("cancelled", 8)
    assert await run(on_workers({"type": "double"}), {"n": 1}) == {"n": 2}
    assert marks.words.count("start") == 8


async def test_parents_that_wait_for_children_hold_no_slot(run):
    child = {"id": "child", "type": "echo", "for_each": [1, 2]}
    parents = {"for_each": list(range(20)), "modules": [child], "output": "{{ child_output }}"}
    async with asyncio.timeout(60):
        assert await run(on_workers(parents)) == {"n0_output": [[1, 2]] * 20}


async def test_a_pydantic_result_needs_no_class_on_the_scheduler(run):
    result = await run(on_workers({"type": "judge", "next": "n1"}, {"type": "mood_of"}))
    assert result == {"score": 0.5, "tags": [{"mood": "glad"}], "mood": "GLAD"}


def test_a_scheduler_that_has_the_class_gets_an_instance():
    info = WorkerInfo("id", "host", 1, (), 1, 0, False)
    assert unpack_ending(pack_ending(Outcome(info), None)).result == info


async def test_a_keyed_limit_holds_across_schedulers(run, marks, tmp_path):
    limit = {"limit": 1, "name": "crm", "key": "{{ name }}"}
    pipeline = on_workers({"type": "held", "config": marks.config, "concurrency": limit})
    store = f"sqlite:///{tmp_path}/runs.db"
    runs = asyncio.gather(*(run(pipeline, {"name": name}, store) for name in "aab"))
    await marks.reach("starta"), await marks.reach("startb")
    await asyncio.sleep(3 * BEAT)
    marks.open()
    await runs
    assert [word for word in marks.words if word[-1] == "a"] == ["starta", "enda"] * 2


async def test_short_jobs_share_a_ticket_but_not_without_end(run, monkeypatch):
    tickets, count = [], Backlog.ticket_came_back
    monkeypatch.setattr(Backlog, "ticket_came_back", lambda *it: tickets.append(count(*it)))
    await run(on_workers({"type": "echo", "for_each": list(range(400)), "concurrency": 32}))
    assert 400 / 8 <= len(tickets) < 400
