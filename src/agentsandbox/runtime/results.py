"""How a run stands when it stops, for its caller."""

from dataclasses import dataclass, field
from typing import Any

from agentsandbox.engine.events import Refused
from agentsandbox.engine.unfinished import failures_inside, written_so_far
from agentsandbox.errors import RunCancelled, RunFailed, RunOverBudget, RunStopped, RunWaiting
from agentsandbox.modules.usage import NOTHING, Spending
from agentsandbox.observe.redaction import known_secrets, mask, without_secrets
from agentsandbox.runtime.letters import Question
from agentsandbox.runtime.parking import question_of, waiting_steps, wake_time
from agentsandbox.runtime.row_results import RowResults
from agentsandbox.runtime.run import Run
from agentsandbox.stores import Status
from agentsandbox.values import snapshot, to_json

_ERRORS_SHOWN = 10


@dataclass(slots=True)
class RunResult:
    run_id: str
    status: Status
    context: Any
    """The final context or the `output`; of a run that has not succeeded, what it has written."""
    errors: list[str] = field(default_factory=list)
    traceback: str = ""
    """Of the first failure, if the user's own code raised it."""
    rows: RowResults | None = None
    out: str | None = None
    """The file that the rows were written to."""
    questions: list[Question] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)
    """The names that steps wait for."""
    wake_at: float | None = None
    """When time alone will move a waiting run, in seconds since the epoch."""
    spent: Spending = NOTHING
    """On paid calls, since the run began."""
    refusal: Refused | None = None
    """If a budget has stopped the run. Its status is then `partial`."""

    def unwrap(self) -> Any:
        """The context, or a batch's rows. Raises a `RunStopped` unless the run has succeeded."""
        status = self.status
        if self.refusal:
            advice = (
                "Resume it with a larger budget"
                if self.refusal.enough is not None
                else "Give it prices, and resume the run"
            )
            message = f'Run "{self.run_id}" has stopped: {self.refusal.cause}. {advice}.'
            raise RunOverBudget(
                mask(message), self.run_id, self.errors, self.context, self.rows or ()
            )
        if status in ("partial", "waiting") and self.rows and self.rows.counts()["failed"]:
            status = "failed"
        if status in ("succeeded", "partial"):
            return self.context if self.rows is None else list(self.rows)
        kind, text = _STOPS.get(status, (RunStopped, "was interrupted, and can be resumed"))
        lines = self.errors[:_ERRORS_SHOWN]
        if more := len(self.errors) - len(lines):
            lines.append(f"… {more} more")
        causes = ": " + "\n  ".join(lines) if lines and kind is RunFailed else "."
        message = f'Run "{self.run_id}" {text}{causes}'
        error = kind(mask(message), self.run_id, self.errors, self.context, self.rows or ())
        if isinstance(error, RunWaiting):
            error.questions = self.questions
        if self.traceback:
            error.add_note(f"\n{mask(self.traceback).rstrip()}")
        raise error


_STOPS: dict[Status, tuple[type[RunStopped], str]] = {
    "failed": (RunFailed, "failed"),
    "cancelled": (RunCancelled, "was cancelled"),
    "waiting": (RunWaiting, "is waiting"),
}


def result_of(run: Run, status: Status) -> RunResult:
    machine, rows = run.machine, None if run.rows is None else RowResults(run)
    if ending := machine.ending:
        context = snapshot(ending.result)
        result = RunResult(run.id, status, context, list(ending.errors), ending.traceback, rows)
        if run.ledger:
            result.spent = run.ledger.total
        return result
    frame = machine.root.inner
    scope, view = (frame.scope, frame.final_view()) if frame else (machine.root.scope, ())
    failures = failures_inside(machine.root)
    errors = [*scope.errors(view), *(text for failure in failures for text in failure.messages)]
    context = snapshot(written_so_far(frame) if frame else scope.listing(view))
    result = RunResult(
        run.id, status, context, errors, failures[0].traceback if failures else "", rows
    )
    waiting = waiting_steps(run)
    result.questions = [found for step in waiting if (found := question_of(run, step))]
    result.signals = list({name: None for step in waiting if (name := step.wait["signal"])})
    result.wake_at = wake_time(run)
    if run.ledger:
        result.spent = run.ledger.total
        if status == "partial" and (refusal := run.ledger.refusal):
            result.refusal = refusal
            result.errors.append(f"{refusal.path}: {refusal.cause}")
    return result


def write_rows(result: RunResult, out: str) -> None:
    from agentsandbox.tables import write_table

    assert result.rows is not None
    cleaned = (without_secrets(to_json(row)) for row in result.rows)
    rows = cleaned if known_secrets() else result.rows
    write_table(out, result.rows.columns(), rows)
    result.out = out
