"""Starts the contenders' processes, and times them in turns."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.adapters import Place
from benchmarks.contenders import Contender
from benchmarks.places import empty_place
from benchmarks.workloads import COMPARED, WORKLOADS

ROOT = Path(__file__).resolve().parent.parent
LEAST_DECIDING_SAMPLES = 3


class Failed(Exception):
    """A contender crashed, or gave a wrong answer."""


@dataclass(frozen=True, slots=True)
class Settings:
    peer_python: str
    peers: Sequence[str]
    rounds: int
    budget: float
    """Seconds of one contender's runs on one row, after which it sits out the rounds left."""
    workloads: Sequence[str] = tuple(COMPARED)
    shrink: int = 1
    """What every size is divided by."""
    server_url: str = ""
    service: str = ""
    gauge: Callable[[Place], int] = lambda place: 0
    """A total that is read before and after each run, such as of flushes or of bytes."""
    watch_loop: bool = False

    def sized(self, size: int) -> int:
        return max(2, size // self.shrink)


@dataclass(slots=True)
class Worker:
    contender: Contender
    process: subprocess.Popen[str]
    place: Place
    settings: Settings

    def ask(self, *request: object) -> Any:
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        if reply := self.process.stdout.readline():
            return json.loads(reply)
        raise Failed(f"{self.contender.column} stopped, with the error above.")


@contextmanager
def started(contender: Contender, store: str, settings: Settings) -> Iterator[Worker]:
    python = settings.peer_python if contender.is_peer else sys.executable
    command = [python, "-m", "benchmarks.worker", contender.adapter, contender.variant]
    with empty_place(store, settings.server_url) as place:
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True)
        try:
            worker = Worker(contender, process, place, settings)
            worker.ask(store, place.address, settings.service)
            yield worker
        finally:
            try:
                process.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.communicate()


@dataclass(slots=True, eq=False)
class Series:
    """The times of one contender on one workload."""

    worker: Worker
    workload: str
    size: int
    seconds: list[float] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)
    gauged: list[int] = field(default_factory=list)

    def sample(self) -> None:
        worker, settings = self.worker, self.worker.settings
        if not self.seconds:
            worker.ask("build", self.workload, self.size)
        before = settings.gauge(worker.place)
        seconds, delay = worker.ask("time", self.workload, self.size, settings.watch_loop)
        self.gauged.append(settings.gauge(worker.place) - before)
        self.seconds.append(seconds)
        self.delays.append(delay)

    @property
    def microseconds(self) -> float:
        """The median, for one step."""
        return statistics.median(self.seconds) / WORKLOADS[self.workload].steps(self.size) * 1e6


def take_turns(series: Sequence[Series], settings: Settings) -> None:
    """One run at a time, and one from each in a round, so that a noisy spell falls on them all."""
    for number in range(settings.rounds):
        # One noisy run must not use up the budget of a figure that a verdict rests on.
        exempt = _deciding(series) if number < LEAST_DECIDING_SAMPLES else []
        # Nobody always runs in the wake of the same rival.
        for each in reversed(series) if number % 2 else series:
            if each in exempt or not each.seconds or sum(each.seconds) < settings.budget:
                each.sample()


def _deciding(series: Sequence[Series]) -> list[Series]:
    """Ours, the floor, and the fastest peer so far."""
    peers = [each for each in series if each.worker.contender.is_peer and each.seconds]
    fastest = sorted(peers, key=lambda each: each.microseconds)[:1]
    return [*fastest, *(each for each in series if not each.worker.contender.is_peer)]
