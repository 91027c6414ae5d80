import asyncio
from pathlib import Path
from textwrap import dedent

import pytest

from agentsandbox import InputError, Orchestrator, PermanentError, Step, module
from tests.runtime.kit import build

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture(autouse=True)
def broken(started):
    """The paths at which `work` fails."""
    paths = set()

    @module
    async def work(step: Step, seconds: float = 0, x=None, transient: bool = False):
        started.append(step.path)
        await asyncio.sleep(seconds)
        if step.path in paths:
            raise (OSError if transient else PermanentError)("down")
        return {step.node_id: x}

    return paths


@pytest.fixture
def again(started):
    async def again(moving):
        """The result of a retry or a fork, and the steps that it started."""
        started.clear()
        return await (await moving).wait(), list(started)

    return again


async def first(text, rows=None, **given):
    orchestrator = Orchestrator(text, "memory://") if isinstance(text, Path) else build(text)
    if rows is None:
        await (await orchestrator.start(given, run_id="r", wait=False)).wait()
    else:
        await (await orchestrator.start_each(rows, run_id="r", wait=False)).wait()
    return orchestrator.runs


CHAIN = "[{id: a, type: work, next: b}, {id: b, type: work, next: c}, {id: c, type: work}]"
LOOP = """
context: {n: 0}
modules:
  - {id: add, type: set, config: {n: "{{ n + 1 }}"}, next: w}
  - {id: w, type: work, next: r}
  - {id: r, type: router, config: {rules: [{condition: n < 3, target: add}]}}
"""
GROUP = "[{id: g, retry: 1, modules: [{id: a, type: work, next: b}, {id: b, type: work}]}]"
BRANCHES = """
- {id: a, type: work, next: j}
- {id: b, type: work, config: {seconds: 9}, next: c}
- {id: c, type: work, next: j}
- {id: j, type: work}
"""
ITEMS = "[{id: w, type: work, for_each: [1, 2, 3], next: z}, {id: z, type: work}]"


@pytest.mark.parametrize(
    ("text", "fails", "redone"),
    [
        (CHAIN, "b", ["b", "c"]),
        (LOOP, "w#2", ["w#2", "w#3"]),
        (GROUP, "g/b", ["g/b"]),
        (BRANCHES, "a", ["a", "j"]),
        (ITEMS, "w[1]", ["w[1]", "z"]),
    ],
)
async def test_a_retry_runs_only_what_failed_and_what_is_left(text, fails, redone, broken, again):
    broken.add(fails)
    runs = await first(text, transient=True)
    assert (await again(runs.retry("r")))[0].status == "failed"
    broken.clear()
    result, ran = await again(runs.retry("r"))
    assert (result.context, result.errors) == (await build(text).run({"transient": True}), [])
    assert ran == redone
    assert (await again(runs.resume("r")))[0].context == result.context


async def test_a_failure_that_on_error_handled_is_not_redone(broken, again):
    broken.update("ab")
    runs = await first("[{id: a, type: work, on_error: continue, next: b}, {id: b, type: work}]")
    broken.clear()
    result, ran = await again(runs.retry("r"))
    assert (ran, result.errors) == (["b"], ["a: down"])


async def test_a_step_whose_retries_an_abort_cut_short_gets_them_back(broken, again):
    broken.update("ab")
    runs = await first("""
    - {id: a, type: work}
    - {id: b, type: work, on_error: continue, config: {seconds: 1, transient: true}}
    """)
    broken.clear()
    assert (await again(runs.retry("r")))[0].context == {"a": None, "b": None}


async def test_after_max_failures_untried_rows_go_first_even_if_interrupted(broken, again, started):
    broken.update(f"rows[{n}]/w" for n in range(200))
    text = "{concurrency: 1, modules: [{id: w, type: work, config: {seconds: 1}}]}"
    runs = await first(text, [{"x": n} for n in range(200)])
    tried = list(started)
    broken.clear()
    started.clear()
    handle = await runs.retry("r")
    await asyncio.sleep(3.5)
    await handle.interrupt()
    assert started[0] == f"rows[{len(tried)}]/w"
    result, ran = await again(runs.resume("r"))
    assert set(ran[-len(tried) - 1 :]) == {*tried, "rows[199]/w"}
    assert [row["w"] for row in result.rows] == list(range(200))


