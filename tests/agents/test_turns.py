from pathlib import Path

import pytest
import yaml

from agentsandbox import Orchestrator, RunFailed, RunOverBudget, Runs
from agentsandbox.definition import load
from agentsandbox.runtime.library import Library
from agentsandbox.testing import Case, Mock, ModelReply, ToolCall

ADD = ToolCall("add", {"a": 1, "b": 2})
STORE = "sqlite:///runs.db"


def turns(count):
    """A model that calls a tool until its last turn."""
    return lambda request: ADD if len(request.messages) < 2 * count - 1 else "Done"


async def test_with_no_tools_it_asks_once_with_its_input(agent):
    it = agent(["Hello"], node={"input": "Hi"}, prompt=...)

    assert await it.run() == {"support_output": "Hello"}
    assert it.model.requests[0].messages == [{"role": "user", "content": "Hi"}]


async def test_the_last_turn_may_answer_but_not_call(agent, made):
    assert await agent(turns(3), ["add"], max_turns=3).run() == {"support_output": "Done"}
    made.clear()
    with pytest.raises(RunFailed, match=r'after 3 turns, the model still calls.*"max_turns"'):
        await agent(turns(4), ["add"], max_turns=3).run()
    assert len(made) == 2


async def test_a_retry_goes_on_under_a_higher_limit(agent, made):
    it = agent(turns(4), ["add"], max_turns=2)
    Path("p.yaml").write_text(yaml.safe_dump(it.definition))
    with pytest.raises(RunFailed):
        await Orchestrator("p.yaml", STORE).run(run_id="r")
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace("max_turns: 2", "max_turns: 9"))

    async with Runs(STORE) as runs:
        assert await (await runs.retry("r")).result() == {"support_output": "Done"}
    assert (len(it.model.requests), len(made)) == (4, 3)


async def test_an_answer_is_repaired_to_fit_its_schema_and_is_not_merged(agent):
    it = agent([ADD, "three", {"total": 3}], ["add"], schema={"total": "int"})

    assert await it.run({"total": 0}) == {"total": 0, "support_output": {"total": 3}}
    assert "does not fit the schema" in it.model.requests[2].messages[-1]["content"]
    with pytest.raises(RunFailed, match="max_repairs"):
        await agent(["a", "b"], schema={"total": "int"}, max_repairs=1).run()


async def test_the_users_names_are_not_hidden_by_the_agents(agent, made):
    account = "{{ index }} {{ model_output }} {{ _agent_messages }}"
    first = {"id": "model", "type": "echo", "input": "mine", "next": "support"}
    tools = [{"type": "refund", "config": {"account": account}}]
    call = ToolCall("refund", {"order": "A", "amount": 1})
    node = {"for_each": ["x", "y"], "concurrency": 1}
    it = agent([call, "one", call, "two"], tools, node, {"modules": [first]})

    result = await it.run({"_agent_messages": "too"})
    assert result == {
        "_agent_messages": "too",
        "model_output": "mine",
        "support_output": ["one", "two"],
    }
    assert [each[-1] for each in made] == ["0 mine too", "1 mine too"]


async def test_each_call_is_a_step_and_show_has_the_messages(agent):
    it = agent([[ADD, ADD], "Done"], ["add"], store=STORE, system="Be brief")
    await it.run(run_id="r")

    async with Runs(STORE) as runs:
        steps = {step.path: step for step in (await runs.show("r")).steps}
    assert {"support/model#1", "support/tools#1[1]/add", "support/model#2"} <= steps.keys()
    assert steps["support/tools#1[1]/add"].input["arguments"] == {"a": 1, "b": 2}
    assert steps["support"].output == "Done"
    answer = {"role": "assistant", "content": "Done"}
    assert steps["support"].messages == [*it.model.requests[1].messages, answer]


async def test_a_fork_from_a_turn_repeats_nothing_before_it(agent, made):
    it = agent([ADD, "first", "second"], ["add"], store=STORE)
    await it.run(run_id="r")

    async with Runs(STORE) as runs:
        assert await (await runs.fork("r", "support/model#2")).result() == {
            "support_output": "second"
        }
    assert len(made) == 1


async def test_each_turn_has_the_settings_of_a_model_call(agent):
    down = ModelReply(status=500, error="down")
    with pytest.raises(RunFailed, match="down"):
        await agent([down, "Done"], each_turn={"retry": 0}).run()
    assert await agent([down, "Done"], each_turn={"retry": {"delay": 0}}).run()


async def test_a_spent_budget_is_no_error_of_a_tool(agent):
    costly = ModelReply(tool_calls=[ToolCall("agent", {"task": "x"})], usage=(90, 20))
    it = agent([costly, "inner", "outer"], ["agent"], top={"budget": {"tokens": 100}}, store=STORE)
    with pytest.raises(RunOverBudget):
        await it.run(run_id="r")

    async with Runs(STORE) as runs:
        handle = await runs.resume("r", budget={"tokens": 9000})
        assert await handle.result() == {"support_output": "outer"}
    assert it.told == ["inner"]


@pytest.mark.parametrize(
    ("key", "exposed"), [("{{ secrets.KEY }}", False), (..., False), ("k-12345678", True)]
)
async def test_a_key_that_a_variable_holds_needs_no_encryption(agent, monkeypatch, key, exposed):
    monkeypatch.setenv("KEY", "k-12345678")
    it = agent(["Done"], ["add", "agent"], api_key=key)

    assert bool(Library.compile(load(it.definition)).exposure) == exposed


async def test_storage_is_linear_in_turns(agent):
    sizes = []
    for count in (10, 100, 190):
        await agent(turns(count), ["add"], max_turns=count, store=STORE).run(run_id=str(count))
        async with Runs(STORE) as runs:
            sizes.append(sum(map(len, await runs.store.read(str(count)))))

    assert sizes[2] - sizes[1] < 1.05 * (sizes[1] - sizes[0])


async def test_a_case_scripts_the_model_and_mocks_a_tool(agent):
    config = {"url": "https://shop.invalid/{{ id }}", "headers": {"key": "{{ secrets.UNSET }}"}}
    tool = {"type": "http", "name": "find", "config": config, "parameters": {"id": "str"}}
    definition = agent([], [tool], base_url=..., model=..., api_key="{{ secrets.NONE }}").definition
    replies = [ToolCall("find", {"id": "7"}), lambda request: request.messages[-1]["content"]]
    mocks = {"find": lambda call: call.config["url"]}

    outcome = await Case(definition, replies={"support": replies}, mocks=mocks, real=[]).run()
    assert outcome.result == {"support_output": "https://shop.invalid/7"}
    outcome = await Case(definition, mocks={"support": Mock({"a": 1})}).run()
    assert outcome.result == {"support_output": {"a": 1}}
