import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentsandbox.cli import app


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AGENTSANDBOX_STORE", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def write():
    def write(name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
