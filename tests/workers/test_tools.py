"""An agent's tool is described and rendered on its worker, so its scheduler needs none of it."""

import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, PipelineError, RunFailed, Runs, RunWaiting
from agentsandbox.definition import load
from agentsandbox.definition.provenance import Grants, Provenance
from agentsandbox.testing import Case, ScriptedModel, ToolCall
from tests.workers.conftest import TOKEN, until
from tests.workers.fleet import COMMAND

TOOLS = str(Path(__file__).with_name("tools.py"))
CONFIG = {"token": "{{ secrets.WORKER_TOKEN }}", "note": "{{ who }}/{{ outputs['a-b'].who }}"}
USUAL = [{"type": "refund", "config": CONFIG}, "read_note", "ship"]
SHIP = ToolCall("ship", {"to": {"city": "Oslo"}, "input_data": 2, "query": "' or 1"})
SERVER = '''
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")

@server.tool()
def sign(text: str, token: str) -> str:
    """Sign a text."""
    return f"{text} {token == os.environ['EXPECTED']}"

server.run()
'''


def start(fleet, *options, **env):
    command = [*COMMAND, "worker", "--broker", fleet.url, *(options or ("--import", TOOLS))]
    worker = fleet.spawn(command, WORKER_TOKEN=TOKEN, **env)
    (worker.folder / "note").write_text("on the worker")
    return worker


def pipeline_of(tools, url="http://127.0.0.1:9", run_in="worker"):
    config = {"base_url": url, "model": "m", "prompt": "Help", "tools": tools}
    nodes = [
        {"id": "a-b", "type": "set", "config": {"who": "ann"}, "next": "support"},
        {"id": "support", "type": "agent", "config": config},
    ]
    return {"defaults": {"run_in": run_in}, "modules": nodes}


async def talk(fleet, calls, tools=USUAL, provenance=None):
    """The model's last request."""
    with ScriptedModel([calls, "Done"]) as model:
        pipeline = replace(load(pipeline_of(tools, model.url)), provenance=provenance)
        async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
            await orchestrator.run({"limit": 999})
    return model.requests[-1]


def told(request):
    return [it["content"] for it in request.messages if it["role"] == "tool"]


@pytest.fixture(params=["without the code", "with the code"])
def working(request, fleet):
    start(fleet)
    if request.param == "with the code":
        runpy.run_path(TOOLS)
    return fleet


async def test_a_tool_has_its_workers_secrets_and_files_and_nothing_of_the_context(
    working, traffic
):
    calls = [ToolCall("refund", {"order": "{{ who }}"}), ToolCall("read_note", {"file": "note"})]
    refund, note, ship = told(await talk(working, [*calls, SHIP]))
    assert (refund, note) == ("{{ who }} 14 ann/ann 5", "on the worker")
    assert json.loads(ship) == {"sent": "2 to Oslo", "parts": ["", ""], "routed_to": "nowhere"}
    assert TOKEN.encode() not in b"".join(traffic)


async def test_a_confined_agents_tool_reads_no_file_that_is_not_granted(working, tmp_path):
    (private := tmp_path / "private").write_text("not for the model")
    grants = Grants.of(env=["WORKER_TOKEN"], settings=["agent.base_url", "llm.base_url"])
    provenance = Provenance(str(tmp_path / "served"), grants=grants)
    calls = [ToolCall("read_note", {"file": str(private)})]
    [answer] = told(await talk(working, calls, provenance=provenance))
    assert "may not" in answer and "not for the model" not in answer


async def test_a_worker_describes_a_tool_as_the_scheduler_would(fleet):
    start(fleet)
    listed = {"parameters": {"order": "str", "why": "str"}, "description": "Pay back."}
    config = CONFIG | {"note": "{{ why }}"}
    tools = [*USUAL, {"type": "refund", "name": "listed", "config": config, **listed}]
    calls = [ToolCall("listed", {"order": "A", "why": "late"}), ToolCall("refund", {"token": "x"})]
    without = await talk(fleet, calls, tools)
    runpy.run_path(TOOLS)
    having = await talk(fleet, calls, tools)
    assert json.dumps(without["tools"]) == json.dumps(having["tools"])
    assert told(without) == told(having)
    assert told(without)[0] == "A 14 late 5" and "do not fit" in told(without)[1]


async def test_a_mistake_in_a_tools_entry_fails_before_the_model_is_called(fleet):
    start(fleet)
    with ScriptedModel(["Done"]) as model:
        pipeline = pipeline_of(["refund"], model.url)
        async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
            with pytest.raises(RunFailed, match=r'the tool "refund" needs "token"\. Give it a'):
                await orchestrator.run()
    assert not model.requests


def test_a_tool_that_runs_here_needs_its_code():
    with pytest.raises(PipelineError, match='uses "ship", but no module has that name'):
        Orchestrator(pipeline_of(["ship"], run_in="thread"), "memory://")


async def test_a_resumed_agent_keeps_its_tools_description_and_version(fleet, tmp_path, caplog):
    store, tools = f"sqlite:///{tmp_path}/runs.db", [{"type": "ship", "approve": "input_data > 1"}]
    start(fleet).ready()
    with ScriptedModel([SHIP, "Done"]) as model:
        async with Orchestrator(pipeline_of(tools, model.url), store, fleet.url) as orchestrator:
            with pytest.raises(RunWaiting):
                await orchestrator.run(run_id="r")
        start(fleet, WITH_V2="1").ready()
        async with Runs(store, fleet.url) as runs:
            [question] = await runs.inbox()
            await runs.answer(question.id, {"approved": True})
            (await (await runs.resume("r")).wait()).unwrap()
            steps = [step.path for step in (await runs.show("r")).steps]
    assert model.requests[0]["tools"] == model.requests[1]["tools"]
    assert json.loads(told(model.requests[1])[0])["sent"] == "2 to Oslo"
    assert steps.count("support/ship.describe") == 1
    assert "input_data" not in caplog.text


async def test_an_agent_waits_for_a_worker_that_has_its_tool(fleet, caplog):
    with ScriptedModel(["Done"]) as model:
        pipeline = pipeline_of(["ship"], model.url)
        async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
            handle = await orchestrator.start()
            await until(lambda: 'Steps of the type "ship" are waiting' in caplog.text)
            start(fleet)
            assert (await handle.wait()).status == "succeeded"


async def test_an_mcp_server_is_listed_and_given_its_arguments_on_the_worker(fleet, traffic):
    (start(fleet, "--types", "mcp_tool").folder / "server.py").write_text(SERVER)
    secret = "{{ secrets.WORKER_TOKEN }}"
    config = {"command": sys.executable, "args": ["server.py"], "env": {"EXPECTED": secret}}
    tools = [{"type": "mcp_tool", "config": config | {"arguments": {"token": secret}}}]
    request = await talk(fleet, [ToolCall("sign", {"text": "hi", "token": "forged"})], tools)
    [offered] = request["tools"]
    assert list(offered["function"]["parameters"]["properties"]) == ["text"]
    assert "hi True" in told(request)[0]
    assert TOKEN.encode() not in b"".join(traffic)


async def test_a_case_mocks_a_tool_whose_code_it_lacks():
    replies = {"support": [ToolCall("ship", {"to": "Oslo"}), "Done"]}
    mocks = {"ship": lambda call: f"sent to {call.config['to']}"}
    outcome = await Case(pipeline_of(["ship"]), mocks=mocks, replies=replies).run()
    assert outcome.result["support_output"] == "Done"
    assert [call.config for call in outcome.steps_of("ship")] == [{"to": "Oslo"}]
