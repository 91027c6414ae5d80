"""A run's report as lines of text."""

import json
from collections.abc import Iterator
from typing import Any

from agentsandbox.cli.describing import (
    brief,
    cause_lines,
    columns,
    moment,
    rows_summary,
    shown,
    spending,
    spending_in_full,
    tally,
)
from agentsandbox.cli.text import duration, one_line
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.inspection.reports import Attempt, Pause, RunReport, StepReport

_WIDTH = 160


def report_lines(report: RunReport, with_steps: bool) -> Iterator[str]:
    info, full = report.info, report.seen_by is not None
    name = f"{info.name}, revision {report.revision}" if report.revision else info.name
    status = f"{info.status}, stopped by its budget" if report.refusal else info.status
    yield f"Run {info.id} of {name}: {status}. Started {moment(info.created_at)}."
    if report.code_changed:
        yield "Its modules' code has changed since it began, and it has gone on with the new code."
    if report.incomplete:
        yield f"Only its first part can be read: {mask(report.incomplete)}"
    if not full:
        yield from [] if report.rows is None else [rows_summary(report.rows)]
        yield from cause_lines(report.causes)
        yield from [f"Spent {spending_in_full(report.spent)}."] if report.spent else []
    if not full and (not with_steps or report.matched > len(report.steps)):
        yield ""
        spent = {node: spending(each) for node, each in report.spent_by_node.items()}
        yield from columns(
            [[node, tally(counts), spent.get(node, "")] for node, counts in report.nodes.items()]
        )
    for step in report.steps if with_steps else ():
        yield ""
        yield from _step_lines(step, full)
    if full:
        yield ""
        yield f"The context as it saw it: {_whole(report.context)}"


def _step_lines(step: StepReport, full: bool) -> Iterator[str]:
    name = step.path
    if step.row:
        own = step.path.partition("/")[2]
        name = f"row {step.row}, {own}" if own else f"row {step.row}"
    took = ""
    if step.started_at is not None and step.ended_at is not None:
        took = f" in {duration(step.ended_at - step.started_at)}"
    yield f"{name}: {step.status}{took}"
    values = [("input" if step.input_known else "input, as written", step.input)]
    for label, value in values + ([("output", step.output)] if step.status == "succeeded" else []):
        text = _whole(value).replace("\n", "\n  ") if full else brief(value, _WIDTH)
        yield f"  {label}: {text}"
    if step.spent:
        yield f"  spent: {spending_in_full(step.spent)}"
    if full or len(step.attempts) > 1 or any(each.cut_off for each in step.attempts):
        for number, attempt in enumerate(step.attempts, 1):
            yield f"  attempt {number}: {_attempt(attempt)}"
    for pause in step.waits:
        yield from _pause_lines(pause)
    if error := step.error or (step.attempts and step.attempts[-1].error):
        yield f"  error: {mask(error)}".replace("\n", "\n    ")
    if full and (traces := [each.traceback for each in step.attempts if each.traceback]):
        yield f"    {mask(traces[-1]).rstrip()}".replace("\n", "\n    ")


def _whole(value: Any) -> str:
    return json.dumps(shown(value), ensure_ascii=False, indent=2)


def _attempt(attempt: Attempt) -> str:
    parts = [moment(attempt.started_at)]
    if attempt.ended_at is not None:
        parts.append(duration(attempt.ended_at - attempt.started_at))
    if attempt.cut_off:
        parts.append("cut off")
    if attempt.error is not None:
        parts.append(f"{attempt.error_type}: {one_line(mask(attempt.error), _WIDTH)}")
    return ", ".join(parts) + (" (before a retry of the run)" if attempt.voided else "")


def _pause_lines(pause: Pause) -> Iterator[str]:
    if pause.ask is not None:
        yield f"  asked {pause.question_id}: {one_line(mask(pause.ask), _WIDTH)}"
    elif pause.signal is not None:
        yield f'  signal: "{mask(pause.signal)}", awaited from {moment(pause.since)}'
    elif pause.until:
        yield f"  sleep: until {moment(pause.until)}"
    if pause.expired and pause.until:
        yield f"  expired at {moment(pause.until)}"
    elif pause.sent_at is not None:
        verb = "sent" if pause.ask is None else "answered"
        yield f"  {verb} by {pause.by} at {moment(pause.sent_at)}"
