import asyncio
import contextlib
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agentsandbox import (
    BudgetSpent,
    DataError,
    InputError,
    Orchestrator,
    PermanentError,
    Pipeline,
    PipelineError,
    RunFailed,
    RunOverBudget,
    Runs,
    Step,
    Usage,
    module,
)
from agentsandbox.testing import ModelReply, ScriptedModel, ToolCall
from tests.runtime.kit import build

PAYING = Path(__file__).parent / "process_steps" / "paying.py"
CHAIN = "[{id: a, type: pay, next: b}, {id: b, type: pay, next: c}, {id: c, type: pay}]"


@pytest.fixture(autouse=True)
def paid(started, tmp_path, monkeypatch):
    """Registers `pay`, which spends 10 tokens, and gives the paths of its calls."""
    monkeypatch.chdir(tmp_path)
    calls = []

    @module
    async def pay(
        step: Step,
        seconds: float = 0,
        cost: float | None = 0.1,
        swallow: bool = False,
        fails: int = 0,
    ):
        with contextlib.suppress(BudgetSpent if swallow else ()):
            step.check_budget()
            calls.append(step.path)
            try:
                if seconds:
                    await asyncio.sleep(seconds)
            finally:
                step.spend(Usage("m", 7, 3, cost))
            if step.attempt <= fails:
                raise ValueError("paid in vain")
            return "paid"
        return "made up"

    return calls


def within(budget, nodes, store="memory://", more=""):
    return build(f"{{budget: {budget}, {more} modules: {nodes}}}", store)


async def stopped(pipeline):
    with pytest.raises(RunOverBudget) as raised:
        await pipeline.run()
    return raised.value


async def resumed(pipeline, stop, **budget):
    return await (await pipeline.runs.resume(stop.run_id, budget=budget)).wait()


async def test_a_run_stops_when_its_budget_is_spent_and_goes_on_under_a_larger_one(paid, store_url):
    async with within("{tokens: 20}", CHAIN, store_url) as pipeline:
        stop = await stopped(pipeline)
        assert stop.errors == ["c: the run's budget is spent: 20 of 20 tokens"]
        again = await resumed(pipeline, stop)
        assert (again.status, again.refusal.path, paid) == ("partial", "c", ["a", "b"])
        done = await resumed(pipeline, stop, tokens=21)
    assert (done.status, done.errors, paid) == ("succeeded", [], ["a", "b", "c"])
    assert (done.spent.tokens, done.spent.cost) == (30, 0.3)


async def test_rounding_leaves_no_room_for_one_more_call(paid):
    await stopped(
        within("{cost: 1}", f"[{{id: a, type: pay, for_each: {[0] * 11}, concurrency: 1}}]")
    )
    assert len(paid) == 10


@pytest.mark.parametrize(
    "nodes",
    [
        "[{id: a, type: pay, on_error: continue}]",
        "[{id: a, type: pay, on_error: {goto: h}}, {id: h, type: echo}]",
        "[{id: a, type: pay, retry: {times: 5, on: BudgetSpent}}]",
        "[{id: a, type: pay, cache: 1h, config: {swallow: true}}]",
        "[{id: a, type: pay, for_each: [1, 2], on_error: continue}]",
        "[{id: g, on_error: skip, retry: 2, timeout: 5, modules: [{id: a, type: pay}]}]",
        """[{id: a, type: pay, next: j}, {id: b, type: echo, input: rival, next: j},
            {id: j, type: echo, join: any, cancel_rest: true}]""",
        """[{id: b, type: nap, input: rival, next: j}, {id: a, type: pay, next: j},
            {id: j, type: echo, join: any}]""",
        """[{id: b, type: sleep, config: {for: 30}, next: j}, {id: c, type: nap, next: a},
            {id: a, type: pay, next: j}, {id: j, type: echo, join: any, cancel_rest: true}]""",
        """[{id: g, for_each: [1, 2], modules: [
            {id: b, type: nap, input: rival, config: {seconds: 9}, next: j},
            {id: c, type: nap, config: {seconds: "{{ item }}"}, next: a},
            {id: a, type: pay, next: j}, {id: j, type: echo, join: any}]}]""",
    ],
)
async def test_nothing_turns_a_refusal_into_a_result(nodes, paid, clock):
    pipeline = within("{tokens: 0}", nodes)
    stop = await stopped(pipeline)
    assert paid == []
    await asyncio.sleep(3600)
    done = await resumed(pipeline, stop, tokens=100)
    assert done.unwrap() == await build(nodes).run()


