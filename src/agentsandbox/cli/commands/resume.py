"""`agentsandbox resume`."""

from functools import partial
from typing import Any

import click

from agentsandbox.cli.console import Console
from agentsandbox.cli.following import follow
from agentsandbox.cli.given import refuse_to_replace
from agentsandbox.cli.options import budget_option, moving_options, out_option, pipeline_option
from agentsandbox.cli.places import open_place


@click.command("resume")
@click.argument("run_id", metavar="RUN")
@pipeline_option
@budget_option
@out_option
@moving_options
@click.pass_obj
def command(
    console: Console,
    run_id: str,
    pipeline: str | None,
    budget: dict[str, Any],
    out: str | None,
    wait: bool,
    store: str | None,
) -> int:
    """Go on with a run that was interrupted, waits, or stopped at its limit or its budget.

    For a finished run it runs nothing, and prints and exits as that run did.
    """
    refuse_to_replace(out, pipeline)
    runs, hints = open_place(store)
    begin = partial(runs.resume, run_id, pipeline=pipeline, wait=wait, out=out, budget=budget)
    return follow(console, runs, begin, hints, wait)
