"""Carries runs on, once an answer or a signal has been recorded."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.endings import Stop, report, say_ending
from agentsandbox.cli.following import to_its_stop
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.places import Place
from agentsandbox.errors import AgentSandboxError, PipelineError
from agentsandbox.observe.redaction import mask

_WORST_FIRST = (exits.INTERRUPTED, exits.FAILED, exits.WAITING, exits.SUCCEEDED)


def carry_on(console: Console, runs: Place, run_id: str, hints: Hints, wait: bool) -> int:
    if stop := _move(console, runs, run_id, hints, wait):
        return report(console, stop, hints)
    if console.json:
        console.show_json(_bare(run_id, "running"))
    return exits.SUCCEEDED


def carry_all_on(
    console: Console, runs: Place, run_ids: Sequence[str], hints: Hints, wait: bool
) -> tuple[int, list[dict[str, Any]]]:
    """The worst exit code, and each run as JSON. A run that cannot go on holds up no other."""
    codes, results = dict[str, int](), dict[str, dict[str, Any]]()
    # Staying for one run at once would keep the others from their answers.
    queue = [(run_id, wait and len(run_ids) == 1) for run_id in run_ids]
    for run_id, stays in queue:
        codes[run_id], results[run_id] = exits.SUCCEEDED, _bare(run_id, "running")
        try:
            stop = _move(console, runs, run_id, hints, stays)
        except AgentSandboxError as error:
            console.say(mask(str(error)), *getattr(error, "__notes__", ()))
            codes[run_id], results[run_id] = exits.FAILED, _bare(run_id, "error", mask(str(error)))
            continue
        if not stop:
            continue
        codes[run_id], results[run_id] = stop.code, stop.as_json()
        if wait and not stays and not stop.interrupted and stop.result.status == "waiting":
            queue.append((run_id, True))
        elif console.json or (len(run_ids) > 1 and stop.counts is None):
            say_ending(console, stop, hints)
        else:
            report(console, stop, hints)
        if stop.interrupted:
            for left in (each for each in run_ids if each not in codes):
                console.say(f"Run {left} has its answers too:\n{hints.on_run('resume', left)}")
            codes[run_id] = exits.INTERRUPTED
            break
    code = min(codes.values(), key=_WORST_FIRST.index, default=exits.SUCCEEDED)
    return code, list(results.values())


def _move(console: Console, runs: Place, run_id: str, hints: Hints, wait: bool) -> Stop | None:
    try:
        stop = to_its_stop(console, runs, partial(runs.carry_on, run_id, wait=wait), hints, wait)
    except PipelineError as error:
        error.add_note("What you sent is recorded. Once that is mended, type:")
        error.add_note(hints.on_run("resume", run_id))
        raise
    if not stop and not console.quiet:
        console.say(f"Run {run_id} is going on in another process, which will take it from here.")
    return stop


def _bare(run_id: str, status: str, *errors: str) -> dict[str, Any]:
    return {"run_id": run_id, "status": status, "context": {}, "errors": list(errors)}
