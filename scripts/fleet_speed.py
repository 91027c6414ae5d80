"""Measure how throughput grows with workers, and what steps that do nothing cost on each broker.

It starts its own servers on loopback. Runs are stored in PostgreSQL, and Redis keeps nothing on
disk. Each figure is the median of the rounds, after one that warms up. Needs the "dev" extra.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from agentsandbox import Orchestrator  # noqa: E402
from tests.servers import PostgresServer, RabbitServer, RedisServer  # noqa: E402
from tests.workers.fleet import KINDS, Fleet, broker_url, server_of  # noqa: E402

SLOTS, STEP_SECONDS, AT_ONCE = 4, 0.05, 256


async def rate(url: str, store: str, node: dict, size: int, rounds: int, as_runs: bool) -> float:
    """Steps a second: as the items of one run, or each as a run of its own."""
    node = {"id": "step", "run_in": "worker", **node}
    if not as_runs:
        node |= {"for_each": "{{ items }}", "concurrency": AT_ONCE}
    async with Orchestrator({"modules": [node]}, store, url) as orchestrator:

        async def runner(numbers) -> None:
            for number in numbers:
                assert (await orchestrator.run({"default_input": number}))["step_output"] == number

        async def one_round() -> float:
            began, items = time.perf_counter(), list(range(size))
            if as_runs:
                await asyncio.gather(*map(runner, [iter(items)] * AT_ONCE))
            else:
                assert (await orchestrator.run({"items": items}))["step_output"] == items
            return size / (time.perf_counter() - began)

        return median([await one_round() for _ in range(rounds + 1)][1:])


def bare_rate(python: str, name: str, url: str, size: int, rounds: int) -> float:
    command = [python, "-m", f"benchmarks.queues.bare_{name}"]
    env = {"PYTHONPATH": str(ROOT), "QUEUE_URL": url, "SIZE": str(size), "ROUNDS": str(rounds + 1)}
    with Fleet(url) as fleet:
        folder = fleet.spawn([*command, "work"], **env).folder
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | env, timeout=600)
    return median(map(float, printed.split()[1:]))


def scaling(kind: str, server, postgres, rounds: int) -> list[str]:
    rates, node = {}, {"type": "nap", "config": {"seconds": STEP_SECONDS}}
    with Fleet(broker_url(kind, server, 1)) as fleet:
        for workers in (1, 2, 4, 8):
            while len(fleet.processes) < workers:
                fleet.start("--types", "nap", "--slots", str(SLOTS)).ready()
            size, store = 50 * SLOTS * workers, postgres.new_store_url()
            rates[workers] = asyncio.run(rate(fleet.url, store, node, size, rounds, False))
    return [*(f"{each:,.0f}" for each in rates.values()), f"{rates[8] / rates[1] / 8:.0%}"]


def overhead(kind: str, server, postgres, size: int, rounds: int) -> list[str]:
    with Fleet(broker_url(kind, server, 1)) as fleet:
        fleet.start("--types", "echo").ready()
        given = (fleet.url, postgres.new_store_url(), {"type": "echo"}, size, rounds)
        ours = [asyncio.run(rate(*given, as_runs)) for as_runs in (False, True)]
    engine = "celery" if kind.startswith("celery") else "taskiq"
    bare = bare_rate(sys.executable, engine, server.url, size, rounds)
    return [*(f"{each:,.0f} ({each / bare:.0%})" for each in ours), f"{bare:,.0f}"]


def show(*cells: str, heading: bool = False) -> None:
    print("|", " | ".join(cells), "|", flush=True)
    if heading:
        print("|---" * len(cells) + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", action="append", choices=KINDS, help="default: all")
    parser.add_argument("--tasks", type=int, default=3000, help="in a round (default: 3000)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["scaling", "overhead"])
    parser.add_argument("--peers", metavar="PYTHON", help="one that has DBOS, to compare with it")
    options = parser.parse_args()
    kinds, rounds = options.broker or KINDS, options.rounds
    with (
        PostgresServer().running() as postgres,
        RedisServer("appendonly no").running() as redis,
        RabbitServer().running() as rabbit,
    ):
        servers = {kind: redis if server_of(kind) == "redis" else rabbit for kind in kinds}
        if options.only != "overhead":
            print(f"Steps of 50 ms a second, with {SLOTS} slots in each worker:\n")
            show("Broker", "1 worker", "2", "4", "8", "Of linear", heading=True)
            for kind, server in servers.items():
                show(f"`{kind}://`", *scaling(kind, server, postgres, rounds))
        if options.only != "scaling":
            print("\nSteps that do nothing, a second, with one worker:\n")
            show("Broker", "Items of one run", "One run each", "The bare engine", heading=True)
            for kind, server in servers.items():
                show(f"`{kind}://`", *overhead(kind, server, postgres, options.tasks, rounds))
        if options.peers:
            dbos = bare_rate(options.peers, "dbos", postgres.url, options.tasks, rounds)
            print(f"\nDBOS's queues on the same PostgreSQL: {dbos:,.0f} a second.")


if __name__ == "__main__":
    main()
