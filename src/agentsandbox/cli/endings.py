"""Says how a run has stopped, and what to type next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.describing import (
    cause_lines,
    example_answer,
    moment,
    rows_summary,
    shown,
    spending,
)
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.text import counted, duration, one_line
from agentsandbox.engine.events import Refused
from agentsandbox.modules.usage import spell_cost
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.inspection.plain import result_as_json
from agentsandbox.runtime.inspection.reports import Cause, RunReport
from agentsandbox.runtime.results import RunResult

_ENDINGS = {
    "succeeded": ("succeeded", exits.SUCCEEDED),
    "partial": ("stopped at its limit", exits.SUCCEEDED),
    "failed": ("failed", exits.FAILED),
    "cancelled": ("was cancelled", exits.FAILED),
    "waiting": ("is waiting", exits.WAITING),
    "interrupted": ("was interrupted", exits.INTERRUPTED),
    "running": ("goes on at the server", exits.INTERRUPTED),
}
_MOST_SIGNALS = 5


@dataclass(slots=True)
class Stop:
    """A run, as this process has left it."""

    result: RunResult
    counts: Counter[str] | None
    causes: Sequence[Cause]
    seconds: float
    interrupted: bool
    """By Ctrl-C. A run that was only waiting is stored as `waiting` all the same."""

    @property
    def code(self) -> int:
        if self.interrupted and self.result.status == "waiting":
            return exits.INTERRUPTED
        if self.result.refusal:
            return exits.FAILED
        return exit_code(self.result.status, self.counts)

    def as_json(self) -> dict[str, Any]:
        return result_as_json(self.result, self.counts)


def report(console: Console, stop: Stop, hints: Hints) -> int:
    """Prints the result and the ending, and gives the exit code."""
    if console.json:
        console.show_json(stop.as_json())
    elif stop.counts is not None:
        console.show(_summary(stop.counts, stop.result.out))
    elif stop.result.status == "succeeded":
        _show_value(console, shown(stop.result.context))
    say_ending(console, stop, hints)
    return stop.code


def say_ending(console: Console, stop: Stop, hints: Hints) -> None:
    if stop.result.traceback and stop.code == exits.FAILED:
        console.say(mask(stop.result.traceback).rstrip(), "")
    if stop.code != exits.SUCCEEDED or not console.quiet:
        result, failed = stop.result, bool(stop.counts and stop.counts["failed"])
        console.say(
            _headline(result, stop.seconds),
            *cause_lines(stop.causes),
            *next_steps(result.run_id, result.status, failed, result, hints),
        )
        if result.status == "running":
            console.say(*_how_to_follow(result, hints))
        elif stop.counts and not (result.out or result.refusal or result.status == "interrupted"):
            console.say(*_how_to_save(result, hints))


def exit_code(status: str, counts: Counter[str] | None) -> int:
    if counts and status != "interrupted":
        if counts["failed"]:
            return exits.FAILED
        if counts["waiting"] and status == "partial":
            return exits.WAITING
    return _ENDINGS[status][1]


def _show_value(console: Console, value: Any) -> None:
    if isinstance(value, str):
        console.show(value.removesuffix("\n"))
    else:
        console.show_json(value, indent=2)


def _summary(counts: Counter[str], out: str | None) -> str:
    if not out:
        return rows_summary(counts)
    path, here = Path(out), Path.cwd()
    written = path.relative_to(here) if path.is_relative_to(here) else path
    return f"{rows_summary(counts)} Written to {written}"


def _headline(result: RunResult, seconds: float) -> str:
    took = duration(seconds) + (f", {spending(result.spent)}" if result.spent else "")
    if result.refusal:
        return f"Run {result.run_id} was stopped by its budget ({took}):"
    headline = f"Run {result.run_id} {_ENDINGS[result.status][0]} ({took})"
    if result.status == "succeeded" and result.errors:
        return f"{headline}, with {counted(len(result.errors), 'error')} that on_error handled:"
    if result.status in ("waiting", "partial") and result.errors:
        return f"{headline}, with {counted(len(result.errors), 'error')}:"
    return f"{headline}{':' if result.errors else '.'}"


def next_steps(
    run_id: str, status: str, rows_failed: bool, waits: RunResult | RunReport, hints: Hints
) -> Iterator[str]:
    if status == "succeeded":
        return
    if not hints.durable:
        advice = " (--wait stays for its sleeps)" if waits.wake_at else ""
        yield f"It was kept only in memory, so it cannot go on. To start it again{advice}:"
        yield hints.again()
    elif status == "cancelled":
        if hints.start:
            yield f"To redo it, start a new run:\n{hints.again()}"
        else:
            yield f"To start a new run from a step of it:\n{hints.on_run('fork', run_id, *_FROM)}"
    else:
        if status == "failed" or (rows_failed and status != "running"):
            yield f"To see what failed:\n{hints.on_run('show', run_id, '--failed')}"
            yield f"Once the cause is mended, redo only that:\n{hints.on_run('retry', run_id)}"
        yield from _what_it_waits_for(run_id, waits, hints)
        if waits.refusal:
            yield from _past_the_budget(run_id, waits.refusal, hints)
        elif status in ("partial", "interrupted"):
            yield "To do the rest:" if status == "partial" else "To go on:"
            yield hints.on_run("resume", run_id)


_FROM = ("--from", "STEP")


def _past_the_budget(run_id: str, refusal: Refused, hints: Hints) -> Iterator[str]:
    node = f",node={refusal.node}" if refusal.node else ""
    if refusal.enough is None:
        yield f'Give the node "prices" in its file, and go on:\n{hints.on_run("resume", run_id)}'
        yield "Or go on with no limit on cost:"
        amount = "none"
    else:
        yield 'To go on with no finished step repeated, raise "budget" in its file and resume, or:'
        tokens = refusal.limit == "tokens"
        amount = str(int(refusal.enough) or 100_000) if tokens else spell_cost(refusal.enough or 1)
    yield hints.on_run("resume", run_id, "--budget", f"{refusal.limit}={amount}{node}")


def _what_it_waits_for(run_id: str, waits: RunResult | RunReport, hints: Hints) -> Iterator[str]:
    if len(questions := waits.questions) == 1:
        yield f"1 question is open: {one_line(mask(questions[0].ask), 200)}"
        yield hints.command("answer", *example_answer(questions[0]))
    elif questions:
        sheet = _unused_name("review")
        yield f"{len(questions):,} questions are open. To list them, and to answer one:"
        yield hints.on_run("inbox", run_id)
        yield hints.command("answer", *example_answer(questions[0]))
        yield "Or to answer them in a spreadsheet:"
        yield hints.on_run("inbox", run_id, "--out", sheet)
        yield hints.command("answer", "--from", sheet)
    for name in waits.signals[:_MOST_SIGNALS]:
        yield f'It waits for the signal "{mask(name)}". To send it, with any KEY=VALUE after it:'
        yield hints.command("signal", run_id, mask(name))
    if len(waits.signals) > _MOST_SIGNALS:
        yield f"It waits for {counted(len(waits.signals) - _MOST_SIGNALS, 'other signal')} too."
    if waits.wake_at:
        what = "A wait expires, or a sleep ends," if questions or waits.signals else "It sleeps"
        yield f"{what} {'at' if questions or waits.signals else 'until'} {moment(waits.wake_at)}."
        then = "The server goes on with it then. To" if hints.server else "Resume it then, or"
        yield f"{then} stay for it:\n{hints.on_run('resume', run_id, '--wait')}"


def _how_to_follow(result: RunResult, hints: Hints) -> Iterator[str]:
    yield "To follow it again, or to do the rest if it has stopped by then:"
    yield hints.on_run("resume", result.run_id, *(["--out", result.out] if result.out else []))
    yield f"To stop it:\n{hints.on_run('cancel', result.run_id)}"


def _how_to_save(result: RunResult, hints: Hints) -> Iterator[str]:
    if not hints.durable:
        yield "The rows' results were not kept. To keep them, add --out FILE."
    else:
        rest = "do the rest and " if result.status == "partial" else ""
        yield f"To {rest}write the rows' results to a file, with no row done twice:"
        yield hints.on_run("resume", result.run_id, "--out", _unused_name("results"))


def _unused_name(stem: str) -> str:
    """A pasted hint must not replace a file."""
    name, number = f"{stem}.csv", 1
    while Path(name).exists():
        name = f"{stem}-{(number := number + 1)}.csv"
    return name
