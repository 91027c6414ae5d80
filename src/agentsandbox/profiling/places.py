"""Works out which step another was queued behind. The journal has only starts and ends."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.steps import LiveStep, Loop, Nest
from agentsandbox.profiling.spans import Moment, Span
from agentsandbox.runtime.limits import MAX_WORKERS


@dataclass(slots=True, eq=False)
class Lane:
    """A limit, as `runtime.limits` applies it."""

    limit: int | None
    interval: float = 0
    claims: dict[Span, int] = field(default_factory=dict)
    """For each step that holds or wants a place, how many steps in it are queued or running."""
    granted: set[Span] = field(default_factory=set)
    freed: Moment | None = None
    """When a place was last given up while there were none to spare."""


Claim = tuple[Lane, Span]


@dataclass(slots=True)
class _Needs:
    holds: tuple[Claim, ...]
    """The limits of its node and of those around it. An item has one place for all inside it."""
    caps: tuple[Lane, ...]
    """The limits of its pipelines, in which each attempt has a place."""
    claimed: tuple[Claim, ...] = ()


class Places:
    def __init__(self) -> None:
        self._lanes: dict[Hashable, Lane] = {}
        self._needs: dict[Span, _Needs] = {}
        self.of_attempts: dict[Span, tuple[Lane, ...]] = {}
        """For rescheduling: the limits under which a step has a place in its own name."""

    def add(self, span: Span, step: LiveStep) -> None:
        outer = self._needs.get(span.parent) if span.parent else None
        needs = self._needs[span] = _Needs(outer.holds, outer.caps) if outer else _Needs((), ())
        if type(step) is Loop:
            return
        policy = step.node.policy
        if (policy.concurrency or policy.interval) and type(step) is not Batch:
            lane = self._lane_of(step)
            needs.holds += ((lane, span),)
            self.of_attempts[span] = (lane,)
            if step.batch:
                # An item is opened only when there is room for it.
                lane.granted.add(span)
        if policy.run_in == "process" and not span.nests:
            needs.caps += (self._lane("processes", MAX_WORKERS),)
        if needs.holds:
            self._claim(needs, needs.holds)

    def enter(self, span: Span, nest: Nest) -> None:
        """For a nested pipeline, or the run, before the steps in it are added."""
        if nest.plan and nest.attempts == 1 and (cap := nest.plan.definition.spec.concurrency):
            self._needs[span].caps += (self._lane(span, cap),)

    def freed_for_item(self, batch: LiveStep) -> Moment | None:
        return self._lane_of(batch).freed

    def start(self, span: Span) -> Moment | None:
        """Takes an attempt's places, and gives the last moment that made room for it."""
        needs, latest = self._needs[span], None
        if not (needs.holds or needs.caps):
            return None
        if not needs.claimed:
            self._claim(needs, needs.holds)
        if needs.caps:
            self._claim(needs, tuple((lane, span) for lane in needs.caps))
            own = tuple(lane for lane, holder in needs.holds if holder is span)
            self.of_attempts[span] = own + needs.caps
        for lane, holder in needs.claimed:
            if holder not in lane.granted:
                lane.granted.add(holder)
                if lane.freed and (not latest or lane.freed.order > latest.order):
                    latest = lane.freed
        return latest

    def release(self, span: Span, moment: Moment) -> None:
        """Call it after `add` for the steps that follow, or their item would lose its place."""
        needs = self._needs[span]
        for lane, holder in needs.claimed:
            lane.claims[holder] -= 1
            if not lane.claims[holder]:
                if holder in lane.granted and lane.limit and len(lane.claims) >= lane.limit:
                    lane.freed = moment
                del lane.claims[holder]
                lane.granted.discard(holder)
        needs.claimed = ()

    def remove(self, span: Span, moment: Moment) -> None:
        self.release(span, moment)
        del self._needs[span]

    def _claim(self, needs: _Needs, claims: tuple[Claim, ...]) -> None:
        needs.claimed += claims
        for lane, holder in claims:
            lane.claims[holder] = lane.claims.get(holder, 0) + 1

    def _lane_of(self, step: LiveStep) -> Lane:
        policy = step.node.policy
        return self._lane((step.node, step.path.count("/")), policy.concurrency, policy.interval)

    def _lane(self, key: Hashable, limit: int | None, interval: float = 0) -> Lane:
        if key not in self._lanes:
            self._lanes[key] = Lane(limit, interval)
        return self._lanes[key]
