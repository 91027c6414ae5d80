"""One real `agentsandbox serve`, and the same pipelines in a folder beside it."""

import sys

import pytest
from click.testing import CliRunner

from agentsandbox.cli import app
from agentsandbox.testing import ModelReply, ScriptedModel
from tests.client.served import TOKEN, fill, serve


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = fill(tmp_path_factory.mktemp("served"))
    with ScriptedModel(lambda _: ModelReply(["Hello", " there,", " world"])) as model:
        settings = {"OPENAI_BASE_URL": model.url, "OPENAI_MODEL": "m", "OPENAI_API_KEY": "sk-test"}
        with serve(folder, "--max-upload", "1", **settings) as running:
            yield running


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path))
    monkeypatch.setenv("AGENTSANDBOX_TOKEN", TOKEN)
    for name in ("STORE", "SERVER", "ALLOW_HTTP"):
        monkeypatch.delenv(f"AGENTSANDBOX_{name}", raising=False)
    yield
    sys.modules.pop("client_steps", None)


@pytest.fixture
def cli():
    def invoke(*words, input=None):
        return CliRunner().invoke(app, list(words), input=input, catch_exceptions=False)

    return invoke


@pytest.fixture
def remote(cli, server):
    return lambda *words, **options: cli(*words, "--server", server.url, **options)
