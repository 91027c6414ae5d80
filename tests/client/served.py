import os
import subprocess
import sys
from contextlib import contextmanager

TOKEN = "an-admin-token-for-the-client"

STEPS = """\
import asyncio
from agentsandbox import PermanentError, Step, module

@module
async def twice(n: int, step: Step):
    '''Twice the number.'''
    step.log.info("doubling %d", n)
    if n < 0 and not (step.folder / f"mended{n}").exists():
        raise PermanentError("it is negative")
    return {"doubled": 2 * n}

@module
async def gate(name: str, step: Step):
    step.log.info("at the gate")
    step.emit("not prose")
    while not (step.folder / name).exists():
        await asyncio.sleep(0.02)
    return {"through": True}
"""

PIPELINES = {
    "double": """\
imports: [client_steps.py]
inputs: {n: int, code: {type: str, default: ""}}
modules:
  - {id: d, type: twice, next: e}
  - {id: e, type: set, config: {more: "{{ doubled + n }}"}}
""",
    "open": "modules: [{id: a, type: set, config: {b: 1}}]\n",
    "due": "inputs: {due: date}\nmodules: [{id: a, type: set, config: {in: '{{ due.month }}'}}]\n",
    "asks": """\
modules:
  - {id: ask, type: human, config: {ask: "Is it so?", fields: {so: bool, day: "date?"}}}
""",
    "paid": "modules: [{id: paid, type: wait, config: {signal: paid, fields: {sum: int}}}]\n",
    "naps": "inputs: {s: float}\nmodules: [{id: nap, type: sleep, config: {for: '{{ s }}'}}]\n",
    "talks": "modules: [{id: say, type: llm, input: Hi}]\n",
    "frugal": "budget: {tokens: 1}\nmodules: [{id: a, type: llm, input: Hi, next: b}, "
    "{id: b, type: llm, input: Hi}]\n",
    "chats": "modules: [{id: a, type: agent, input: Hi, config: {conversation: c1}}]\n",
    "gated": "imports: [client_steps.py]\ninputs: {name: str}\nmodules: [{id: g, type: gate}]\n",
}


def fill(folder):
    (folder / "client_steps.py").write_text(STEPS)
    for name, text in PIPELINES.items():
        (folder / f"{name}.yaml").write_text(text)
    return folder


@contextmanager
def spawned(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([sys.executable, "-m", "agentsandbox", *words], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serve(folder, *options, port="0", **variables):
    store = f"sqlite:///{folder}/served.db"
    words = ("serve", "--port", port, "--store", store, *options)
    env = os.environ | {"AGENTSANDBOX_TOKEN": TOKEN} | variables
    log = folder / "server.log"
    with log.open("a") as errors, spawned(*words, cwd=folder, env=env, stderr=errors) as process:
        process.url, process.folder = process.stdout.readline().strip().rstrip("/"), folder
        process.store = store
        assert process.url, log.read_text()
        yield process


def read_until(stream, words):
    seen = ""
    while words not in seen:
        line = stream.readline()
        assert line, seen
        seen += line
    return seen
