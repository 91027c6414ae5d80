import json
from pathlib import Path

import pytest

from agentsandbox import Orchestrator
from agentsandbox.modules.builtin.sandbox.probe import obstacle
from agentsandbox.testing import ToolCall
from tests.test_examples import EXAMPLES, command


@pytest.fixture
def script(agent, monkeypatch):
    def serve(*replies):
        it = agent(list(replies))
        monkeypatch.setenv("OPENAI_BASE_URL", it.model.url)
        monkeypatch.setenv("OPENAI_MODEL", "m")
        return it

    return serve


def test_the_support_agent_refunds_once_it_is_approved(script):
    refund = ToolCall("refund", {"order": "A-17", "amount": 80})
    it = script(ToolCall("list_orders"), refund, "It is refunded.")
    given = ("--set", "customer=ana", "--set", "message=My lamp came broken.")

    done = command("run", EXAMPLES / "support_agent/pipeline.yaml", *given)
    assert done.returncode == 3, done.stderr
    (question,) = json.loads(command("inbox", "--json").stdout)
    assert '"amount": 80' in question["ask"] and not Path("refunds").exists()
    done = command("answer", question["id"], "approved=true", "arguments={amount: 70}", "--json")

    assert done.returncode == 0, done.stderr
    assert "It is refunded." in done.stdout
    assert [file.read_text() for file in Path("refunds").iterdir()] == ["ana A-17 70\n"]
    assert "desk lamp" in it.told[0]


@pytest.mark.skipif(bool(obstacle()), reason="there is no sandbox here")
async def test_the_analyst_runs_code_on_the_data(script):
    code = "return sum(int(row['euros']) for row in rows if row['region'] == 'South')"
    it = script(ToolCall("python", {"code": code}), {"answer": "South", "value": 3700})
    result = await Orchestrator(EXAMPLES / "analyst/pipeline.yaml").run({"question": "Who won?"})

    assert it.told == ["3700"]
    assert result == {"answer": "South", "value": 3700}


async def test_a_plan_is_mended_and_executed(script):
    def plan(second):
        stays = [
            {
                "id": city,
                "type": "hotel_price",
                "config": {"city": city, "nights": n},
                "next": "sum",
            }
            for city, n in [("Oslo", 2), ("Rome", 3)]
        ]
        amounts = ["{{ Oslo_output }}", second]
        nodes = [*stays, {"id": "sum", "type": "total", "config": {"amounts": amounts}}]
        return ToolCall("run_plan", {"modules": nodes})

    it = script(plan("{{ Roma_output }}"), plan("{{ Rome_output }}"), "650 euros")
    pipeline = Orchestrator(EXAMPLES / "plan_then_execute/pipeline.yaml")

    assert await pipeline.run({"task": "How much?"}) == "650 euros"
    assert 'Did you mean "Rome_output"' in it.told[0]
    assert json.loads(it.told[1])["sum_output"] == 650
