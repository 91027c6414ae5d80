"""Many runs through a server, while it and its workers are killed and the broker is restarted."""

import asyncio
import json
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from agentsandbox import Orchestrator
from tests.servers import free_port
from tests.workers.fleet import COMMAND, Fleet, Process, broker_url

_AT_ONCE = 40
_STALLED_SECONDS = 180
_TOKEN = "a-token-for-the-server-of-the-fleet"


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


def write_pipelines(folder: Path) -> None:
    config = {"marks": str(folder / "long"), "gate": str(folder / "gate")}
    long = {"id": "long", "type": "held", "run_in": "worker", "config": config, "timeout": "1d"}
    (folder / "flows").mkdir()
    for each in pipeline(str(folder / "marks")), {"name": "long", "modules": [long]}:
        (folder / "flows" / f"{each['name']}.json").write_text(json.dumps(each))


class Clients:
    """Each asks for its run until that has ended. None asks for one to be resumed."""

    def __init__(self, port: int) -> None:
        self.port, self.ended, self.stopped = port, dict[str, dict](), threading.Event()

    def see_through(self, name: str, run_id: str, given: dict) -> None:
        body = json.dumps({"input": given, "run_id": run_id})
        headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": "application/json"}
        while not self.stopped.is_set():
            connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
            try:
                connection.request("POST", f"/api/pipelines/{name}/runs?wait=2", body, headers)
                reply = connection.getresponse()
                state = json.load(reply)
                if reply.status != 503 and state.get("status") not in ("running", "interrupted"):
                    self.ended[run_id] = state
                    return
            except (OSError, HTTPException):
                pass
            finally:
                connection.close()
            time.sleep(0.1)

    @contextmanager
    def pool(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(_AT_ONCE + 1) as pool:
            try:
                yield pool
            finally:
                self.stopped.set()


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
    clients = Clients(free_port())
    with (
        tempfile.TemporaryDirectory() as name,
        Fleet(broker_url(kind, server, beat)) as fleet,
        clients.pool() as pool,
    ):
        folder, ended = Path(name), clients.ended
        write_pipelines(folder)
        options = ["--port", str(clients.port), "--store", f"sqlite:///{folder}/runs.db"]

        def start_server() -> Process:
            command = [*COMMAND, "serve", f"{folder}/flows", "--broker", fleet.url, *options]
            return fleet.spawn(command, AGENTSANDBOX_TOKEN=_TOKEN, XDG_CONFIG_HOME=name)

        def start_worker() -> Process:
            return fleet.start("--types", "add", "--slots", "4")

        def wait_until(holds) -> None:
            deadline = time.monotonic() + _STALLED_SECONDS
            while not holds():
                assert serving.process.poll() is None, serving.output
                assert time.monotonic() < deadline, "\n".join(it.output for it in fleet.processes)
                time.sleep(0.02)

        workers, keeper = [start_worker(), start_worker()], fleet.start("--types", "held")
        serving = start_server()
        pool.submit(clients.see_through, "long", "long", {})
        wait_until(lambda: lines_of(folder / "long"))
        for number in range(runs):
            pool.submit(clients.see_through, "sums", f"r{number}", {"total": number})
        for position, fault in enumerate(faults):
            goal = max(runs * (position + 1) // (len(faults) + 2), len(ended) + 1)
            wait_until(lambda goal=goal: len(ended) >= goal)
            assert len(ended) < runs, "the runs ended before the faults did"
            if fault == "worker":
                workers.pop(chance.randrange(len(workers))).kill()
                workers.append(start_worker())
            elif fault == "server":
                serving.kill()
                serving = start_server()
            else:
                # A process that starts with no broker exits, for its supervisor to start again.
                for worker in (*workers, keeper):
                    worker.ready()
                server.stop()
                server.start()
        wait_until(lambda: len(ended) >= runs)
        (folder / "gate").touch()
        wait_until(lambda: "long" in ended)
        assert not [state for state in ended.values() if state.get("status") != "succeeded"]
        totals = [ended[f"r{number}"]["context"]["total"] for number in range(runs)]
        assert totals == list(map(expected, range(runs)))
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
