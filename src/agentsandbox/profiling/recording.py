"""Replays a journal, and keeps each step's times and what each had to wait for."""

from collections.abc import Iterable, Iterator
from math import inf
from sys import intern

from agentsandbox.engine import events as on
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.graph import LOOP
from agentsandbox.engine.steps import CLOSING, ENDED, FAILING, OPEN, LiveStep, Loop, Nest
from agentsandbox.errors import PermanentError
from agentsandbox.profiling.flows import Flows
from agentsandbox.profiling.places import Places
from agentsandbox.profiling.spans import Moment, Span, Timeline
from agentsandbox.runtime.history import History, Replay
from agentsandbox.runtime.inspection.standins import readable, readable_source
from agentsandbox.runtime.ledger import Ledger

_STATUSES = {on.Succeeded: "succeeded", on.Failed: "failed", on.Passed: "passed"}
_MOVES = {*_STATUSES, on.Started, on.Retrying, on.Waiting, on.Entered, on.Expanded, on.Opened}
_URGENCY = {"running": 0, "retrying": 1, "waiting": 2, "queued": 3, "interrupted": 4}


class Recording:
    """An unfinished run is taken to end at `now`, or else at its last event.

    `owned` is whether a process has had it in between.
    """

    def __init__(self, history: History, now: float | None = None, owned: bool = True) -> None:
        self.places, self.flows = Places(), Flows(history.sources.values())
        self.spans: list[Span] = []
        self.blocks: list[tuple[Span, float]] = []
        self.incomplete: str | None = None
        self.started_at: float | None = None
        self.ledger, self.own_ledger = Ledger(), Ledger()
        """The second leaves out what a fork has taken over."""
        history = readable(history)
        self._replay, self._time = Replay(history, bound=False), Timeline()
        self._machine, self._live = self._replay.run.machine, dict[LiveStep, Span]()
        self._batch = history.header.batch is not None
        self.root = self._add(self._machine.root, None)
        self.last = self.root.mark
        """The end of the critical path."""
        try:
            for event in history.events(strict=False):
                self._follow(event)
        except PermanentError as error:
            self.incomplete, now = str(error), None
        self._finish(now, owned)

    def _follow(self, event: on.Event) -> None:
        time, kind = self._time, type(event)
        if isinstance(event, on.Entry):
            self.ledger.enter(event)
            if isinstance(event, on.Spent) and not event.inherited:
                self.own_ledger.enter(event)
            return None
        if self.started_at is None:
            self.started_at = event.at
        before, time.now = time.now, max(time.now, event.at - self.started_at)
        time.order += 1
        if not (step := self._replay.step_of(event)):
            return self._note_void(event)
        if kind in _MOVES or kind is on.Cancelled:
            return self._move(step, self._live[step], event)
        if isinstance(event, on.Defined):
            self.flows.take_input.update(event.source["take_input"])
            event.source = readable_source(event.source)
        elif isinstance(event, on.Blocked):
            self.blocks.append((self._live[step], event.seconds))
        elif isinstance(event, on.Heard) and event.by:
            self._live[step].due = event.sent_at - self.started_at
        elif kind is on.PastReturn:
            self.flows.acting.add(step.node)
        elif isinstance(event, on.Interrupted | on.Resumed | on.Retried):
            self._change_hands(event, before)
        return self._replay.apply(event)

    def _move(self, step: LiveStep, span: Span, event: on.Event) -> None:
        time, kind, freed = self._time, type(event), None
        if kind is on.Started:
            freed = self.places.start(span)
        elif kind is on.Opened:
            freed = self.places.freed_for_item(step)
        elif type(event) is on.Succeeded and not span.nests:
            self.flows.succeeded(step, span, event)
        elif step.state is OPEN and (inner := self._busiest(_inside(step))):
            # A timeout or a cancel, which came because that was still going.
            span.mark = time.advance(inner, time.now)
        moment = self.last = time.advance(span, time.now, freed)
        span.state = "running" if kind is on.Started else "queued"
        if type(event) is on.Retrying:
            self._rest(span, event.wake_at)
            span.state, span.retries = "retrying", span.retries + 1
            moment.state = "retrying" if moment.state == "running" else moment.state
        elif type(event) is on.Waiting:
            self._rest(span, event.wait["until"])
            span.state = "waiting"
            self.flows.waited(span)
        # Not through the replay, which discards the commands.
        self._machine.apply(event)
        if kind is on.Entered and isinstance(step, Nest):
            self.places.enter(span, step)
            self.flows.entered(step)
        if kind in _STATUSES:
            span.status = _STATUSES[kind]
        self._spread(step, moment)
        if kind is not on.Started and step in self._live:
            self.places.release(span, moment)

    def _spread(self, step: LiveStep, moment: Moment) -> None:
        """Notes the steps that the event has begun, and then those that it has ended."""
        live, commands, ended = self._live, self._machine.commands, []
        commands.append(step)
        for each in commands:
            if each.state is ENDED:
                ended.append(each)
            elif each not in live:
                self._add(each, moment)
            elif each.state is CLOSING or each.state is FAILING:
                live[each].mark = moment
        commands.clear()
        for each in ended:
            if span := live.pop(each, None):
                self._end(span, moment)
                if type(each) is Batch and each.gone_on:
                    span.winners = each.winners
                # The machine says nothing of loops.
                if type(owner := each.frame.owner) is Loop and owner.state is ENDED:
                    ended.append(owner)

    def _add(self, step: LiveStep, cause: Moment | None) -> Span:
        owner = step.batch or step.frame.owner
        parent = (self._live.get(owner) or self._add(owner, cause)) if owner else None
        span = self._live[step] = Span(step, self._name(step, parent), parent)
        span.mark = cause or Moment(span, "queued", 0, 0, None, 0)
        self.spans.append(span)
        if parent and step.batch:
            parent.items = parent.items or []
            parent.items.append(span)
        elif parent:
            parent.frames = parent.frames or []
            if parent.frame is not step.frame:
                parent.frame = step.frame
                parent.frames.append({})
            parent.frames[-1][step.node] = span
            if step.node.join:
                span.won = frozenset(step.frame.joins[step.node].live)
        self.places.add(span, step)
        self.flows.begun(step, span)
        return span

    def _name(self, step: LiveStep, parent: Span | None) -> str:
        """Its path with no row, item or pass."""
        if parent and step.batch:
            return parent.name
        if self._batch and parent and not parent.parent:
            return ""
        while parent and parent.node.kind is LOOP:
            parent = parent.parent
        return intern(f"{parent.name}/{step.node.id}") if parent and parent.name else step.node.id

    def _end(self, span: Span, moment: Moment) -> None:
        if span.status == "unfinished":
            span.status = "stopped"
            if not span.nests:
                self._time.advance(span, moment.at)
        span.frame = None
        self.places.remove(span, moment)
        self.flows.ended(span)

    def _rest(self, span: Span, until: float | None) -> None:
        span.due = inf if until is None else until - (self.started_at or 0)
        for each in span.and_outer():
            each.rested = True

    def _note_void(self, event: on.Event) -> None:
        """A failure that a retry of the run has set aside."""
        step = self._machine.steps.get(event.path)
        if step and (span := self._live.get(step)) and not span.nests:
            moment = self._time.advance(span, self._time.now)
            moment.state = "retrying" if moment.state == "running" else moment.state
            span.state, span.retries = "interrupted", span.retries + 1
            self.places.release(span, moment)

    def _change_hands(self, event: on.Event, before: float) -> None:
        time, redone = self._time, event.steps if isinstance(event, on.Retried) else []
        for step in filter(None, map(self._machine.steps.get, redone)):
            if not (span := self._live[step]).nests and span.state != "queued":
                time.advance(span, time.now)
                span.state = "queued"
        if isinstance(event, on.Retried) and not event.afresh:
            return
        # A process that was killed could not say when, so its last event stands for that.
        stopped = time.now if type(event) is on.Interrupted else before
        time.add_gap(stopped, time.now)
        for span in self._live.values():
            if span.state == "running":
                self.last = time.advance(span, max(stopped, span.mark.at))
                self.places.release(span, self.last)
                span.state = "queued"
            elif isinstance(event, on.Retried) and span.state == "queued" and not span.nests:
                # The failure, or the fork, is what held it back.
                span.state = "interrupted"
                time.advance(span, time.now)
                span.state = "queued"

    def _finish(self, now: float | None, owned: bool) -> None:
        time = self._time
        if now is not None and self.started_at is not None:
            before, time.now = time.now, max(time.now, now - self.started_at)
            if not owned:
                time.add_gap(before, time.now)
        going = [span for span in self._live.values() if not span.nests]
        busiest = self._busiest(self._live)
        for span in going:
            time.advance(span, time.now)
            span.status = span.state
        if busiest:
            self.last = busiest.mark

    def _busiest(self, steps: Iterable[LiveStep]) -> Span | None:
        """Of steps that are still going, the one that best explains why the rest must wait."""
        spans = (span for step in steps if (span := self._live.get(step)) and not span.nests)
        return min(spans, key=self._urgency, default=None)

    def _urgency(self, span: Span) -> tuple[int, float]:
        if span.state == "queued" and span.moments and span.mark.state == "running":
            return 0, span.mark.since
        return _URGENCY[span.state], span.mark.at


def _inside(step: LiveStep) -> Iterator[LiveStep]:
    for child in step.children():
        yield child
        yield from _inside(child)
