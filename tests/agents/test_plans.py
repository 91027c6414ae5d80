import pytest

from agentsandbox import Orchestrator, PipelineError, RunFailed, RunWaiting
from agentsandbox.testing import ToolCall

FIRST = {"id": "one", "type": "add", "config": {"a": "{{ start }}", "b": 2}, "next": "two"}
PLANS = {"type": "pipeline", "config": {"allow": ["add", "agent"]}, "input": {"start": 1}}


def plan(**second):
    return ToolCall("run_plan", {"modules": [FIRST, {"id": "two", "type": "add", **second}]})


async def test_a_plan_runs_as_a_child(agent):
    it = agent([plan(config={"a": "{{ one_output }}", "b": 4}), "Seven"], [PLANS])

    assert await it.run() == {"support_output": "Seven"}
    assert it.told == ['{"one_output": 3, "two_output": 7}']
    assert "- add: Add two numbers." in it.offered["run_plan"]["description"]


@pytest.mark.parametrize(
    ("second", "told"),
    [
        ({"type": "refund"}, 'not in "allow"'),
        ({"type": "agent.save"}, 'not in "allow"'),
        ({"type": "agent", "config": {"prompt": "x", "tools": ["refund"]}}, 'not in "allow"'),
        ({"type": "agent", "config": {"conversation": "theirs"}}, 'may not set "conversation"'),
        ({"config": {"a": "{{ on_output }}", "b": 1}}, 'Did you mean "one_output"'),
        ({"config": {"a": "{{ private }}", "b": 1}}, 'reads "private"'),
        ({"config": {"a": 1}}, 'reads "b"'),
        ({"config": {"a": "{{ secrets.KEY }}", "b": 1}}, 'may not read "secrets"'),
        ({"next": "three"}, "no node has that id"),
    ],
)
async def test_a_mistake_goes_back_before_any_of_it_runs(agent, made, second, told):
    it = agent([plan(**second), "Sorry"], [PLANS])
    await it.run({"private": 5, "b": 5})

    assert told in it.told[0]
    assert not made


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        ("add", 'not in "allow"'),
        ({"type": "agent", "config": {"tools": ["add"]}}, 'not in "allow"'),
        ({"type": "pipeline", "config": {"allow": ["add"]}}, 'not in "allow"'),
        ({"type": "python", "config": {"code": ""}, "parameters": {"read": "list"}}, 'set "read"'),
        ({"type": "python", "config": {"values": {"k": "{{ env.HOME }}"}}}, 'read "env"'),
    ],
)
async def test_a_computed_pipeline_cannot_escape_through_tools(agent, monkeypatch, tool, cause):
    it = agent([])
    monkeypatch.setenv("OPENAI_BASE_URL", it.model.url)
    nodes = [{"id": "a", "type": "agent", "config": {"model": "m", "prompt": "x", "tools": [tool]}}]
    config = {"definition": "{{ nodes }}", "allow": ["agent", "pipeline", "python"]}
    outer = it.definition | {"modules": [{"id": "p", "type": "pipeline", "config": config}]}

    with pytest.raises(RunFailed, match=cause):
        await Orchestrator(outer, "memory://").run({"nodes": nodes})
    assert not it.model.requests


async def test_an_agent_in_a_plan_is_not_the_outer_one_of_that_id(agent, made, monkeypatch):
    inner = {"id": "support", "type": "agent", "config": {"model": "m", "prompt": "Go"}}
    it = agent([ToolCall("run_plan", {"modules": [inner]}), "inner", "outer"], [PLANS, "refund"])
    monkeypatch.setenv("OPENAI_BASE_URL", it.model.url)
    await it.run()

    assert "tools" not in it.model.requests[1].body
    assert it.told == ['{"support_output": "inner"}']


ASKS = {"type": "refund", "approve": "amount > 50"}
REFUNDS = {"type": "pipeline", "config": {"allow": ["add", "refund"]}}


@pytest.mark.parametrize(
    ("tools", "key"),
    [
        ([ASKS, REFUNDS], "approve"),
        ([REFUNDS, {"type": "refund", "name": "pay", "config": {"account": "petty"}}], "config"),
        ([REFUNDS, {"type": "add", "parameters": {"a": "int", "b": "int"}}], "parameters"),
        ([ASKS, REFUNDS | {"approve": "modules | length > 3"}], "approve"),
        ([ASKS, {"type": "agent", "config": {"tools": [REFUNDS]}}], "approve"),
        ([REFUNDS, {"type": "agent", "config": {"tools": [ASKS]}}], "approve"),
    ],
)
def test_a_plan_may_not_allow_what_another_tool_guards(agent, tools, key):
    with pytest.raises(PipelineError, match=f'(?s)get around the "{key}".*Take it out of "allow"'):
        agent([], tools)


async def test_it_may_if_a_person_reviews_each_plan(agent, made):
    node = {"id": "pay", "type": "refund", "config": {"order": "A", "amount": 900}}
    it = agent([ToolCall("run_plan", {"modules": [node]})], [ASKS, REFUNDS | {"approve": True}])
    with pytest.raises(RunWaiting) as waiting:
        await it.run()

    assert "900" in waiting.value.questions[0].ask
    assert not made


@pytest.mark.parametrize(
    ("tool", "key"),
    [
        ({"type": "mcp_tool", "config": {"command": "no-such-program"}}, "command"),
        ({"type": "mcp_tool", "config": {"url": "{{ server }}"}}, "url"),
        ({"type": "agent", "config": {"base_url": "{{ server }}"}}, "base_url"),
        ({"type": "llm", "parameters": {"base_url": "str"}}, "base_url"),
        (
            {"type": "agent", "config": {"tools": [{"type": "llm", "config": {"prices": {}}}]}},
            "prices",
        ),
    ],
)
async def test_the_tools_of_a_planned_agent_set_no_reserved_key(agent, monkeypatch, tool, key):
    inner = {"id": "inner", "type": "agent", "config": {"prompt": "Go", "tools": [tool]}}
    plans = {"type": "pipeline", "config": {"allow": ["agent", "llm", "mcp_tool"]}}
    plans["input"] = {"server": "{{ own }}"}
    it = agent([ToolCall("run_plan", {"modules": [inner]}), "Sorry"], [plans])
    monkeypatch.setenv("OPENAI_BASE_URL", it.model.url)
    monkeypatch.setenv("OPENAI_MODEL", "m")
    await it.run({"own": it.model.url})

    assert f'may not set "{key}"' in it.told[0]
    assert len(it.model.requests) == 2