async def test_a_sleep_wins_no_race_while_the_last_steps_finish(clock):
    nodes = """[{id: b, type: sleep, config: {for: 5}, next: j}, {id: c, type: nap, next: a},
        {id: a, type: pay, next: j}, {id: j, type: echo, join: any, cancel_rest: true},
        {id: slow, type: nap, config: {seconds: 20}}]"""
    pipeline = within("{tokens: 0}", nodes)
    done = await resumed(pipeline, await stopped(pipeline), tokens=10)
    assert done.context["j_output"] == "paid"


async def test_parallel_items_overshoot_only_by_the_calls_in_flight(paid, clock):
    nodes = f"[{{id: a, type: pay, for_each: {list(range(500))}, config: {{seconds: 1}}}}]"
    pipeline = within("{tokens: 700}", nodes)
    stop = await stopped(pipeline)
    assert 70 <= len(paid) < 70 + 64
    done = await resumed(pipeline, stop, tokens=None)
    assert (done.context["a_output"], done.spent.calls) == (["paid"] * 500, 500)
    assert len(paid) == 500


async def test_rows_share_one_budget_and_none_fails_for_it(paid):
    pipeline = within("{tokens: 50}", "[{id: a, type: pay}]")
    with pytest.raises(RunOverBudget) as raised:
        await pipeline.run_each([{"n": n} for n in range(300)], run_id="r")
    statuses = [row["run_status"] for row in raised.value.rows]
    assert (statuses.count("succeeded"), statuses.count("failed")) == (5, 0)
    done = await resumed(pipeline, raised.value, tokens=3000)
    assert (done.rows.counts(), len(paid)) == ({"succeeded": 300}, 300)
    assert (await pipeline.runs.show("r", row=2)).spent_by_node["a"].calls == 1


async def test_a_batch_is_over_budget_only_while_that_is_what_stopped_it():
    pipeline, rows = within("{tokens: 50}", "[{id: a, type: pay}]"), [{"n": n} for n in range(300)]
    for run_id, limit in {"limited": 3, "both": 100, "refused": None}.items():
        with contextlib.suppress(RunOverBudget):
            await pipeline.run_each(rows, run_id=run_id, limit=limit)
    found = await pipeline.runs.find(statuses=["partial"])
    over = {info.id: await pipeline.runs.is_over_budget(info) for info in found}
    assert over == {"limited": False, "both": True, "refused": True}


async def test_failed_and_timed_out_attempts_count_also_after_a_retry(clock):
    nodes = """[{id: a, type: pay, config: {fails: 2}, retry: 1},
        {id: b, type: pay, config: {seconds: 9}, timeout: 0.01, on_error: skip}]"""
    pipeline = within("{tokens: 30}", nodes)
    with pytest.raises(RunFailed, match="in vain"):
        await pipeline.run(run_id="r")
    with pytest.raises(InputError, match="Retry it"):
        await pipeline.runs.resume("r", budget={"tokens": 40})
    assert (await (await pipeline.runs.retry("r")).wait()).refusal.path == "a"
    done = await (await pipeline.runs.retry("r", budget={"tokens": 40})).wait()
    assert (done.status, done.spent.tokens) == ("succeeded", 40)


async def test_a_thread_past_its_timeout_is_counted_and_may_call_no_more():
    go, done, refused = threading.Event(), threading.Event(), []

    @module
    def stray(step: Step):
        go.wait()
        step.spend(Usage("m", 5))
        try:
            step.check_budget()
        except PermanentError as error:
            refused.append(error)
        done.set()

    @module
    def release():
        go.set()
        done.wait()

    nodes = (
        "[{id: a, type: stray, timeout: 0.2, on_error: continue, next: b}, {id: b, type: release}]"
    )
    pipeline = build(nodes)
    await pipeline.run(run_id="r")
    report = await pipeline.runs.show("r")
    assert (report.steps[0].spent.tokens, len(refused)) == (5, 1)


async def test_a_cache_hit_spends_nothing():
    pipeline = within("{tokens: 10}", "[{id: a, type: pay, cache: 1h}]")
    spent = [(await (await pipeline.start()).wait()).spent.tokens for _ in range(2)]
    assert spent == [10, 0]


