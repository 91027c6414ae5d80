"""`agentsandbox runs`."""

from collections.abc import Sequence
from typing import get_args

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.listing import run_table, using
from agentsandbox.cli.options import json_option, name_option, place_options
from agentsandbox.cli.places import open_place
from agentsandbox.runtime.inspection.plain import run_as_json
from agentsandbox.stores import RunInfo, Status

_SHOWN = 30


@click.command("runs")
@name_option
@click.option(
    "--status",
    "statuses",
    type=click.Choice(get_args(Status)),
    multiple=True,
    help="Only runs with this status; repeatable.",
)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0),
    help=f"At most this many; 0 for all. By default {_SHOWN}, and all with --json.",
)
@place_options
@json_option
@click.pass_obj
def command(
    console: Console,
    name: str | None,
    statuses: Sequence[Status],
    limit: int | None,
    store: str | None,
) -> int:
    """List runs, newest first."""
    runs, _ = open_place(store)
    most = (_SHOWN if limit is None and not console.json else limit) or None

    async def listed() -> tuple[list[RunInfo], set[str]]:
        found = await runs.find(name=name, statuses=statuses, limit=most and most + 1)
        return found, {info.id for info in found[:most] if await runs.is_over_budget(info)}

    found, over_budget = using(runs, listed())
    if console.json:
        console.show_json([run_as_json(info, info.id in over_budget) for info in found[:most]])
    elif found:
        console.show(*run_table(found[:most], over_budget))
        if most and len(found) > most:
            console.say("There are older ones. To list them all, add: --limit 0")
    else:
        console.say(f"There are no {'such ' if name or statuses else ''}runs in {runs.store.url}.")
    return exits.SUCCEEDED
