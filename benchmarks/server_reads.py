"""Times the API's reads of large things: `python -m benchmarks.server_reads`.

It fills a SQLite store, and then starts a server that has not seen any of it. Meanwhile a second
client asks for `/healthz`, and its longest wait shows whether a read holds the event loop.
"""

import asyncio
import os
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from agentsandbox import Orchestrator
from agentsandbox.stores import Commit, Lease

MANY = 100_000
STEPS = """
from agentsandbox import module

@module
async def measure(text: str):
    return {"size": len(text)}
"""
ROWS = """
imports: [steps.py]
modules:
  - {id: a, type: measure, next: b}
  - {id: b, type: set, config: {x: 1}}
"""
READS = [
    *("runs", "runs?search=none", "overview", "pipelines/chain/graph", "runs/chain/graph"),
    *("runs/rows/rows?partial=true", "runs/rows/rows", "runs/rows/rows?offset=99000"),
    *("runs/rows/steps", "runs/rows/step?path=rows[77777]/a", "runs/rows/rows/file"),
    "runs/rows/profile",
]


async def fill(folder: Path, store: str) -> None:
    nodes = [f"{{id: n{n}, type: set, config: {{x: 1}}, next: n{n + 1}}}" for n in range(999)]
    chain = f"modules: [{', '.join(nodes)}, {{id: n999, type: set, config: {{x: 1}}}}]"
    for name, text in {"steps.py": STEPS, "rows.yaml": ROWS, "chain.yaml": chain}.items():
        (folder / name).write_text(text)
    async with Orchestrator(folder / "rows.yaml", store) as rows:
        await rows.run({"text": "a"}, run_id="one")
        records = await rows.runs.store.read("one")
        for first in range(0, MANY, 1000):
            leases = [Lease(f"copy-{n}") for n in range(first, first + 1000)]
            copies = [Commit(it, records, ("rows", "a-b"), "succeeded") for it in leases]
            await rows.runs.store.commit(copies)
        await rows.run_each([{"text": str(n)} for n in range(MANY)], run_id="rows")
    async with Orchestrator(folder / "chain.yaml", store) as chained:
        await chained.run(run_id="chain")


def seconds_for(url: str, token: str) -> float:
    start, request = time.perf_counter(), Request(url, headers={"Authorization": f"Bearer {token}"})
    with build_opener(ProxyHandler({})).open(request) as response:
        response.read()
    return time.perf_counter() - start


def measure(address: str, token: str) -> None:
    with ThreadPoolExecutor(1) as thread:
        for path in READS:
            reading, waits = thread.submit(seconds_for, f"{address}/api/{path}", token), [0.0]
            while not reading.done():
                waits.append(seconds_for(f"{address}/healthz", token))
                time.sleep(0.05)
            print(f"{path:40}{reading.result():6.2f} s; /healthz waited {max(waits):.2f} s")


def main() -> None:
    with TemporaryDirectory() as folder:
        store, token = f"sqlite:///{folder}/runs.db", secrets.token_hex()
        asyncio.run(fill(Path(folder), store))
        words = ["-m", "agentsandbox", "serve", folder, "--port", "0", "--store", store, "--quiet"]
        env = os.environ | {"AGENTSANDBOX_TOKEN": token}
        with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, env=env) as server:
            try:
                assert server.stdout
                measure(server.stdout.readline().decode().strip(), token)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
