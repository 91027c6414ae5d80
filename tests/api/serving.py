"""A real server on a loopback port, and a client of it."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2

from agentsandbox.server import Server
from agentsandbox.server.listening import address_of, listen, serve

TOKEN = "an-admin-token-for-tests"
KEY = "whsec_c2lnbmluZy1rZXktZm9yLXRoZS10ZXN0cw=="

STEPS = """
import asyncio
from pathlib import Path
from agentsandbox import PermanentError, Step, module

@module
async def api_score(text: str, step: Step):
    step.log.warning("scoring %s", text)
    step.emit("to")
    step.emit("ken")
    if text == "bad" and not (step.folder / "mended").exists():
        raise PermanentError("it is bad")
    return {"score": len(text)}

@module
async def api_gate(step: Step):
    while not (step.folder / "open").exists():
        await asyncio.sleep(0.02)
    return {"through": True}

@module
async def api_odd(step: Step):
    secret = step.secrets["API_TEST_SECRET"]
    step.log.warning("with %s", secret)
    step.emit(secret)
    return {"nan": float("nan"), "raw": b"\\xff", "text": "a\\0\\ud800", "leak": f"is {secret}"}
"""

PIPELINES = {
    "triage": """
imports: [steps.py]
inputs: {text: str}
context: {threshold: 4}
modules:
  - {id: score, type: api_score, next: route}
  - id: route
    type: router
    config:
      rules:
        - {condition: "score > threshold", target: review}
        - default: done
  - {id: review, type: human, config: {ask: "Urgent? {{ text }}", fields: {urgent: bool}}}
  - {id: done, type: set, config: {urgent: false}}
""",
    "looping": """
inputs: {n: int}
context: {n: 0}
modules:
  - {id: add, type: set, config: {n: "{{ n + 1 }}"}, next: again}
  - {id: again, type: router, config: {rules: [{condition: n < 3, target: add}, default: each]}}
  - id: each
    for_each: [1, 2]
    modules:
      - {id: a, type: set, config: {x: "{{ item }}"}, next: b}
      - {id: b, type: set, config: {y: 1}}
""",
    "gated": """
imports: [steps.py]
modules:
  - {id: first, type: set, config: {a: 1}, next: gate}
  - {id: gate, type: api_gate}
""",
    "signalled": "modules: [{id: paid, type: wait, config: {signal: paid}}]",
    "odd": "imports: [steps.py]\nmodules: [{id: odd, type: api_odd}]",
    "hooked": """
webhook: {secret: "{{ secrets.API_TEST_HOOK }}"}
modules: [{id: a, type: set, config: {b: 1}}]
""",
}


def fill(folder):
    folder.mkdir()
    (folder / "steps.py").write_text(STEPS)
    (folder / ".env").write_text(f"API_TEST_SECRET=hunter2-hunter2\nAPI_TEST_HOOK={KEY}\n")
    for name, text in PIPELINES.items():
        (folder / f"{name}.yaml").write_text(text)
    return folder


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Client(httpx2.AsyncClient):
    async def ok(self, path, /, **query):
        response = await self.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    async def run(self, name, wait=30, **given):
        path = f"pipelines/{name}/runs"
        response = await self.post(path, params={"wait": wait}, json={"input": given})
        assert response.status_code == 201, response.text
        return response.json()

    @asynccontextmanager
    async def events(self, path, after=None):
        async with self.stream(
            "GET", path, headers={"Last-Event-ID": after} if after else {}
        ) as it:
            assert it.status_code == 200
            yield _events(it.aiter_lines())


async def _events(lines):
    async for line in lines:
        if line.startswith("id: "):
            last = line[4:]
        elif line.startswith("data: "):
            yield json.loads(line[6:]) | {"id": last}


def client_of(url, token=TOKEN):
    return Client(base_url=f"{url}/api/", headers=bearer(token), timeout=60, trust_env=False)


@asynccontextmanager
async def serving(folder, store, grace=0, **options):
    stop = asyncio.Event()
    with listen("127.0.0.1", 0) as listener:
        async with Server(folder, store=store, token=TOKEN, grace=grace, **options) as server:
            url, task = address_of(listener), asyncio.create_task(serve(server, listener, stop))
            try:
                async with client_of(url) as client:
                    client.server, client.root = server, url
                    yield client
            finally:
                stop.set()
                await task
