"""`agentsandbox fork`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from agentsandbox.cli.console import Console
from agentsandbox.cli.following import follow
from agentsandbox.cli.given import refuse_to_replace, split_pairs
from agentsandbox.cli.options import (
    budget_option,
    moving_options,
    out_option,
    pipeline_option,
    row_options,
)
from agentsandbox.cli.places import open_place


@click.command("fork")
@click.argument("run_id", metavar="RUN")
@click.option(
    "--from", "step", metavar="STEP", required=True, help="A node's id, or a path from `show`."
)
@row_options
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="A value to change.")
@click.option("--id", "new_id", metavar="RUN", help="Name the new run.")
@pipeline_option
@budget_option
@out_option
@moving_options
@click.pass_obj
def command(
    console: Console,
    run_id: str,
    step: str,
    row: int | None,
    key: str | None,
    pairs: Sequence[str],
    new_id: str | None,
    pipeline: str | None,
    budget: dict[str, Any],
    out: str | None,
    wait: bool,
    store: str | None,
) -> int:
    """Start a new run from the state before a step of another.

    \b
    agentsandbox fork RUN --from route --set threshold=0.8
    agentsandbox fork RUN --from classify --row 7
    """
    refuse_to_replace(out, pipeline)
    runs, hints = open_place(store)
    begin = partial(
        runs.fork,
        run_id,
        step,
        split_pairs(pairs),
        row=row,
        key=key,
        text=True,
        new_run_id=new_id,
        pipeline=pipeline,
        wait=wait,
        out=out,
        budget=budget,
    )
    return follow(console, runs, begin, hints, wait)
