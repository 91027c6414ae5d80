"""Makes the profile of a run, and of a pipeline's runs."""

from collections import Counter
from collections.abc import Collection, Iterable
from heapq import nlargest

from agentsandbox.definition.loading import collector_paused
from agentsandbox.modules.usage import NOTHING, Spending
from agentsandbox.observe.redaction import mask
from agentsandbox.profiling.edges import idle_edges
from agentsandbox.profiling.recording import Recording
from agentsandbox.profiling.reports import (
    STATES,
    Blocker,
    Phase,
    PipelineProfile,
    Profile,
    State,
    StepTiming,
)
from agentsandbox.profiling.spans import Moment, Span
from agentsandbox.profiling.tallies import Tallies, percentiles, success_rate
from agentsandbox.runtime.history import History
from agentsandbox.runtime.inspection.spending import spent_by_node
from agentsandbox.runtime.ledger import Ledger
from agentsandbox.stores import RunInfo


def profile_of(info: RunInfo, history: History, now: float, limit: int | None) -> Profile:
    """`limit` bounds only the list of steps."""
    with collector_paused():
        until = now if info.status in ("running", "waiting") else None
        recording = Recording(history, until, owned=info.status == "running")
        moments = _critical_moments(recording)
        critical = dict.fromkeys(each.span for each in moments if not each.span.nests)
        phases, tallies = _path_phases(moments), Tallies()
        tallies.add(recording.spans, phases)
        steps = [span for span in recording.spans if not span.nests]
        return Profile(
            run_id=info.id,
            name=info.name,
            status=info.status,
            started_at=recording.started_at or info.created_at,
            duration=recording.last.at,
            critical_path=list(dict.fromkeys(span.path for span in critical)),
            time=_time_by_state(phases),
            phases=phases,
            nodes=tallies.slowest_first(),
            blockers=_blockers(recording.blocks),
            idle_edges=idle_edges(recording, critical),
            step_count=len(steps),
            steps=_timings(steps, critical, limit, recording.ledger),
            incomplete=recording.incomplete and mask(recording.incomplete),
            spent=recording.ledger.total,
            spent_by_node=spent_by_node(recording.ledger, history.header.batch is not None),
        )


class RunsProfiler:
    """Takes runs one at a time, so that only one journal is in memory."""

    def __init__(self, name: str) -> None:
        self._name, self._tallies = name, Tallies()
        self._runs: list[RunInfo] = []
        self._durations: list[float] = []
        self._spent, self._spent_by_node = NOTHING, dict[str, Spending]()

    def add(self, info: RunInfo, history: History) -> None:
        with collector_paused():
            recording = Recording(history)
            phases = _path_phases(_critical_moments(recording))
            self._tallies.add(recording.spans, phases)
        self._runs.append(info)
        ledger, nodes = recording.own_ledger, self._spent_by_node
        self._spent += ledger.total
        for node, spent in spent_by_node(ledger, history.header.batch is not None).items():
            nodes[node] = nodes.get(node, NOTHING) + spent
        if info.status != "cancelled":
            self._durations.append(recording.last.at - _time_by_state(phases)["interrupted"])

    def profile(self) -> PipelineProfile:
        statuses: dict[str, int] = dict(Counter(info.status for info in self._runs))
        return PipelineProfile(
            name=self._name,
            runs=[info.id for info in self._runs],
            statuses=statuses,
            success_rate=success_rate(statuses),
            duration=percentiles(self._durations),
            nodes=self._tallies.slowest_first(),
            spent=self._spent,
            spent_by_node=self._spent_by_node,
        )


def _critical_moments(recording: Recording) -> list[Moment]:
    moments, moment = [], recording.last
    while moment.cause:
        moments.append(moment)
        moment = moment.cause
    return moments[::-1]


def _path_phases(moments: Iterable[Moment]) -> list[Phase]:
    phases: list[Phase] = []
    behind = None
    for moment in moments:
        assert moment.cause
        behind = moment.cause.span.path if moment.behind else behind
        # Until an item is opened its `for_each` waits for it, but it is the item that was behind.
        _append(phases, moment, moment.cause.at, None if moment.span.nests else behind)
        behind = behind if moment.span.nests else None
    return phases


def _append(phases: list[Phase], moment: Moment, start: float, behind: str | None = None) -> None:
    span, last = moment.span, phases[-1] if phases else None
    if last and last.step == span.path and last.state == moment.state and not behind:
        last.end = moment.at
    elif moment.at > start or behind:
        phases.append(Phase(span.path, span.name, moment.state, start, moment.at, behind))


def _time_by_state(phases: Iterable[Phase]) -> dict[State, float]:
    time = dict.fromkeys(STATES, 0.0)
    for phase in phases:
        time[phase.state] += phase.end - phase.start
    return time


def _timings(
    steps: list[Span], critical: Collection[Span], limit: int | None, ledger: Ledger
) -> list[StepTiming]:
    if limit is not None and len(steps) > limit:
        # At most half for the critical path, which would otherwise crowd out the slow steps.
        kept = set(nlargest(limit // 2, critical, key=_length))
        kept.update(nlargest(limit - len(kept), (it for it in steps if it not in kept), _length))
        steps = [span for span in steps if span in kept]
    timings = [StepTiming(span.path, span.status, span in critical, []) for span in steps]
    for span, timing in zip(steps, timings, strict=True):
        timing.spent = ledger.totals.get(span.path, NOTHING)
        for moment in span.moments:
            _append(timing.phases, moment, moment.since)
    return timings


def _length(span: Span) -> float:
    return span.seconds("running", "retrying", "waiting")


def _blockers(blocks: Iterable[tuple[Span, float]]) -> list[Blocker]:
    found: dict[str, Blocker] = {}
    for span, seconds in blocks:
        blocker = found.setdefault(span.name, Blocker(span.name, 0, 0, 0, span.path))
        blocker.times, blocker.total = blocker.times + 1, blocker.total + seconds
        if seconds > blocker.longest:
            blocker.longest, blocker.step = seconds, span.path
    return sorted(found.values(), key=lambda blocker: -blocker.total)
