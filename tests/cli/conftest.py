import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentsandbox.cli import app

STEPS = """\
import asyncio, atexit, os, subprocess, sys, time
from pathlib import Path
from agentsandbox import Step, module

@module
async def double(n: int):
    '''Twice the number.'''
    with open("calls", "a") as calls:
        print(n, file=calls)
    if n < 0:
        raise ValueError("negative \\x1b[31m[bold]")
    return {"doubled": n * 2}

@module
async def gate(step: Step, block: bool = False):
    step.log.info("at the gate")
    while not Path("open").exists():
        time.sleep(0.02) if block else await asyncio.sleep(0.02)

@module
def noisy():
    print("from print 中文", flush=True)
    os.write(1, b"from the descriptor\\n")
    subprocess.run([sys.executable, "-S", "-c", "print('from a child')"])
    atexit.register(print, "from an exit hook")
"""

PIPELINES = {
    "double": "{imports: [steps.py], inputs: {n: int}, modules: [{id: d, type: double, retry: 0}]}",
    "open": "modules: [{id: quiet, type: logger, config: {level: debug}}]",
    "gate": """{imports: [steps.py], context: {n: 1},
        modules: [{id: d, type: double, next: g}, {id: g, type: gate}]}""",
    "noisy": "{imports: [steps.py, loud.py], modules: [{id: n, type: noisy, retry: 0}]}",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AGENTSANDBOX_STORE", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("steps.py").write_text(STEPS, encoding="utf-8")
    Path("loud.py").write_text("print('from an import')")
    for name, text in PIPELINES.items():
        Path(f"{name}.yaml").write_text(text)
    yield
    sys.modules.pop("steps", None)


@pytest.fixture
def cli():
    """Runs a command in this process."""

    def invoke(*words, input=None):
        return CliRunner().invoke(app, list(words), input=input, catch_exceptions=False)

    return invoke


@pytest.fixture
def spawn():
    """Starts a command as a process."""
    started = []

    def start(*words, env=(), **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        env = os.environ | {"PYTHONIOENCODING": "utf-8"} | dict(env)
        command = [sys.executable, "-m", "agentsandbox", *words]
        started.append(subprocess.Popen(command, env=env, encoding="utf-8", **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