async def test_failed_rows_are_retried_while_others_wait(broken, again):
    broken.add("rows[0]/w")
    text = "[{id: w, type: work, next: h}, {id: h, type: human, when: x == 1, config: {ask: ok}}]"
    runs = await first(text, [{"x": n} for n in range(3)])
    [question] = await runs.inbox()
    broken.clear()
    result, ran = await again(runs.retry("r"))
    assert (ran, result.rows.counts()) == (["rows[0]/w"], {"succeeded": 2, "waiting": 1})
    assert await runs.inbox() == [question]
    await runs.answer(question.id)
    assert (await again(runs.carry_on("r")))[0].status == "succeeded"


async def test_each_retry_after_the_runs_timeout_has_the_whole_time(again):
    runs = await first("{timeout: 5, modules: [{id: a, type: work, config: {seconds: 9}}]}")
    for _ in range(6):
        result, ran = await again(runs.retry("r"))
        assert ran == ["a"]
        assert "timed out" in result.errors[0]


async def test_a_retry_takes_repaired_code_and_an_edited_file(tmp_path):
    code = "from agentsandbox import module\n@module\nasync def mend(n): return {'out': n / %d}"
    text = "{imports: [mend.py], modules: [{id: a, type: mend, retry: 0, config: {n: %d}}]}"
    for divisor, n in [(0, 1), (2, 8)]:
        (tmp_path / "mend.py").write_text(code % divisor)
        (tmp_path / "p.yaml").write_text(text % n)
        if not divisor:
            runs = await first(tmp_path / "p.yaml")
    assert await (await runs.retry("r")).result() == {"out": 4}


def edited(text):
    return build(dedent(text)).definition


@pytest.mark.parametrize(
    ("edit", "redone"),
    [
        (CHAIN.replace("next: b}", "next: n}, {id: n, type: work, next: b}"), "nbc"),
        (CHAIN.replace("next: b}, {id: b", "next: n}, {id: n"), "nc"),
        (CHAIN.replace("next: b}, {id: b, type: work, next: c}", "next: c}"), "c"),
        (CHAIN.replace("{id: c, type: work}", "{id: c, type: echo}, {id: d, type: work}"), "bcd"),
    ],
    ids=["inserted before", "renamed", "removed", "added after"],
)
async def test_what_has_not_succeeded_can_be_edited(edit, redone, broken, again):
    broken.add("b")
    runs = await first(CHAIN, transient=True)
    broken.clear()
    result, ran = await again(runs.retry("r", pipeline=edited(edit)))
    assert (result.status, sorted(ran)) == ("succeeded", sorted(redone))
    assert (await again(runs.resume("r")))[0].context == result.context


@pytest.mark.parametrize(
    "edit",
    [
        CHAIN.replace("id: a", "id: renamed"),
        CHAIN.replace("[", "[{id: before, type: work, next: a}, "),
        CHAIN.replace("id: a,", "id: a, for_each: [1],"),
    ],
)
async def test_an_edit_that_would_misread_the_history_changes_nothing(edit, broken, again):
    broken.add("b")
    runs = await first(CHAIN)
    records = await runs.store.read("r")
    for moving in (
        runs.retry("r", pipeline=edited(edit)),
        runs.fork("r", "b", pipeline=edited(edit)),
    ):
        with pytest.raises(InputError, match='node "a"'):
            await moving
    assert [(info.id, info.status) for info in await runs.find()] == [("r", "failed")]
    assert await runs.store.read("r") == records


async def test_a_finished_step_cannot_be_put_after_one_that_it_did_not_see():
    text = """
    - {id: a, type: work, next: h}
    - {id: n, type: nap, next: b}
    - {id: b, type: work}
    - {id: h, type: human, config: {ask: ok}}
    """
    runs = await first(text)
    with pytest.raises(InputError, match='node "b" has already run'):
        await runs.resume("r", pipeline=edited(text.replace("next: h", "next: [h, b]")))


