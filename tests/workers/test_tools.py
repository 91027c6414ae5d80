"""An agent's tool is rendered on its worker, as any other step is."""

from pathlib import Path

from agentsandbox import Orchestrator
from agentsandbox.testing import ScriptedModel, ToolCall
from tests.workers.conftest import TOKEN
from tests.workers.fleet import COMMAND

TOOLS = str(Path(__file__).with_name("tools.py"))


async def test_a_tool_has_its_workers_secrets_and_files_and_no_argument_from_the_context(
    fleet, traffic
):
    command = [*COMMAND, "worker", "--broker", fleet.url, "--import", TOOLS]
    (fleet.spawn(command, WORKER_TOKEN=TOKEN).folder / "note").write_text("on the worker")
    config = {"token": "{{ secrets.WORKER_TOKEN }}", "note": "{{ who }}/{{ outputs['a-b'].who }}"}
    tools = [{"type": "refund", "config": config}, "read_note"]
    calls = [ToolCall("refund", {"order": "{{ who }}"}), ToolCall("read_note", {"file": "note"})]
    with ScriptedModel([calls, "Done"]) as model:
        config = {"base_url": model.url, "model": "m", "prompt": "Help", "tools": tools}
        nodes = [
            {"id": "a-b", "type": "set", "config": {"who": "ann"}, "next": "support"},
            {"id": "support", "type": "agent", "config": config},
        ]
        pipeline = {"imports": [TOOLS], "defaults": {"run_in": "worker"}, "modules": nodes}
        async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
            await orchestrator.run({"limit": 999})
    told = [it["content"] for it in model.requests[-1].messages if it["role"] == "tool"]
    assert told == ["{{ who }} 14 ann/ann 5", "on the worker"]
    assert TOKEN.encode() not in b"".join(traffic)
