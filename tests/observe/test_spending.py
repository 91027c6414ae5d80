import json
from pathlib import Path

from prometheus_client import CollectorRegistry

from agentsandbox import Step, Usage, module, serve_metrics
from agentsandbox.observe.metrics import labels
from agentsandbox.testing import ScriptedModel, ToolCall
from tests.runtime.kit import run

CLIENT = 3


async def test_tokens_and_cost_are_counted_under_a_bounded_number_of_models(monkeypatch):
    @module
    async def pay(input_data, step: Step):
        step.spend(Usage(input_data, 7, 3, 0.5))

    monkeypatch.setattr(labels, "MAX_MODELS", 1)
    with serve_metrics(None, registry=(registry := CollectorRegistry())):
        await run("{name: p, modules: [{id: a, type: pay, for_each: [x, y, z]}]}")

        def value(name, **more):
            return registry.get_sample_value(name, {"pipeline": "p", "node": "a", **more})

        assert value("agentsandbox_tokens_total", model="x", direction="input") == 7
        assert value("agentsandbox_tokens_total", model="(other)", direction="output") == 6
        assert value("agentsandbox_cost_total", model="(other)") == 1


def test_a_call_has_a_chat_span_and_a_log_line_with_no_message_in_them(command, receiver):
    with ScriptedModel(["private reply"]) as model:
        config = {"base_url": model.url, "model": "m", "prompt": "private prompt"}
        node = {"id": "a", "type": "llm", "config": config | {"prices": {"input": 1, "output": 2}}}
        Path("p.json").write_text(json.dumps({"modules": [node]}))
        done = command("run p.json --json --log-format json", **receiver.env)
    spent = json.loads(done.stdout)["spent"]
    assert receiver.lineages() == ["run p", "run p > a", "run p > a > chat m"]
    [chat] = (span for span in receiver.spans if span.raw.kind == CLIENT)
    assert chat.attributes["gen_ai.operation.name"] == "chat"
    assert chat.attributes["gen_ai.usage.input_tokens"] == spent["input_tokens"] > 0
    assert not any(b"private" in body for body in receiver.bodies)
    lines = {line["event"]: line for line in map(json.loads, done.stderr.splitlines())}
    assert (lines["spent"]["model"], lines["spent"]["step"]) == ("m", "a")
    assert lines["spent"]["cost"] == lines["run_stopped"]["cost"] == spent["cost"] > 0


def test_an_agent_and_its_tools_have_spans_of_their_own(command, receiver):
    Path("tools.py").write_text(
        "from agentsandbox import module\n@module\ndef look(word: str):\n    return word\n"
    )
    with ScriptedModel([ToolCall("look", {"word": "private"}), "done"]) as model:
        config = {"base_url": model.url, "model": "m", "prompt": "x", "tools": ["look"]}
        node = {"id": "a", "type": "agent", "config": config}
        Path("p.json").write_text(json.dumps({"imports": ["tools.py"], "modules": [node]}))
        command("run p.json", **receiver.env)
    lineages = receiver.lineages()
    assert lineages.count("run p > invoke_agent a > model > chat m") == 2
    assert "run p > invoke_agent a > tools > tools > execute_tool look" in lineages
    [tool] = (span for span in receiver.spans if span.name == "execute_tool look")
    call_id = model.requests[1].body["messages"][-1]["tool_call_id"]
    assert tool.attributes["gen_ai.tool.call.id"] == call_id
    assert not any(b"private" in body for body in receiver.bodies)
