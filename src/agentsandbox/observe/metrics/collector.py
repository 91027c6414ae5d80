"""The metrics themselves: counts of events, and the load at the time of a scrape."""

import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from agentsandbox.observe import load
from agentsandbox.observe.events import RunEvent
from agentsandbox.observe.metrics.labels import Labels

BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)

_RUN_STATUSES = ("succeeded", "failed", "cancelled", "waiting", "partial", "interrupted")
_ENDINGS = frozenset({"succeeded", "retrying", "failed", "cancelled", "waiting"})
_BOUNDS = [*map(floatToGoString, BUCKETS), "+Inf"]
_NODE = ("pipeline", "node")
_MODEL = (*_NODE, "model")

Key = tuple[str, ...]


class _Histogram:
    __slots__ = ("counts", "total")

    def __init__(self) -> None:
        self.counts, self.total = [0] * len(_BOUNDS), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BUCKETS, seconds)] += 1
        self.total += seconds


class RunCollector(Collector):
    """Plain numbers under one lock, which cost a step a fraction of what the client's types do."""

    def __init__(self) -> None:
        self._lock, self._labels = threading.Lock(), Labels()
        self._runs, self._attempts, self._retries = Counter[Key](), Counter[Key](), Counter[Key]()
        self._blocked: dict[Key, float] = defaultdict(float)
        self._durations: dict[Key, _Histogram] = defaultdict(_Histogram)
        self._calls, self._tokens = Counter[Key](), Counter[Key]()
        self._cost: dict[Key, float] = defaultdict(float)

    def count(self, event: RunEvent) -> None:
        kind = event.kind
        if event.about == "run":
            with self._lock:
                pipeline = self._labels.pipeline(event.pipeline)
                if kind == "run_stopped":
                    self._runs[pipeline, event.status] += 1
        elif usage := event.usage:
            with self._lock:
                key = (*self._labels.node(event), self._labels.model(usage.model))
                self._calls[key] += 1
                self._tokens[(*key, "input")] += usage.input_tokens
                self._tokens[(*key, "output")] += usage.output_tokens
                self._cost[key] += usage.cost or 0
        elif kind == "blocked":
            with self._lock:
                self._blocked[self._labels.node(event)] += event.duration or 0
        elif kind in _ENDINGS and (event.about == "attempt" or kind == "retrying"):
            with self._lock:
                self._count_ending(event, self._labels.node(event))

    def _count_ending(self, event: RunEvent, node: Key) -> None:
        if event.kind == "retrying":
            self._retries[node] += 1
        if event.about == "attempt":
            self._attempts[(*node, event.status)] += 1
            if event.duration is not None:
                self._durations[node].observe(event.duration)

    def describe(self) -> list[Metric]:
        return self.collect()

    def collect(self) -> list[Metric]:
        runs = [run.load() for run in list(load.runs)]
        with self._lock:
            return [*self._of_runs(runs), *self._of_events(), *_of_workers(runs)]

    def _of_events(self) -> Iterator[Metric]:
        # From zero, or `increase` would miss the first failure.
        zeros = {(name, status): 0 for name in self._labels.nodes for status in _RUN_STATUSES}
        about = "Runs that have stopped, by status. A run that is resumed stops again."
        yield _counter("pipeline_execution", about, ("pipeline", "status"), zeros | self._runs)
        about = "Attempts that have ended, by status."
        yield _counter("agentsandbox_attempts", about, (*_NODE, "status"), self._attempts)
        about = "Failures for which a retry was planned."
        retries = dict.fromkeys(self._durations, 0) | self._retries
        yield _counter("agentsandbox_retries", about, _NODE, retries)
        about = "Time for which steps have blocked the event loop."
        yield _counter("agentsandbox_loop_blocked_seconds", about, _NODE, self._blocked)
        yield _counter("agentsandbox_model_calls", "Paid calls.", _MODEL, self._calls)
        about = "Tokens that paid calls have used."
        yield _counter("agentsandbox_tokens", about, (*_MODEL, "direction"), self._tokens)
        about = "What the calls that have a price have cost, in the currency of the prices."
        yield _counter("agentsandbox_cost", about, _MODEL, self._cost)
        about = "How long attempts took, without the time spent queued or waiting."
        durations = HistogramMetricFamily("node_duration_seconds", about, labels=_NODE)
        for node, seen in self._durations.items():
            buckets = list(zip(_BOUNDS, accumulate(seen.counts), strict=True))
            durations.add_metric(node, buckets, seen.total)
        yield durations

    def _of_runs(self, runs: list[load.RunLoad]) -> Iterator[Metric]:
        names = [self._labels.pipeline(run.pipeline) for run in runs]
        flying, questions, items = (dict.fromkeys(self._labels.nodes, 0) for _ in range(3))
        for name, run in zip(names, runs, strict=True):
            flying[name] += 1
            questions[name] += run.questions
            items[name] += run.items
        about = "Runs that this process holds."
        yield _gauge("agentsandbox_runs_in_flight", about, "pipeline", flying)
        about = "Open questions of the runs that this process holds."
        yield _gauge("agentsandbox_open_questions", about, "pipeline", questions)
        about = "Items and rows that are yet to begin."
        yield _gauge("agentsandbox_pending_items", about, "pipeline", items)


def _of_workers(runs: list[load.RunLoad]) -> Iterator[Metric]:
    queued = Counter(slot=0, thread=0, process=0)
    busy, limits = {"inline": sum(run.inline for run in runs), "thread": 0, "process": 0}, {}
    for run in runs:
        queued.update(run.queued)
    for name, read in list(load.pools.items()):
        unfinished, limits[name] = read()
        busy[name] = min(unfinished, limits[name])
        queued[name] += unfinished - busy[name]
    for fleet in [read() for read in list(load.fleets.values())]:
        queued["worker"] += fleet.queued
        busy["worker"], limits["worker"] = fleet.busy, fleet.slots
    about = "Attempts that are queued for a slot, a thread, a process or a worker."
    yield _gauge("worker_queue_size", about, "queue", queued)
    yield _gauge("agentsandbox_workers_busy", "Attempts that are running.", "pool", busy)
    yield _gauge("agentsandbox_workers_limit", "How many may run at once.", "pool", limits)


def _counter(name: str, about: str, labels: Key, values: Mapping[Any, float]) -> Metric:
    family = CounterMetricFamily(name, about, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _gauge(name: str, about: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
