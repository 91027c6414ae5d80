from contextlib import ExitStack
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, Step
from agentsandbox.testing import ScriptedModel

TOOLS = str(Path(__file__).with_name("agent_tools.py"))


class Bench:
    """A pipeline with the agent `support`, and the scripted model that it talks to."""

    def __init__(self, model, config, node, top, store):
        self.model = model
        config = {"base_url": model.url, "model": "m", "prompt": "Help", **config}
        agent = {"id": "support", "type": "agent", **node}
        agent["config"] = {key: value for key, value in config.items() if value is not ...}
        self.definition = {"imports": [TOOLS], **top, "modules": [*top.get("modules", ()), agent]}
        self.orchestrator = Orchestrator(self.definition, store)
        self.run = self.orchestrator.run

    @property
    def told(self):
        """The tools' results in the last request."""
        return [it["content"] for it in self.model.requests[-1].messages if it["role"] == "tool"]

    @property
    def offered(self):
        return {it["function"]["name"]: it["function"] for it in self.model.requests[0]["tools"]}


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as models:

        def make(replies, tools=(), node=None, top=None, store="memory://", **config):
            model = models.enter_context(ScriptedModel(replies))
            return Bench(model, {"tools": list(tools), **config}, node or {}, top or {}, store)

        yield make


@pytest.fixture
def made():
    calls = Step().resource("made", list)
    calls.clear()
    return calls
