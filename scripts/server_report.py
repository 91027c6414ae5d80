"""Measure a server through its HTTP API: runs a second, latency, and memory.

A run has three steps that do nothing. The clients share the machine with the server and its store.
"""

import argparse
import asyncio
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.servers import RedisServer, empty_store

TOKEN = secrets.token_urlsafe()
STEPS = """
import asyncio
from agentsandbox import module

@module
async def nothing():
    return {}

@module
async def hold():
    with open("held", "a") as held:
        held.write(".")
    await asyncio.Event().wait()
"""
PIPELINES = {
    "three": "[{id: a, type: nothing, next: b}, {id: b, type: nothing, next: c}, "
    "{id: c, type: nothing}]",
    "held": "[{id: a, type: nothing, next: b}, {id: b, type: hold}]",
}
FAR = "modules: [{id: a, type: hold, run_in: worker}]"


@contextmanager
def project() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("steps.py").write_text(STEPS)
        (folder / "held").touch()
        for name, nodes in PIPELINES.items():
            (folder / f"{name}.yaml").write_text(f"imports: [steps.py]\nmodules: {nodes}")
        (folder / "far.yaml").write_text(FAR)
        yield folder


@contextmanager
def started(folder: Path, *words: str) -> Iterator[tuple[psutil.Process, str]]:
    """With the first line that it prints, which says that it is ready."""
    env = os.environ | {"AGENTSANDBOX_TOKEN": TOKEN, "AGENTSANDBOX_KEY": TOKEN}
    command = [sys.executable, "-m", "agentsandbox", *words]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=env, **streams) as process:
        try:
            first = process.stdout.readline().strip()
            if not first.startswith(("http://", "Taking")):
                sys.exit(f"{words[0]} did not start: {first}")
            yield psutil.Process(process.pid), first.rstrip("/")
        finally:
            process.kill()


def session_of(url: str) -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return aiohttp.ClientSession(url, headers=headers, raise_for_status=True)


async def start(session: aiohttp.ClientSession, name: str, wait: int) -> str:
    async with session.post(f"/api/pipelines/{name}/runs?wait={wait}", json={}) as reply:
        return (await reply.json())["status"]


async def load(url: str, clients: int, seconds: float) -> tuple[float, float, float]:
    """Runs a second, and the median and the 99th percentile in milliseconds."""
    times: list[float] = []

    async def client() -> None:
        while (sent := time.perf_counter()) < began + seconds:
            if (status := await start(session, "three", 60)) != "succeeded":
                raise RuntimeError(f"A run is {status}.")
            times.append(1000 * (time.perf_counter() - sent))

    async with session_of(url) as session:
        began = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(clients)))
        rate = len(times) / (time.perf_counter() - began)
    return (
        rate,
        statistics.median(times),
        statistics.quantiles(times, n=100, method="inclusive")[-1],
    )


async def hold(url: str, folder: Path, name: str, runs: int) -> None:
    """Returns once that many more runs are each in a step that never ends."""

    async def client() -> None:
        for _ in numbers:
            await start(session, name, 0)

    numbers, goal = iter(range(runs)), (folder / "held").stat().st_size + runs
    async with asyncio.timeout(120), session_of(url) as session:
        await asyncio.gather(*(client() for _ in range(8)))
        while (folder / "held").stat().st_size < goal:
            await asyncio.sleep(0.05)


def cost_of_holding(process: psutil.Process, url: str, folder: Path, name: str, runs: int) -> str:
    """The first few pay for imports and for the clients' connections."""
    asyncio.run(hold(url, folder, name, 20))
    before = process.memory_info().rss
    asyncio.run(hold(url, folder, name, runs))
    each = (process.memory_info().rss - before) / runs
    return f"{before / 2**20:.0f} MiB, and {each / 1024:.0f} KiB"


def report_server(kind: str, seconds: float, runs: int) -> None:
    with empty_store(kind) as store, project() as folder:
        words = ("serve", "-q", "--port", "0", "--store", store, "--max-runs", str(runs + 1000))
        with started(folder, *words) as (server, url):
            asyncio.run(load(url, 4, 0.5))
            for clients in (1, 32):
                rate, median, p99 = asyncio.run(load(url, clients, seconds))
                latency = f"median {median:.1f} ms, p99 {p99:.1f} ms"
                print(f"{kind}, {clients} at once: {rate:,.0f} runs/s, {latency}")
            cost = cost_of_holding(server, url, folder, "held", runs)
            print(f"{kind}, server: {cost} for each live run", flush=True)


def report_worker(runs: int) -> None:
    with RedisServer().running() as redis, project() as folder:
        serve = ("serve", "-q", "--port", "0", "--max-runs", str(runs + 1000))
        work = ("worker", "--import", "steps.py", "--slots", str(runs + 20))
        with (
            started(folder, *work, "--broker", redis.url) as (worker, _),
            started(folder, *serve, "--broker", redis.url) as (_, url),
        ):
            print(f"worker: {cost_of_holding(worker, url, folder, 'far', runs)} for each attempt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="for each rate")
    parser.add_argument("--runs", type=int, default=800, help="held at once, for memory")
    options = parser.parse_args()
    for kind in ("sqlite", "postgresql"):
        report_server(kind, options.seconds, options.runs)
    report_worker(options.runs)


if __name__ == "__main__":
    main()
