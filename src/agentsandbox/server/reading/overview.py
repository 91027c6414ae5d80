"""How all runs are doing. The counts are exact, and the times come from a bounded sample."""

import asyncio
import time
from collections import Counter, OrderedDict, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from agentsandbox.errors import AgentSandboxError
from agentsandbox.profiling.reports import Percentiles
from agentsandbox.profiling.tallies import percentiles, success_rate
from agentsandbox.runtime import clock
from agentsandbox.server.reading.reader import Reader
from agentsandbox.server.reading.views import View
from agentsandbox.server.shapes import Shape
from agentsandbox.stores import FINISHED, RunInfo

_FRESH_SECONDS = 2
_BUCKETS = 24
_TIMED, _REPLAYED = 100, 10
"""Runs in each bucket."""
_REPLAY_SECONDS = 0.5
_MOST_NODES, _MOST_REMEMBERED, _MOST_OF_A_RUN = 30, 2000, 100

_Times = dict[str, tuple[int, float]]
"""For each node, how many steps it had and how long they took."""


@dataclass
class Health(Shape):
    statuses: dict[str, int]
    """Of every unfinished run, and of the finished ones that began in the period."""
    success_rate: float | None
    """Of the runs that succeeded or failed."""
    duration: Percentiles | None
    """From start to end, with any waits, over a sample of those."""


@dataclass
class NodeHeat(Shape):
    pipeline: str
    node: str
    steps: int
    mean: float
    means: list[float | None]
    """Seconds for each step, in each bucket."""


@dataclass
class Overview(Shape):
    at: float
    all: Health
    pipelines: dict[str, Health]
    buckets: list[float]
    """When each of the period's 24 parts begins."""
    slow_nodes: list[NodeHeat]
    """Slowest first."""
    sampled: int
    """How many runs `slow_nodes` comes from. It grows over the first few requests."""


class Overviews:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._store = reader, reader.store
        self._made: dict[float, Overview] = {}
        self._times: OrderedDict[tuple[str, float], _Times] = OrderedDict()
        self._making = asyncio.Lock()

    async def of(self, seconds: float) -> Overview:
        async with self._making:
            now = clock.now()
            self._made = {key: it for key, it in self._made.items() if now - it.at < _FRESH_SECONDS}
            if seconds not in self._made:
                self._made[seconds] = await self._make(now - seconds, seconds / _BUCKETS)
            return self._made[seconds]

    async def _make(self, since: float, width: float) -> Overview:
        starts = [since + width * bucket for bucket in range(_BUCKETS)]
        samples = await self._samples(starts)
        statuses: dict[str, Counter[str]] = defaultdict(Counter)
        for (name, status), count in (await self._store.counts(since)).items():
            statuses[name][status] = count
        durations: dict[str, list[float]] = defaultdict(list)
        for info in (info for sample in samples for info in sample if info.status != "cancelled"):
            durations[info.name].append(info.updated_at - info.created_at)
        every = [each for own in durations.values() for each in own]
        whole = _health(sum(statuses.values(), Counter()), every)
        pipelines = {name: _health(statuses[name], durations[name]) for name in sorted(statuses)}
        return Overview(clock.now(), whole, pipelines, starts, *await self._heat(samples))

    async def _samples(self, starts: list[float]) -> list[list[RunInfo]]:
        """The newest runs that finished in each bucket."""
        samples: list[list[RunInfo]] = []
        end = before = None
        for start in reversed(starts):
            found = await self._store.runs(
                statuses=FINISHED, updated_before=end, before=before, limit=_TIMED
            )
            samples.insert(0, [info for info in found if info.updated_at >= start])
            # So that the store passes over each run once, and not once for each bucket.
            end, before = start, found[0].cursor + 1 if found else 1
        return samples

    async def _heat(self, samples: list[list[RunInfo]]) -> tuple[list[NodeHeat], int]:
        steps: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * _BUCKETS)
        spent: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * _BUCKETS)
        until, sampled = time.monotonic() + _REPLAY_SECONDS, 0
        for _, bucket, info in sorted(_picks(samples), key=lambda pick: (pick[0], -pick[1])):
            times = await self._times_of(info, until)
            sampled += bool(times)
            for node, (count, seconds) in times.items():
                steps[info.name, node][bucket] += count
                spent[info.name, node][bucket] += seconds
        nodes = [
            NodeHeat(
                *key,
                sum(counts),
                sum(spent[key]) / sum(counts),
                [
                    it / count if count else None
                    for it, count in zip(spent[key], counts, strict=True)
                ],
            )
            for key, counts in steps.items()
        ]
        return sorted(nodes, key=lambda node: -node.mean)[:_MOST_NODES], sampled

    async def _times_of(self, info: RunInfo, until: float) -> _Times:
        key = (info.id, info.updated_at)
        if key not in self._times and time.monotonic() < until:
            self._times[key] = {}
            # Its key may be missing, or it may have been pruned.
            with suppress(AgentSandboxError):
                self._times[key] = await self._reader.glance(info, _slowest)
            if len(self._times) > _MOST_REMEMBERED:
                self._times.popitem(last=False)
        return self._times.get(key, {})


def _picks(samples: list[list[RunInfo]]) -> list[tuple[int, int, RunInfo]]:
    """Each with its rank and its bucket. A busy pipeline must not crowd the others out."""
    picks = []
    for bucket, sample in enumerate(samples):
        seen, ranked = Counter[str](), []
        for info in sample:
            ranked.append((seen[info.name], bucket, info))
            seen[info.name] += 1
        picks += sorted(ranked, key=lambda pick: pick[0])[:_REPLAYED]
    return picks


def _slowest(view: View) -> _Times:
    timed = [(node, (it.timed, it.seconds)) for node, it in view.tallies.items() if it.timed]
    return dict(sorted(timed, key=lambda each: -each[1][1] / each[1][0])[:_MOST_OF_A_RUN])


def _health(statuses: Counter[str], durations: list[float]) -> Health:
    return Health(dict(statuses), success_rate(statuses), percentiles(durations))
