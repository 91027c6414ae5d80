"""`agentsandbox show`."""

from collections.abc import Sequence
from typing import get_args

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.drawing.report import report_lines
from agentsandbox.cli.endings import next_steps
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import json_option, place_options, row_options
from agentsandbox.cli.places import open_place
from agentsandbox.runtime.inspection.plain import report_as_json
from agentsandbox.runtime.inspection.reports import StepStatus

_SHOWN, _IN_JSON = 30, 1000


@click.command("show")
@click.argument("run_id", metavar="RUN")
@click.option("--step", metavar="STEP", help="A node's id or a path: in full, with its context.")
@row_options
@click.option("--failed", is_flag=True, help="Only the steps that failed.")
@click.option(
    "--status",
    "statuses",
    type=click.Choice(get_args(StepStatus)),
    multiple=True,
    help="Only steps with this status; repeatable.",
)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0),
    help=f"At most this many steps; 0 for all. By default {_SHOWN}, and {_IN_JSON} with --json.",
)
@place_options
@json_option
@click.pass_obj
def command(
    console: Console,
    run_id: str,
    step: str | None,
    row: int | None,
    key: str | None,
    failed: bool,
    statuses: Sequence[StepStatus],
    limit: int | None,
    store: str | None,
) -> int:
    """Show a run: each step's input, output, attempts and error.

    It works while the run is going, and runs none of your code. For a batch it shows a summary,
    until you choose steps.

    \b
    agentsandbox show RUN --failed
    agentsandbox show RUN --row 7 --step classify
    """
    runs, hints = open_place(store)
    statuses = [*statuses, "failed"] if failed else statuses
    most = (_IN_JSON if console.json else _SHOWN) if limit is None else limit or None
    work = runs.show(run_id, step=step, row=row, key=key, statuses=statuses, limit=most)
    report = using(runs, work)
    if console.json:
        console.show_json(report_as_json(report))
        return exits.SUCCEEDED
    chosen = bool(statuses) or (step, row, key, limit) != (None,) * 4
    with_steps = chosen or report.rows is None
    console.show(*report_lines(report, with_steps))
    if not with_steps:
        console.say(f"To see the steps of a row:\n{hints.on_run('show', run_id, '--row', '1')}")
    elif not report.matched and chosen:
        console.say("No step matches.")
    elif report.matched > len(report.steps):
        console.say(f"These are {len(report.steps)} of {report.matched:,}; --limit 0 shows all.")
    if step and len(report.steps) > 1:
        how = "add --row N or name its path" if report.rows else "name its path"
        console.say(f"To see the context of one of them, {how}.")
    if not chosen:
        rows_failed = bool(report.rows and report.rows.get("failed"))
        console.say(*next_steps(run_id, report.info.status, rows_failed, report, hints))
    return exits.SUCCEEDED
