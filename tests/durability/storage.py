"""The runs whose size and idleness are promised, for the tests and `scripts/storage_report.py`."""

import asyncio
import threading
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from agentsandbox import Orchestrator, RunWaiting
from agentsandbox.stores.pools import CONNECTIONS, YOUTH_SECONDS

STEPS = str(Path(__file__).with_name("pipelines") / "growing.py")
WAYS = ("reducer", "edit", "whole list", "one text")
MOST_FOR_TURNS = 1_000_000
MOST_FOR_A_LARGE_VALUE = 1_300_000
QUESTION = {"id": "ask", "type": "human", "config": {"ask": "Go on?", "fields": {"go": "bool"}}}


def pipeline(*nodes: dict, **settings: Any) -> dict:
    return {"imports": [STEPS], "context": {"n": 0, "chat": []}, "modules": [*nodes], **settings}


def loop(body: dict, passes: int, then: str | None = None) -> list[dict]:
    rules = [
        {"condition": f"n < {passes}", "target": "body"},
        *([{"default": then}] if then else []),
    ]
    router = {"id": "again", "type": "router", "config": {"rules": rules}}
    return [{"id": "body", "next": "again", **body}, router]


def chain(length: int, then: str | None = None) -> list[dict]:
    ids = [f"s{number}" for number in range(length)]
    following = [*([each] for each in ids[1:]), [then] if then else []]
    return [{"id": a, "type": "count", "next": b} for a, b in zip(ids, following, strict=True)]


async def converse(url: str, way: str) -> int:
    """500 turns, each of which appends 1 kB. Returns how many messages there are."""
    nodes = loop({"type": "turn", "config": {"way": way}}, 500)
    reducers = {"chat": "append"} if way == "reducer" else {}
    context = await _run_and_reread(url, pipeline(*nodes, max_passes=500, reducers=reducers))
    return len(context["chat"].splitlines() if way == "one text" else context["chat"])


async def carry_a_large_value(url: str) -> int:
    """One step makes 1 MB, and 200 more leave it alone. Returns how many of those ran."""
    first = {"id": "first", "type": "large", "next": "s0"}
    context = await _run_and_reread(url, pipeline(first, *chain(200)))
    assert sum(map(len, context["large"])) == 1_000_000
    return context["n"]


async def _run_and_reread(url: str, definition: dict) -> dict:
    async with Orchestrator(definition, url) as orchestrator:
        context = await orchestrator.run(run_id="r")
        assert await (await orchestrator.runs.resume("r")).result() == context
    return context


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


class Held(NamedTuple):
    processes: int
    threads: int
    tasks: int
    timers: int
    connections: int

    @classmethod
    def now(cls) -> "Held":
        this = psutil.Process()
        timers = sum(not each.cancelled() for each in asyncio.get_running_loop()._scheduled)
        counts = len(this.children()), threading.active_count(), len(asyncio.all_tasks())
        return cls(*counts, timers, len(this.net_connections("tcp")))

    @property
    def is_only_the_store(self) -> bool:
        """A store keeps a pool of connections or a thread, however many runs it has."""
        return (
            max(self.processes, self.tasks, self.timers) <= 0
            and self.threads <= 1
            and self.connections <= CONNECTIONS
        )


async def leave_waiting(url: str, count: int) -> Held:
    """What this process holds, beyond what it did before, with the store still open."""
    before = Held.now()
    async with Orchestrator(pipeline(QUESTION), url) as orchestrator:
        for first in range(0, count, 500):
            runs = [orchestrator.run() for _ in range(min(500, count - first))]
            ends = await asyncio.gather(*runs, return_exceptions=True)
            assert all(isinstance(end, RunWaiting) for end in ends), ends[0]
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            # The last run to stop has cancelled the store's poll, which takes a moment to end.
            await asyncio.wait(tasks, timeout=5)
        # The last call to a server leaves a timer, which must ring once and not come back.
        await asyncio.sleep(YOUTH_SECONDS)
        held = Held(*(now - then for now, then in zip(Held.now(), before, strict=True)))
        assert len(await orchestrator.runs.find(statuses=["waiting"])) == count
    return held
