"""Kills runs with SIGKILL at seeded points, and checks all that durability promises.

A point is counted in commits and function calls, not in seconds, so that it lies inside the run
however busy the machine is.
"""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentsandbox import Orchestrator
from agentsandbox.engine.events import Started
from agentsandbox.runtime.recovery import MAX_CRASHES
from agentsandbox.stores import open_store
from tests.durability.children import Child, forking
from tests.durability.evidence import effects, ended, events, journal, status

PIPELINES = Path(__file__).with_name("pipelines")
SHAPES = ("chain", "fan_out", "loop", "nested")
PHASES = STARTING, RESUMING, COMMITTING, WORKING = range(4)
KILLS_IN_A_RUN = MAX_CRASHES - 1
"""With one more, a step that every kill had cut off would be taken for their cause."""


@dataclass(frozen=True, slots=True)
class Point:
    commit: int
    """The commit of this process at whose start the fuse is lit; 0 stands for its claim."""
    calls: int = 0
    """How many function calls the fuse lasts."""
    seconds: float | None = None
    """A fuse on another thread, which can also end inside SQLite or a system call."""

    @classmethod
    def drawn(cls, chance: random.Random, resumes: bool) -> "Point":
        if resumes and chance.random() < 0.25:
            return cls(0, chance.randrange(12_000))
        if chance.random() < 0.4:
            return cls(chance.randint(1, 8), seconds=chance.uniform(0, 0.0005))
        return cls(chance.randint(1, 8), chance.randrange(1500))

    def light(self) -> None:
        left = iter(range(self.calls))

        def burn(*_: object) -> None:
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        if self.seconds is None:
            sys.setprofile(burn)
        else:
            threading.Thread(target=lambda: (time.sleep(self.seconds), burn())).start()


@dataclass(slots=True)
class Tally:
    runs: int = 0
    phases: Counter[int] = field(default_factory=Counter)
    """The kills that left a stored run unfinished, by what its process was doing."""
    missed: int = 0
    """Those that came before the run's first commit, or after its last."""
    repeated: int = 0
    """Steps that had their effect, were cut off, and ran again."""

    @property
    def kills(self) -> int:
        return self.phases.total()


async def run_until_killed(url: str, shape: str, run_id: str, point: Point | None, phase: Any):
    store, commits = open_store(url), 0
    real_claim, real_commit, real_append = store.claim, store.commit, store.append_now

    async def claim(run_id):
        phase.value = RESUMING
        if point and point.commit == 0:
            point.light()
        return await real_claim(run_id)

    @contextmanager
    def committing():
        nonlocal commits
        commits += 1
        if point and point.commit == commits:
            point.light()
        phase.value = COMMITTING
        try:
            yield
        finally:
            phase.value = WORKING

    async def commit(batch):
        with committing():
            return await real_commit(batch)

    def append_now(lease, record):
        with committing():
            return real_append(lease, record)

    store.claim, store.commit, store.append_now = claim, commit, append_now
    async with Orchestrator(PIPELINES / f"{shape}.yaml", store) as pipeline:
        # As text, so that the order of keys counts too.
        return repr(await pipeline.run(run_id=run_id))


def kill_runs(url: str, kills: int, seed: int) -> Tally:
    """Goes through the shapes in turn, until so many kills have landed in the middle of a run."""
    tally, undisturbed = Tally(), {}
    while tally.kills < kills:
        shape, run_id = SHAPES[tally.runs % len(SHAPES)], f"seed-{seed}-run-{tally.runs}"
        if shape not in undisturbed:
            undisturbed[shape] = _see_through(url, shape, f"seed-{seed}-{shape}", 0, Tally())
        most = min(KILLS_IN_A_RUN, kills - tally.kills)
        outcome = _see_through(url, shape, run_id, most, tally)
        assert outcome == undisturbed[shape], f"{run_id}: {outcome} is not {undisturbed[shape]}"
        tally.runs += 1
        assert tally.missed <= kills, "the kills do not land in the runs"
    return tally


def _see_through(url: str, shape: str, run_id: str, kills: int, tally: Tally) -> tuple[str, set]:
    """The run's result, and the steps that had effects."""
    chance, phase = random.Random(run_id), forking().RawValue("b")
    records, result, seen = [], None, 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for life in range(kills + 1):
            point = Point.drawn(chance, resumes=bool(records)) if life < kills else None
            about, phase.value = f"{run_id} ({shape}), process {life}, {point}", STARTING
            child = Child(folder, run_until_killed, url, shape, run_id, point, phase)
            result = child.outcome()
            before, records, log = records, journal(url, run_id), effects(folder)
            assert records[: len(before)] == before, f"{about}: a commit was lost"
            again = set(ended(before)) & {effect.path for effect in log[seen:]}
            assert not again, f"{about}: committed steps ran again: {again}"
            seen = len(log)
            if result is not None:
                break
            assert child.process.exitcode == -signal.SIGKILL, f"{about}: it crashed"
            left = status(url, run_id)
            assert left in (None, "interrupted", "succeeded"), about
            if left == "interrupted":
                tally.phases[phase.value] += 1
            else:
                tally.missed += 1
    assert isinstance(result, str), f"{about}: {result!r}"
    tally.repeated += _check_effects(log, records, run_id)
    return result, {effect.path for effect in log}


def _check_effects(log: list, records: list[bytes], run_id: str) -> int:
    """Returns how many steps had effects in more than one process."""
    paths = {effect.path for effect in log}
    keys = {(effect.path, effect.key) for effect in log}
    assert len(keys) == len(paths), f"{run_id}: a step's key changed"
    assert len({key for _, key in keys}) == len(paths), f"{run_id}: two steps share a key"
    assert max(Counter(ended(records)).values()) == 1, f"{run_id}: a step ended twice"
    starts = Counter(event.path for event in events(records) if type(event) is Started)
    unrecorded = Counter(effect.path for effect in log) - starts
    assert not unrecorded, f"{run_id}: attempts began before their start was durable: {unrecorded}"
    processes = Counter(path for path, _ in {(effect.path, effect.pid) for effect in log})
    return sum(count > 1 for count in processes.values())
