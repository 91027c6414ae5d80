from textwrap import dedent

import pytest

from agentsandbox.checks import Analysis
from agentsandbox.definition import load
from agentsandbox.runtime.library import Library
from tests.checks import steps


@pytest.fixture(autouse=True)
def _modules():
    steps.register()


@pytest.fixture
def analyse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def analyse(text):
        (tmp_path / "p.yaml").write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return Analysis(Library.compile(load("p.yaml")))

    return analyse