async def test_a_waiting_run_can_move_to_a_longer_pipeline(again):
    runs = await first("- {id: h, type: human, config: {ask: ok}}")
    edit = edited("[{id: h, type: human, config: {ask: ok}, next: z}, {id: z, type: work}]")
    await runs.answer((await again(runs.resume("r", pipeline=edit)))[0].questions[0].id)
    assert (await again(runs.carry_on("r")))[1] == ["z"]


async def test_a_fork_changes_values_and_spares_the_original_and_other_branches(again):
    runs = await first(BRANCHES, x=1)
    records = await runs.store.read("r")
    result, ran = await again(runs.fork("r", "c", {"x": 2}, new_run_id="f"))
    assert (ran, result.context) == (["c", "j"], {"x": 2, "a": 1, "b": 1, "c": 2, "j": 2})
    assert await runs.store.read("r") == records
    assert (await again(runs.fork("f", "c")))[0].context == result.context
    assert (await again(runs.fork("f", "j", {"x": 3})))[0].context == result.context | {
        "x": 3,
        "j": 3,
    }
    assert (await again(runs.fork("f", "b")))[0].context["j"] == 1


async def test_a_run_that_has_given_its_output_can_be_forked(again):
    runs = await first("""
    output: "{{ b_output }}"
    modules: [{id: a, type: echo, input: old, next: b}, {id: b, type: echo}]
    """)
    assert (await again(runs.fork("r", "b", {"a_output": "new"})))[0].context == "new"


async def test_a_fork_in_a_loop_names_its_pass(again):
    runs = await first(LOOP)
    with pytest.raises(InputError, match='from "w#1" to "w#3"'):
        await runs.fork("r", "w")
    assert (await again(runs.fork("r", "w#2", {"n": 1})))[1] == ["w#2", "w#3", "w#4"]


async def test_a_fork_of_one_row_changes_that_row_only(again):
    runs = await first(CHAIN, [{"x": 1}, {"x": 2}])
    result, ran = await again(runs.fork("r", "rows[0]/c", {"x": 9}))
    assert (ran, [row["c"] for row in result.rows]) == (["rows[0]/c"], [9, 2])


@pytest.mark.parametrize(("step", "key"), [("a", "default_input"), ("b", "a_output")])
async def test_a_fork_can_change_what_the_step_is_given(step, key, again):
    runs = await first("[{id: a, type: echo, next: b}, {id: b, type: echo}]", default_input="old")
    assert (await again(runs.fork("r", step, {key: "new"})))[0].context["b_output"] == "new"


async def test_a_fork_reruns_a_race_only_if_its_step_contends_in_it(again):
    runs = await first("""
    - {id: apart, type: work}
    - {id: quick, type: work, config: {seconds: 1}, next: j}
    - {id: slow, type: work, config: {seconds: 2}, next: j}
    - {id: j, type: work, join: any}
    """)
    assert (await again(runs.fork("r", "apart")))[1] == ["apart"]
    assert (await again(runs.fork("r", "j")))[1] == ["j"]
    assert (await again(runs.fork("r", "quick")))[1] == ["quick", "slow", "j"]


async def test_a_fork_reaches_a_step_beside_a_failure_that_its_group_handled(broken, again):
    broken.add("g/b")
    runs = await first("""
    - id: g
      on_error: continue
      modules: [{id: a, type: work, config: {seconds: 2}}, {id: b, type: work}]
    """)
    assert sorted((await again(runs.fork("r", "g/a")))[1]) == ["g/a", "g/b"]


async def test_a_fork_asks_its_own_questions(again):
    runs = await first("[{id: a, type: work}, {id: h, type: human, config: {ask: ok}}]")
    await again(runs.fork("r", "a", new_run_id="f"))
    assert [question.run_id for question in await runs.inbox()] == ["r", "f"]
