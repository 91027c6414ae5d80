"""Replays a journal, and notes what becomes of each step."""

from collections.abc import Callable, Iterable
from typing import Any

from agentsandbox.engine import events as on
from agentsandbox.engine.batches import Batch
from agentsandbox.engine.restoring import restored
from agentsandbox.engine.steps import ENDED, LiveStep, Loop, Nest
from agentsandbox.runtime.history import History, Replay
from agentsandbox.runtime.inspection.names import node_of, row_of, within_row
from agentsandbox.runtime.inspection.reports import Attempt, Pause, StepReport
from agentsandbox.runtime.inspection.standins import readable_source

Visit = Callable[[StepReport, LiveStep], None]


class Trace:
    """It keeps only the steps that are live, so a large batch takes little memory.

    `begun` and `ended` are called once for each step. `ended` comes while a module's step still
    sees its own context, or for a step that has not ended, at the end of the journal. With
    `row`, the other rows of a batch are only replayed; with `alone`, the journal has none.
    """

    event: on.Event | None = None
    """The one that is being applied."""

    def __init__(
        self,
        history: History,
        begun: Visit,
        ended: Visit,
        row: int | None = None,
        alone: bool = False,
    ) -> None:
        self._skipped = row - 1 if row and alone else 0
        self._history, self._begun, self._ended = history, begun, ended
        self._replay = Replay(history, bound=False)
        self.run = self._replay.run
        self._secrets = self._replay.secrets
        self._prefix = f"rows[{row - 1}]" if row else ""
        self._live: dict[LiveStep, StepReport] = {}

    def follow(self) -> None:
        """If it raises, the steps so far have been given to `ended` all the same."""
        try:
            self.take(self._history.events(strict=False))
        finally:
            for step, report in self._live.items():
                self._ended(report, step)

    def report_at(self, path: str) -> StepReport | None:
        """Of a step that has not ended."""
        step = self.run.machine.steps.get(path)
        return self._live.get(step) if step else None

    def unended(self) -> list[tuple[LiveStep, StepReport]]:
        return list(self._live.items())

    def take(self, events: Iterable[on.Event]) -> None:
        """In place of `follow`, for a journal that is still growing."""
        machine = self.run.machine
        for event in events:
            self.event = event
            if not (step := self._replay.step_of(event)):
                self._note_aside(event)
            elif type(event) is on.Defined:
                event.source = readable_source(event.source)
                self._replay.apply(event)
            elif type(event) is on.Pinned or (
                event.path.startswith("rows[") and not event.path.startswith(self._prefix)
            ):
                self._replay.apply(event)
            else:
                self._note(step, event)
                # Not through the replay, which discards the commands.
                machine.apply(event)
                machine.commands.append(step)
                while machine.commands:
                    self._look_at(machine.commands.popleft(), event)

    def _note_aside(self, event: on.Event) -> None:
        if isinstance(event, on.Entry):
            self._replay.enter(event)
        step = self.run.machine.steps.get(event.path)
        if step and isinstance(event, on.Failed) and (report := self._live.get(step)):
            _close(report, event)
            for attempt in report.attempts:
                attempt.voided = attempt.error is not None
            report.status = "ready"

    def _note(self, step: LiveStep, event: on.Event) -> None:
        report = self._live.get(step)
        if not report:
            if isinstance(event, on.Interrupted | on.Resumed):
                self._cut_off(event)
            elif self._skipped and type(event) is on.Opened and type(step) is Batch:
                step.results += [None] * self._skipped
        elif type(event) is on.Started or type(event) is on.Entered or type(event) is on.Expanded:
            if report.started_at is None:
                self._begin(report, step)
                report.started_at = event.at
            report.status = "running"
            report.attempts.append(Attempt(event.at))
            if step.node.is_agent and type(step) is Nest:
                report.messages = []
        elif type(event) is on.Succeeded and not report.nests:
            report.output = restored(step, event) if event.patches else event.result
            report.status = "succeeded"
            if (step.node.spec.type or "").startswith("agent."):
                self._hear(step, report.output)
            self._end(step, event)
        elif type(event) is on.Failed:
            report.status, report.error = "failed", event.message
            self._end(step, event)
        elif type(event) is on.Passed:
            report.status = "passed"
            self._end(step, event)
        elif type(event) is on.Retrying:
            _close(report, event)
            report.status = "retrying"
        elif type(event) is on.Waiting:
            _close(report, event)
            wait, report.status = event.wait, "waiting"
            asked = None if wait["ask"] is None else wait["id"]
            report.waits.append(Pause(event.at, wait["until"], asked, wait["ask"], wait["signal"]))
        elif type(event) is on.Heard and report.waits:
            pause = report.waits[-1]
            pause.ended_at, pause.expired = event.at, not event.by
            if event.by:
                pause.by, pause.sent_at = event.by, event.sent_at

    def _hear(self, step: LiveStep, result: Any) -> None:
        """Adds what a step of an agent has said to the agent's report."""
        from agentsandbox.modules.builtin.agent.keys import said_by

        owner = step.frame.owner
        agent = self._live.get(owner.frame.owner if type(owner) is Loop else owner)  # type: ignore[arg-type]
        if agent and agent.messages is not None:
            agent.messages += said_by(step.node.spec.type, result)

    def _cut_off(self, event: on.Event) -> None:
        for report in self._live.values():
            if report.status == "running" and not report.nests:
                report.status, report.attempts[-1].cut_off = "ready", True
                report.attempts[-1].ended_at = event.at if type(event) is on.Interrupted else None

    def _look_at(self, step: LiveStep, event: on.Event) -> None:
        """The machine has begun or ended the step, or has something else to say of it."""
        report = self._live.get(step)
        if report and step.state is ENDED:
            _conclude(report, step)
            self._end(step, event, own=False)
        elif not report and step.state is not ENDED and step.path and type(step) is not Loop:
            if self.run.batch and (step.path == "rows" or not step.path.startswith(self._prefix)):
                return
            path, row = step.path, row_of(step.path) if self.run.batch else None
            node = node_of(within_row(path) if row else path)
            nests = type(step) is not LiveStep
            self._live[step] = StepReport(path, node, row, nests, event.at, event.path or None)

    def _begin(self, report: StepReport, step: LiveStep) -> None:
        self._secrets.note(step)
        self._begun(report, step)

    def _end(self, step: LiveStep, event: on.Event, own: bool = True) -> None:
        report = self._live.pop(step)
        if report.started_at is None:
            self._begin(report, step)
        _close(report, event if own else on.Event(step.path, event.at))
        report.ended_at = event.at
        self._ended(report, step)


