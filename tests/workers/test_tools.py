"""An agent's tool is rendered on its worker, as any other step is."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from agentsandbox import Orchestrator
from agentsandbox.definition import load
from agentsandbox.definition.provenance import Grants, Provenance
from agentsandbox.testing import ScriptedModel, ToolCall
from tests.workers.conftest import TOKEN
from tests.workers.fleet import COMMAND

TOOLS = str(Path(__file__).with_name("tools.py"))
CONFIG = {"token": "{{ secrets.WORKER_TOKEN }}", "note": "{{ who }}/{{ outputs['a-b'].who }}"}


@pytest.fixture
def told(fleet, own_registry):
    """What the model is told of its calls."""
    command = [*COMMAND, "worker", "--broker", fleet.url, "--import", TOOLS]
    (fleet.spawn(command, WORKER_TOKEN=TOKEN).folder / "note").write_text("on the worker")
    runpy.run_path(TOOLS)

    async def told(calls, provenance=None):
        with ScriptedModel([calls, "Done"]) as model:
            tools = [{"type": "refund", "config": CONFIG}, "read_note"]
            config = {"base_url": model.url, "model": "m", "prompt": "Help", "tools": tools}
            nodes = [
                {"id": "a-b", "type": "set", "config": {"who": "ann"}, "next": "support"},
                {"id": "support", "type": "agent", "config": config},
            ]
            pipeline = load({"defaults": {"run_in": "worker"}, "modules": nodes})
            pipeline = replace(pipeline, provenance=provenance)
            async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
                await orchestrator.run({"limit": 999})
        return [it["content"] for it in model.requests[-1].messages if it["role"] == "tool"]

    return told


async def test_a_tool_has_its_workers_secrets_and_files_and_nothing_of_the_context(told, traffic):
    calls = [ToolCall("refund", {"order": "{{ who }}"}), ToolCall("read_note", {"file": "note"})]
    assert await told(calls) == ["{{ who }} 14 ann/ann 5", "on the worker"]
    assert TOKEN.encode() not in b"".join(traffic)


async def test_a_confined_agents_tool_reads_no_file_that_is_not_granted(told, tmp_path):
    (private := tmp_path / "private").write_text("not for the model")
    grants = Grants.of(env=["WORKER_TOKEN"], settings=["agent.base_url", "llm.base_url"])
    calls = [ToolCall("read_note", {"file": str(private)})]
    [answer] = await told(calls, Provenance(str(tmp_path / "served"), grants=grants))
    assert "may not" in answer and "not for the model" not in answer
