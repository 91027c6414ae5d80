"""Says what the journal's events mean, as `RunEvent`s. A replay never comes here.

The machine ends nests and drops the losers of a race without an event. It leaves a command for
each, and those are how their ends are found.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from agentsandbox.engine import events as on
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.failures import Failure
from agentsandbox.engine.outcomes import visible
from agentsandbox.engine.steps import BACKOFF, ENDED, WAITING, LiveStep, Loop, Nest
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.observe.events import About, RunEvent
from agentsandbox.observe.redaction import mask, masked_copy
from agentsandbox.observe.tracing.ids import Origin, new_span_id
from agentsandbox.runtime import clock
from agentsandbox.runtime.parking import question_of
from agentsandbox.runtime.run import Run

if TYPE_CHECKING:
    from agentsandbox.observe.tracing.spans import Spans


@dataclass(slots=True)
class Span:
    """An attempt, a wait, a nest or the run, from its beginning to its end in this process."""

    about: About
    began: float | None
    """None if nobody was listening then."""
    id: str
    parent: str


class Narrator:
    def __init__(
        self, run: Run, resumed: bool, tell: Callable[[RunEvent], None], copy: Callable[[Any], Any]
    ) -> None:
        self._run, self._name, self._root = run, run.name, run.machine.root
        self._resumed, self._tell, self._copy = resumed, tell, copy
        self.origin = origin = run.origin or Origin.derived(run.id)
        first = origin.first_span(run.id)
        ids = (new_span_id(), first) if resumed else (first, origin.caller)
        self._whole = Span("run", None, *ids)
        self.open: dict[LiveStep, Span] = {}

    def begin(self, spans: "Spans | None") -> None:
        self._whole.began = at = clock.now()
        if spans:
            spans.expect(self._whole.id, self.origin)
        self._say("run_resumed" if self._resumed else "run_started", None, self._whole, at)

    def end(self, status: str, error: BaseException | None) -> None:
        at, ending = clock.now(), self._run.machine.ending
        for step, span in reversed(list(self.open.items())):
            if span.about != "wait":
                kind = "left" if span.about == "nest" else "cancelled"
                self._end(kind, step, span, at, status=status)
        failure = ending.failure if ending and status == "failed" else None
        if status == "partial" and (refusal := self._run.ledger and self._run.ledger.refusal):
            failure = Failure("BudgetSpent", [refusal.cause])
        if isinstance(error, Exception):
            failure = Failure.of(error)
        self._end("run_stopped", None, self._whole, at, status=status, failure=failure)

    def prepare(self, step: LiveStep, event: on.Event) -> None:
        """Call it before the machine applies the event, which may end all that holds the step."""
        if step in self.open or step is self._root or type(event) in _BEGINNINGS:
            return
        if step.state is WAITING:
            self._begin("wait", step, step.wait["since"])
        elif type(event) is not on.Opened:
            about: About = "attempt" if type(step) is LiveStep else "nest"
            # A router has no start. What has had one began before anyone listened.
            self._begin(about, step, None if step.attempts else event.at)

    def tell(self, step: LiveStep, event: on.Event, commands: Sequence[LiveStep]) -> None:
        """`commands` are those that the event has added."""
        ended = [each for each in commands if each.state is ENDED and each is not step]
        if ended and type(step) is not LiveStep:
            inside = (f"{step.path}/", f"{step.path}[")
            for each in ended:
                if each.path.startswith(inside):
                    self._notice_end(each, event.at)
            ended = [each for each in ended if not each.path.startswith(inside)]
        if step is not self._root:
            self._tell_of(step, event)
        for each in ended:
            self._notice_end(each, event.at)

    def emitted(self, path: str, at: float, data: Any) -> None:
        if step := self._run.machine.steps.get(path):
            span = self.open.get(step) or Span("attempt", None, "", "")
            self._say("emitted", step, span, at, data)

    def spent(
        self, step: LiveStep | None, about: Step, at: float, usage: Usage, seconds: float
    ) -> None:
        """The attempt may be over by now, and its step too."""
        usage = replace(usage, model=mask(usage.model), response_model=mask(usage.response_model))
        span = (step and self.open.get(step)) or self._whole
        event = RunEvent(
            "spent",
            self._run.id,
            about.path,
            at,
            pipeline=self._name,
            node_id=about.node_id,
            module_type=step.node.spec.type if step else None,
            # With no step to tell, the id may be one that a model has thought up.
            computed=not step or step.node.binding.allow is not None,
            attempt=about.attempt,
            duration=seconds,
            trace_id=self.origin.trace_id,
            span_id=span.id,
            parent_span_id=span.parent,
            usage=usage,
        )
        self._tell(event)

    def _tell_of(self, step: LiveStep, event: on.Event) -> None:
        at = event.at
        if type(event) is on.Started:
            self._say("started", step, self._begin("attempt", step, at), at)
        elif type(event) is on.Succeeded:
            self._end("succeeded", step, self.open.pop(step), at, self._copy(event.result))
        elif isinstance(event, on.Entered | on.Expanded):
            self._say("entered", step, self._begin("nest", step, at), at)
            if step.state is ENDED:
                self._notice_end(step, at)
        elif isinstance(event, on.Retrying | on.Failed):
            kind = "retrying" if step.state is BACKOFF else "failed"
            failure = Failure(event.type, [event.message], getattr(event, "traceback", ""))
            self._end(kind, step, self.open.pop(step), at, mask(event.message), failure=failure)
        elif isinstance(event, on.Passed):
            self._say("passed", step, self.open.pop(step), at, status="passed")
        elif isinstance(event, on.Blocked):
            self._say("blocked", step, self.open[step], at, duration=event.seconds)
        elif isinstance(event, on.Waiting):
            self._wait(step, at)

    def answered(self, step: LiveStep, at: float) -> None:
        if span := self.open.get(step):
            self._say("answered", step, span, at, duration=at - step.wait["since"])

    def _wait(self, step: LiveStep, at: float) -> None:
        if step.state is not WAITING:
            return self._end("cancelled", step, self.open.pop(step), at)
        if question := question_of(self._run, step):
            question = replace(question, ask=mask(question.ask), key=masked_copy(question.key))
        self._end("waiting", step, self.open.pop(step), at, question)
        self._begin("wait", step, at)
        return None

    def _notice_end(self, step: LiveStep, at: float) -> None:
        if span := self.open.pop(step, None):
            kind, failure = _how_it_ended(step)
            self._end(kind, step, span, at, failure and mask(failure.message), failure=failure)

    def _begin(self, about: About, step: LiveStep, at: float | None) -> Span:
        holder = step.batch or step.frame.owner
        while type(holder) is Loop:
            holder = holder.frame.owner
        if holder is self._root or not holder:
            parent = self._whole
        elif holder in self.open:
            parent = self.open[holder]
        else:
            # An earlier process entered it. Not all at once, as thousands of rows may be waiting.
            now = clock.now()
            self._say("entered", holder, parent := self._begin("nest", holder, now), now)
        span = self.open[step] = Span(about, at, new_span_id(), parent.id)
        return span

    def _end(
        self,
        kind: str,
        step: LiveStep | None,
        span: Span,
        at: float,
        data: Any = None,
        status: str = "",
        failure: Failure | None = None,
    ) -> None:
        duration = None if span.began is None else max(at - span.began, 0.0)
        self._say(kind, step, span, at, data, status or kind, duration, failure)

    def _say(
        self,
        kind: str,
        step: LiveStep | None,
        span: Span,
        at: float,
        data: Any = None,
        status: str = "running",
        duration: float | None = None,
        failure: Failure | None = None,
    ) -> None:
        node, ledger = step and step.node, self._run.ledger
        ended = ledger and status != "running"
        event = RunEvent(
            kind,
            self._run.id,
            step.path if step else "",
            at,
            data,
            pipeline=self._name,
            about=span.about,
            status=status,
            node_id=node.id if node else None,
            module_type=node.spec.type if node else None,
            computed=bool(node and node.binding and node.binding.allow is not None),
            attempt=(step.attempts or 1) if step else None,
            duration=duration,
            error=mask(failure.message) if failure else None,
            error_type=failure.type if failure else None,
            traceback=mask(failure.traceback) if failure and failure.traceback else None,
            trace_id=self.origin.trace_id,
            span_id=span.id,
            parent_span_id=span.parent,
            spent=ledger.totals.get(step.path if step else "") if ledger and ended else None,
            agent=node.id if type(step) is Nest and node and node.spec.type == "agent" else None,
            tool=_tool_call(step) if step and kind in ("started", "entered") else None,
        )
        self._tell(event)


def _tool_call(step: LiveStep) -> tuple[str, str] | None:
    """The keys are those of `modules.builtin.agent.steps`, which is too heavy to import here."""
    if step.node.spec.output_to_context != "_agent_result":
        return None
    call = visible(step, "_agent_call")
    return (call["name"], mask(call["id"])) if type(call) is dict else None


def _how_it_ended(step: LiveStep) -> tuple[str, Failure | None]:
    if isinstance(step, Nest) and step.failure:
        return "failed", step.failure
    if isinstance(step, Nest) and not step.inner:
        return "succeeded", None
    if isinstance(step, Batch) and step.failure:
        return "failed", step.failure
    if isinstance(step, Batch) and step.winners:
        return "succeeded", None
    if isinstance(step, Batch) and step.failures:
        first = min(step.failures)
        cause = f"{len(step.failures)} of {len(step.items)} failed, first {step.item_name(first)}"
        return "failed", Failure(step.failures[first].type, [cause])
    if isinstance(step, Batch) and len(step.results) == len(step.items) and not step.abandoned:
        return "succeeded", None
    return "cancelled", None


_BEGINNINGS = frozenset({on.Started, on.Entered, on.Expanded})