def _close(report: StepReport, event: on.Event) -> None:
    """Ends the last attempt, and the last wait."""
    if report.waits and report.waits[-1].ended_at is None:
        report.waits[-1].ended_at = event.at
    last = report.attempts[-1] if report.attempts else None
    if last and last.ended_at is None and not last.cut_off:
        last.ended_at = event.at
    if type(event) is on.Failed or type(event) is on.Retrying:
        if not last or last.error is not None or last.cut_off:
            # It failed before its module was called.
            report.attempts.append(last := Attempt(event.at, event.at))
        last.error, last.error_type = event.message, event.type
        last.traceback = event.traceback if isinstance(event, on.Failed) else ""


def _conclude(report: StepReport, step: LiveStep) -> None:
    """For a step that has ended with no event of its own."""
    batch, failure, whole = step.batch, step.failure, False
    if isinstance(step, Batch):
        if step.failures and not step.winners:
            index = min(step.failures)
            failure = step.failures[index].under(step.item_name(index))
        opened = report.started_at is not None and len(step.results) == len(step.items)
        whole = bool(step.winners) or (opened and not step.abandoned)
        report.output = list(step.output)
    elif isinstance(step, Nest) and batch:
        failure = batch.failures.get(step.index)
        whole, report.output = step.index not in batch.abandoned, batch.results[step.index]
    elif isinstance(step, Nest) and report.status == "running" and not step.inner:
        outputs = {**(step.scope.earlier or {}), **step.scope.outputs}
        whole, report.output = True, outputs.get(step.node.id)
    report.status = "failed" if failure else "succeeded" if whole else "stopped"
    report.error = failure.message if failure else None
