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
from contextlib import ExitStack
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from agentsandbox import Orchestrator  # noqa: E402
from tests.servers import PostgresServer, RabbitServer, RedisServer  # noqa: E402
from tests.workers.fleet import KINDS, Fleet, broker_url, server_of  # noqa: E402

SLOTS, STEP_SECONDS, STEPS_PER_SLOT, AT_ONCE = 4, 0.05, 24, 256
SCALING = ["1 worker", "8 workers", "Of linear"]
OVERHEAD = ["No-op items", "No-op runs", "Bare engine", "Items / bare", "Runs / bare"]


async def rate(url: str, store: str, node: dict, size: int, rounds: int, as_runs: bool) -> float:
    """Steps a second: as the items of one run, or each as a run of its own."""
    node = {"id": "step", "run_in": "worker", **node}
    if not as_runs:
        node |= {"for_each": "{{ items }}", "concurrency": AT_ONCE}
    async with Orchestrator({"modules": [node]}, store, url) as orchestrator:

        async def runner(numbers) -> None:
            for number in numbers:
                assert (await orchestrator.run({"default_input": number}))["step_output"] == number

        async def one_round(size: int) -> float:
            began, items = time.perf_counter(), list(range(size))
            if as_runs:
                await asyncio.gather(*map(runner, [iter(items)] * AT_ONCE))
            else:
                assert (await orchestrator.run({"items": items}))["step_output"] == items
            return size / (time.perf_counter() - began)

        await one_round(size // 4)
        return median([await one_round(size) for _ in range(rounds)])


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
        for workers in (1, 8):
            while len(fleet.processes) < workers:
                fleet.start("--types", "nap", "--slots", str(SLOTS))
            for process in fleet.processes:
                process.ready()
            size, store = STEPS_PER_SLOT * SLOTS * workers, postgres.new_store_url()
            rates[workers] = asyncio.run(rate(fleet.url, store, node, size, rounds, False))
    return [*(f"{each:,.0f}" for each in rates.values()), f"{rates[8] / rates[1] / 8:.0%}"]


def overhead(kind: str, server, postgres, size: int, rounds: int, dbos: float) -> list[str]:
    with Fleet(broker_url(kind, server, 1)) as fleet:
        fleet.start("--types", "echo").ready()
        given = (fleet.url, postgres.new_store_url(), {"type": "echo"}, size, rounds)
        items, runs = (asyncio.run(rate(*given, as_runs)) for as_runs in (False, True))
    engine = "celery" if kind.startswith("celery") else "taskiq"
    bare = bare_rate(sys.executable, engine, server.url, size, rounds)
    cells = [f"{each:,.0f}" for each in (items, runs, bare)]
    cells += [f"{each / bare:.0%}" for each in (items, runs)]
    return [*cells, f"{dbos:,.0f}", f"{runs / dbos:.1f}x"] if dbos else cells


def show(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", action="append", choices=KINDS, help="default: all")
    parser.add_argument("--tasks", type=int, default=1000, help="in a round (default: 1000)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["scaling", "overhead"])
    parser.add_argument("--peers", metavar="PYTHON", help="one that has DBOS, to compare with it")
    options = parser.parse_args()
    kinds, size, rounds, only = options.broker or KINDS, options.tasks, options.rounds, options.only
    starters = {"redis": lambda: RedisServer("appendonly no"), "amqp": RabbitServer}
    with ExitStack() as stack:
        postgres, dbos = stack.enter_context(PostgresServer().running()), 0.0
        needed = set(map(server_of, kinds))
        servers = {name: stack.enter_context(starters[name]().running()) for name in needed}
        if options.peers and only != "scaling":
            dbos = bare_rate(options.peers, "dbos", postgres.url, size, rounds)
        columns = ["Broker", *(SCALING if only != "overhead" else ())]
        columns += OVERHEAD if only != "scaling" else ()
        columns += ["DBOS", "Runs / DBOS"] if dbos else ()
        show(*columns)
        print("|---" * len(columns) + "|")
        for kind in kinds:
            given = (kind, servers[server_of(kind)], postgres)
            cells = scaling(*given, rounds) if only != "overhead" else []
            cells += overhead(*given, size, rounds, dbos) if only != "scaling" else []
            show(f"`{kind}://`", *cells)


if __name__ == "__main__":
    main()
