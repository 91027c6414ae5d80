import os
import subprocess
import sys

import pytest

from agentsandbox import subscribe
from agentsandbox.observe import redaction
from agentsandbox.runtime import stalls
from tests.observe.receiver import Receiver
from tests.runtime.kit import register_basics


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    register_basics()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(redaction, "_spellings", ())
    monkeypatch.setattr(redaction, "_names", {})
    monkeypatch.setattr(redaction, "_by_ending", {})
    monkeypatch.setattr(stalls, "_warned", set())
    for name in list(os.environ):
        if name.startswith(("OTEL_", "AGENTSANDBOX_", "TRACEPARENT")):
            monkeypatch.delenv(name)


@pytest.fixture
def events():
    with subscribe((seen := []).append):
        yield seen


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def python():
    """Runs Python in a process of its own, since a tracer provider can be set only once."""

    def run(*words, code=0, **variables):
        env = os.environ | {"PYTHONIOENCODING": "utf-8", "NO_PROXY": "127.0.0.1"} | variables
        command = [sys.executable, *words]
        done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8")
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def command(python):
    return lambda line, **more: python("-m", "agentsandbox", *line.split(), **more)
