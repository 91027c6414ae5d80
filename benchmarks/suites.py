"""The measurements of cost per step: against the peers, by feature and by size."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean

from benchmarks.contenders import FLOOR, FUNCTIONS, Contender
from benchmarks.results import Comparison, Figure, Limit
from benchmarks.sampling import Series, Settings, started, take_turns
from benchmarks.services import trace_collector
from benchmarks.workloads import FEATURES

FEATURE_GOALS = {"templated": 10, "validated": 10}
"""Microseconds that each may add to a step."""

SCALED = {"chain": "nodes", "for_each": "items", "loop": "passes"}
SMALL, LARGE = 1_000, 100_000
SCALE_GOAL = 1.5


def announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def compare(
    contenders: Sequence[Contender], store: str, rows: Sequence[tuple[str, int]], settings: Settings
) -> Iterator[Comparison]:
    """Each of `rows` is a workload and its size."""
    with ExitStack() as stack:
        workers = [
            stack.enter_context(started(contender, store, settings))
            for contender in contenders
            if store in contender.stores and contender.workloads.intersection(dict(rows))
            if not contender.is_peer or contender.column in settings.peers
        ]
        for name, full_size in rows:
            size = settings.sized(full_size)
            announce(f"  {store}: {name}, {size:,}")
            entered = [worker for worker in workers if name in worker.contender.workloads]
            series = [Series(worker, name, size) for worker in entered]
            take_turns(series, settings)
            for worker in entered:
                worker.ask("drop")
            best: dict[str, Figure] = {}
            for each in sorted(series, key=lambda each: each.microseconds):
                figure = Figure(
                    each.microseconds, each.seconds, fmean(each.gauged), max(each.delays)
                )
                best.setdefault(each.worker.contender.column, figure)
            yield Comparison(store, name, size, best)


def features(store: str, settings: Settings) -> Iterator[Limit]:
    with ExitStack() as stack:
        settings = replace(settings, service=stack.enter_context(trace_collector()))

        def apart(name: str, contender: Contender = FUNCTIONS) -> Series:
            # A process each, since secrets, metrics and traces stay on once they have been used.
            worker = stack.enter_context(started(contender, store, settings))
            return Series(worker, name, settings.sized(SMALL))

        plain, hop, series = apart("chain"), apart("threaded", FLOOR), list(map(apart, FEATURES))
        take_turns([plain, hop, *series], settings)
    goals = FEATURE_GOALS | {"threaded": hop.microseconds} if store == "memory" else {}
    for each in series:
        added = each.microseconds - plain.microseconds
        title = FEATURES[each.workload].title
        yield Limit(title, each.microseconds, plain.microseconds, added, goals.get(each.workload))


def scale(settings: Settings) -> Iterator[Limit]:
    for name, unit in SCALED.items():
        announce(f"  {unit}")
        # Apart, or the small runs would pay for the collector's walks over the large graph.
        with (
            started(FUNCTIONS, "memory", settings) as one,
            started(FUNCTIONS, "memory", settings) as two,
        ):
            small = Series(one, name, settings.sized(SMALL))
            large = Series(two, name, settings.sized(LARGE))
            take_turns([small, large], settings)
        ratio = large.microseconds / small.microseconds
        yield Limit(unit, large.microseconds, small.microseconds, ratio, SCALE_GOAL)
