"""Many runs, while workers and their scheduler are killed and the broker is restarted.

Run as a program, it is that scheduler.
"""

import asyncio
import json
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from agentsandbox import Orchestrator
from tests.workers.fleet import Fleet, Process, broker_url

_AT_ONCE = 40
_STALLED_SECONDS = 180
_ROOT = str(Path(__file__).parent.parent.parent)


def pipeline(marks: str) -> dict:
    def add(amount):
        return {"type": "add", "config": {"amount": amount, "seconds": 0.02, "marks": marks}}

    parts = {"for_each": [1, 2], "output_to_context": "parts", "next": "last"}
    nodes = [
        {"id": "first", **add(1), "next": "each"},
        {"id": "each", **add("{{ item }}"), **parts},
        {"id": "last", **add("{{ parts[0].total + parts[1].total }}")},
    ]
    return {"name": "sums", "defaults": {"run_in": "worker", "retry": 0}, "modules": nodes}


def expected(number: int) -> int:
    first = 3 * number + 1
    return 3 * first + (3 * first + 1) + (3 * first + 2)


async def schedule(store: str, broker: str, folder: Path, runs: int) -> None:
    done, room = results_in(folder), asyncio.Semaphore(_AT_ONCE)
    config = {"marks": str(folder / "long"), "gate": str(folder / "gate")}
    long = {"id": "long", "type": "held", "run_in": "worker", "config": config, "timeout": "1d"}
    async with (
        Orchestrator(pipeline(str(folder / "marks")), store, broker) as sums,
        Orchestrator({"name": "long", "modules": [long]}, store, sums.runs.broker) as healthy,
    ):

        async def run(number: int) -> None:
            async with room:
                result = await sums.run({"total": number}, run_id=f"r{number}")
            with (folder / "results").open("a") as file:
                print(json.dumps([number, result["total"]]), file=file)

        handle = await healthy.start(run_id="long")
        await asyncio.gather(*(run(number) for number in range(runs) if number not in done))
        (folder / "gate").touch()
        (await handle.wait()).unwrap()


def results_in(folder: Path) -> dict[int, int]:
    return dict(map(json.loads, lines_of(folder / "results")))


def lines_of(file: Path) -> list[str]:
    return file.read_text().split("\n")[:-1] if file.exists() else []


@dataclass
class Tally:
    faults: Counter
    repeated: int
    """Steps that started more than once."""


def survive(kind: str, server, runs: int, faults: list[str], beat: float, seed: int = 0) -> Tally:
    """`faults` are spread over the runs. Raises unless each run ends right, and the one healthy
    step that lasts through all of them starts once."""
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as name, Fleet(broker_url(kind, server, beat)) as fleet:
        folder = Path(name)
        given = [f"sqlite:///{folder}/runs.db", fleet.url, name, str(runs)]

        def start_scheduler() -> Process:
            return fleet.spawn([sys.executable, "-m", __name__, *given], PYTHONPATH=_ROOT)

        def start_worker() -> Process:
            return fleet.start("--types", "add", "--slots", "4")

        def wait_until(holds) -> None:
            deadline = time.monotonic() + _STALLED_SECONDS
            while not holds():
                assert scheduler.process.poll() in (None, 0), scheduler.output
                assert time.monotonic() < deadline, f"stalled: {scheduler.output}"
                time.sleep(0.02)

        workers, keeper = [start_worker(), start_worker()], fleet.start("--types", "held")
        scheduler = start_scheduler()
        wait_until(lambda: lines_of(folder / "long"))
        for position, fault in enumerate(faults):
            goal = max(runs * (position + 1) // (len(faults) + 2), len(results_in(folder)) + 1)
            wait_until(lambda goal=goal: len(results_in(folder)) >= goal)
            assert len(results_in(folder)) < runs, "the runs ended before the faults did"
            if fault == "worker":
                workers.pop(chance.randrange(len(workers))).kill()
                workers.append(start_worker())
            elif fault == "scheduler":
                scheduler.kill()
                scheduler = start_scheduler()
            else:
                # A process that starts with no broker exits, for its supervisor to start again.
                for worker in (*workers, keeper):
                    worker.ready()
                server.stop()
                server.start()
        wait_until(lambda: scheduler.process.poll() == 0)
        assert results_in(folder) == {number: expected(number) for number in range(runs)}
        assert [line.split()[0] for line in lines_of(folder / "long")] == ["start", "end"]
        starts = Counter(line.split()[0] for line in lines_of(folder / "marks"))
        assert len(starts) == 4 * runs
        return Tally(Counter(faults), sum(count > 1 for count in starts.values()))


async def restart_seconds(kind: str, server, beat: float) -> float:
    """From the kill of a worker until its step begins on another."""
    with tempfile.TemporaryDirectory() as name, Fleet(broker_url(kind, server, beat)) as fleet:
        workers = {it.pid: it for it in map(Process.ready, [fleet.start(), fleet.start()])}
        config = {"marks": str(marks := Path(name, "marks")), "gate": f"{name}/gate"}
        node = {"id": "long", "type": "held", "run_in": "worker", "config": config}

        async def started(times: int) -> float:
            while len(lines_of(marks)) < times:
                await asyncio.sleep(0.01)
            return time.monotonic()

        async with Orchestrator({"modules": [node]}, "memory://", fleet.url) as orchestrator:
            handle = await orchestrator.start()
            began = await started(1)
            workers[int(lines_of(marks)[0].split()[1])].kill()
            seconds = await started(2) - began
            await handle.cancel()
        return seconds


if __name__ == "__main__":
    asyncio.run(schedule(*sys.argv[1:3], Path(sys.argv[3]), int(sys.argv[4])))
