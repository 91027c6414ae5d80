from contextlib import ExitStack

import pytest

from agentsandbox import Orchestrator, Step
from agentsandbox.testing import ScriptedModel


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def script():
    with ExitStack() as stack:
        yield lambda *replies: stack.enter_context(ScriptedModel(replies))


@pytest.fixture
def asking():
    """An orchestrator of one `llm` node. A config value of `...` leaves its key out."""

    def make(server, node=(), **config):
        config = {"base_url": server.url, "model": "m", "prompt": "Hi"} | config
        config = {key: value for key, value in config.items() if value is not ...}
        node = {"id": "ask", "type": "llm", "config": config, **dict(node)}
        return Orchestrator({"modules": [node]}, store="memory://")

    return make


@pytest.fixture
def spent(monkeypatch):
    usages, spend = [], Step.spend
    monkeypatch.setattr(Step, "spend", lambda step, it: (usages.append(it), spend(step, it))[1])
    return usages