@pytest.mark.parametrize("run_in", ["thread", "process"])
@pytest.mark.parametrize("swallow", ["true", "false"])
async def test_it_binds_in_threads_and_processes(run_in, swallow):
    nodes = f"""[{{id: a, type: pays_blocking, run_in: {run_in}, for_each: [1, 2, 3],
        concurrency: 1, config: {{swallow: {swallow}}}}}]"""
    pipeline = within("{cost: 0.2}", nodes, more=f"imports: ['{PAYING}'],")
    done = await resumed(pipeline, await stopped(pipeline), cost=1)
    assert (done.context["a_output"], done.spent.calls) == (["paid"] * 3, 3)


async def test_a_worker_that_dies_has_still_spent():
    nodes = "[{id: a, type: pays_and_dies, run_in: process}]"
    handle = await within("{}", nodes, more=f"imports: ['{PAYING}'],").start()
    assert (await handle.wait()).spent.calls == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
async def test_what_an_attempt_spent_before_a_kill_still_counts():
    Path("steps.py").write_text(
        "import asyncio\nfrom agentsandbox import Step, Usage, module\n"
        "@module\nasync def hangs(step: Step):\n    step.check_budget()\n"
        "    step.spend(Usage('m', 10))\n    await asyncio.sleep(60)\n"
    )
    Path("p.yaml").write_text(
        "{imports: [steps.py], budget: {tokens: 10}, modules: [{id: a, type: hangs}]}"
    )
    store = "sqlite:///runs.db"
    command = [sys.executable, "-m", "agentsandbox", "run", "p.yaml", "--id", "r", "--store", store]
    async with Runs(store) as runs:
        with subprocess.Popen(command) as process:
            while not (await runs.find() and (await runs.show("r")).spent):
                assert process.poll() is None
                await asyncio.sleep(0.05)
            process.send_signal(signal.SIGKILL)
        assert (await (await runs.resume("r")).wait()).refusal.path == "a"


async def test_a_nested_budget_binds_each_entry_and_the_outer_one_still_holds(paid):
    Path("inner.yaml").write_text(f"{{budget: {{tokens: 20}}, modules: {CHAIN}}}")
    nodes = (
        "[{id: n, type: pipeline, for_each: [1, 2], concurrency: 1, config: {file: inner.yaml}}]"
    )
    pipeline = within("{tokens: 50}", nodes)
    stop = await stopped(pipeline)
    assert stop.errors == ['n[0]/c: the budget of "n[0]" is spent: 20 of 20 tokens']
    with pytest.raises(InputError, match='no node "m"'):
        await resumed(pipeline, stop, tokens=30, node="m")
    outer = await resumed(pipeline, stop, tokens=30, node="n")
    assert (outer.refusal.path, outer.refusal.node) == ("n[1]/c", "")
    assert (await resumed(pipeline, stop, tokens=60)).status == "succeeded"
    assert len(paid) == 6


async def test_the_later_of_an_option_and_an_edit_holds(paid):
    def write(tokens):
        Path("p.yaml").write_text(f"{{budget: {{tokens: {tokens}}}, modules: {CHAIN}}}")

    write(0)
    pipeline = Orchestrator("p.yaml", "memory://")
    stop = await stopped(pipeline)
    await resumed(pipeline, stop, tokens=10)
    await resumed(pipeline, stop)
    assert paid == ["a"]
    write(20)
    await resumed(pipeline, stop)
    assert paid == ["a", "b"]
    write(30)
    assert (await (await pipeline.runs.retry(stop.run_id)).wait()).status == "succeeded"


async def test_a_fork_has_spent_what_its_copied_steps_did():
    pipeline = within("{tokens: 30}", CHAIN, more="name: p,")
    await pipeline.run(run_id="r")
    runs = pipeline.runs
    short = await (await runs.fork("r", "b", new_run_id="f", budget={"tokens": 20})).wait()
    assert (short.refusal.path, short.spent.tokens) == ("c", 20)
    assert (await resumed(pipeline, short, tokens=30)).spent.tokens == 30
    across = await runs.profile_pipeline("p")
    assert {node: it.calls for node, it in across.spent_by_node.items()} == {"a": 1, "b": 2, "c": 2}


