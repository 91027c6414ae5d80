"""One contender's process. It reads its place and then requests, and answers each, in JSON lines.

A request is the name of a method of `Graphs`, followed by its arguments.
"""

import asyncio
import gc
import importlib
import json
import os
import sys
from time import perf_counter
from typing import TextIO

from benchmarks.adapters import Place
from benchmarks.workloads import Run, build, check

LARGEST_WARM_UP = 20
TICK = 0.001


class Pulse:
    """Finds how late the event loop is, at worst, for a timer that is due every millisecond."""

    def __init__(self) -> None:
        self.worst = 0.0
        self._set()

    def _set(self) -> None:
        self._due = perf_counter() + TICK
        self._timer = asyncio.get_running_loop().call_later(TICK, self._beat)

    def _beat(self) -> None:
        self.stop()
        self._set()

    def stop(self) -> float:
        self._timer.cancel()
        self.worst = max(self.worst, perf_counter() - self._due)
        return self.worst


class Graphs:
    def __init__(self, adapter: object) -> None:
        self.adapter = adapter
        self.built: dict[tuple[str, int], Run] = {}

    async def build(self, name: str, size: int) -> None:
        small = min(LARGEST_WARM_UP, max(2, size // 10))
        check(name, small, await build(self.adapter, name, small)())
        self.built[name, size] = build(self.adapter, name, size)

    async def time(self, name: str, size: int, watched: bool) -> tuple[float, float]:
        """The seconds that a run takes and, if `watched`, the event loop's worst delay in it."""
        gc.collect()
        pulse = Pulse() if watched else None
        started = perf_counter()
        answer = await self.built[name, size]()
        seconds = perf_counter() - started
        delay = pulse.stop() if pulse else 0.0
        check(name, size, answer)
        return seconds, delay

    async def drop(self) -> None:
        self.built.clear()


async def serve(adapter_name: str, variant: str, place: Place, replies: TextIO) -> None:
    module = importlib.import_module(f"benchmarks.adapters.{adapter_name}")
    async with module.connect(place, variant) as adapter:
        graphs = Graphs(adapter)
        print("null", file=replies, flush=True)
        while request := await asyncio.to_thread(sys.stdin.readline):
            method, *arguments = json.loads(request)
            print(json.dumps(await getattr(graphs, method)(*arguments)), file=replies, flush=True)


def main() -> None:
    adapter, variant = sys.argv[1:]
    # It may hold a password, so it is not an argument that `ps` would show.
    place = Place(*json.loads(sys.stdin.readline()))
    # Whatever a peer prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # Every server is on this machine, so nothing goes through a proxy or to the user's collector.
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("OTEL_"):
            del os.environ[name]
    asyncio.run(serve(adapter, variant, place, replies))


if __name__ == "__main__":
    main()