async def test_a_run_that_its_budget_has_stopped_can_be_answered_and_cancelled():
    nodes = "[{id: h, type: human, config: {ask: ok}}, {id: a, type: pay}]"
    pipeline = within("{tokens: 0}", nodes)
    stop, runs = await stopped(pipeline), pipeline.runs
    [question] = await runs.inbox()
    await runs.answer(question.id)
    assert (await resumed(pipeline, stop, tokens=1)).status == "succeeded"
    assert (await runs.cancel((await stopped(pipeline)).run_id)).status == "cancelled"


async def test_a_call_with_no_price_stops_a_run_whose_cost_is_limited():
    pipeline = within("{cost: 5}", "[{id: a, type: pay, config: {cost: null}, on_error: skip}]")
    stop = await stopped(pipeline)
    assert 'the model "m" has no prices' in str(stop)
    assert (await resumed(pipeline, stop, cost=None)).spent.unpriced == 2


async def test_a_model_with_no_prices_is_refused_before_it_is_called():
    with ScriptedModel(["hi"]) as model:
        nodes = f"[{{id: a, type: llm, config: {{base_url: '{model.url}', model: m, prompt: x}}}}]"
        with pytest.raises(PipelineError, match='node "a" has no "prices"'):
            within("{cost: 5}", nodes)
        pipeline = within("{tokens: 0}", nodes)
        late = await resumed(pipeline, await stopped(pipeline), tokens=100, cost=5)
        assert "has no prices" in late.refusal.cause
        assert model.requests == []


async def test_an_agent_and_its_tools_share_the_budget_and_the_model_hears_of_no_refusal(paid):
    asking = ModelReply(tool_calls=[ToolCall("pay", {})], usage=(7, 3))
    with ScriptedModel([asking, asking, ModelReply("done", usage=(7, 3))]) as model:
        config = f"base_url: '{model.url}', model: m, prompt: x, tools: [pay]"
        nodes = f"[{{id: a, type: agent, config: {{{config}, prices: {{input: 1, output: 1}}}}}}]"
        pipeline = within("{tokens: 10, cost: 1}", nodes)
        with pytest.raises(RunOverBudget, match="10 of 10") as raised:
            await pipeline.run(run_id="r")
        assert (await resumed(pipeline, raised.value, tokens=20)).refusal.path == "a/model#2"
        assert (await resumed(pipeline, raised.value, tokens=50)).status == "succeeded"
    assert (len(model.requests), len(paid)) == (3, 2)
    assert "budget" not in str(model.requests[-1].body["messages"])
    nodes = (await pipeline.runs.show("r")).spent_by_node
    tokens = {node: spent.tokens for node, spent in nodes.items()}
    assert tokens == {"a": 50, "a/model": 30, "a/tools": 20, "a/tools/pay": 20}


async def test_reports_roll_spending_up_to_the_nodes_that_nest():
    nodes = "[{id: g, for_each: [1, 2], modules: [{id: a, type: pay, config: {fails: 1}}]}]"
    pipeline = build(nodes)
    await pipeline.run(run_id="r")
    report, profile = await pipeline.runs.show("r"), await pipeline.runs.profile("r")
    tokens = {step.path: step.spent.tokens for step in report.steps}
    assert tokens == {"g": 40, "g[0]": 20, "g[0]/a": 20, "g[1]": 20, "g[1]/a": 20}
    assert [step.spent.tokens for step in profile.steps] == [20, 20]
    assert (
        profile.spent_by_node == report.spent_by_node == dict.fromkeys(["g", "g/a"], report.spent)
    )


@pytest.mark.parametrize(
    "budget", ["5", "{tokens: -1}", "{cost: $5}", "{cost: .nan}", "{token: 1}"]
)
def test_a_budget_that_makes_no_sense_is_refused(budget):
    with pytest.raises(PipelineError, match="budget"):
        within(budget, CHAIN)


def test_the_builder_writes_a_budget():
    (pipeline := Pipeline("p", budget={"tokens": 5, "cost": 0.00001})).add("logger")
    assert Pipeline.from_yaml(pipeline.to_yaml()).to_dict()["budget"] == {"tokens": 5, "cost": 1e-5}


@pytest.mark.parametrize("amounts", [(-1, 0), (0, 1.5), (1, 1, -0.1), (1, 1, float("nan"))])
def test_a_usage_cannot_refill_the_budget(amounts):
    with pytest.raises(DataError):
        Usage("m", *amounts)
