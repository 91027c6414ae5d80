"""`agentsandbox prune`."""

from collections.abc import Sequence
from dataclasses import asdict

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.listing import run_table, using
from agentsandbox.cli.options import json_option, name_option, place_options
from agentsandbox.cli.places import open_place
from agentsandbox.cli.text import counted
from agentsandbox.definition.forms import DURATION, Mistake
from agentsandbox.runtime.inspection.plain import run_as_json
from agentsandbox.stores import FINISHED, Status


@click.command("prune")
@click.option(
    "--older-than",
    "age",
    metavar="AGE",
    help="How long ago they finished, such as 12h or 7d; 0 for all. By default 30d.",
)
@name_option
@click.option(
    "--status",
    "statuses",
    type=click.Choice(sorted(FINISHED)),
    multiple=True,
    help="Only runs with this status; repeatable.",
)
@click.option("--conversations", is_flag=True, help="Delete agents' idle conversations, not runs.")
@click.option("--conversation", metavar="ID", help="Delete this one, of any age; needs --name.")
@click.option("--dry-run", is_flag=True, help="List them, and delete nothing.")
@place_options
@json_option
@click.pass_obj
def command(
    console: Console,
    age: str | None,
    name: str | None,
    statuses: Sequence[Status],
    conversations: bool,
    conversation: str | None,
    dry_run: bool,
    store: str | None,
) -> int:
    """Delete old finished runs. An unfinished run is never deleted."""
    if age is None:
        age = "30d" if conversation is None else "0"
    seconds = _seconds(age)
    runs, _ = open_place(store)
    if conversations or conversation is not None:
        if statuses:
            raise click.UsageError("--status is for runs, and a conversation has none.")
        idle = runs.prune_conversations(
            seconds, name=name, conversation=conversation, dry_run=dry_run
        )
        gone = using(runs, idle)
        if console.json:
            console.show_json([asdict(each) for each in gone])
        done = "Without --dry-run, this would delete" if dry_run else "Deleted"
        console.say(f"{done} {counted(len(gone), 'conversation')}.")
        return exits.SUCCEEDED
    work = runs.prune(seconds, name=name, statuses=statuses or FINISHED, dry_run=dry_run)
    found = using(runs, work)
    if console.json:
        console.show_json([run_as_json(info) for info in found])
    elif found and dry_run:
        console.show(*run_table(found))
    if not found:
        which = "such run" if name or statuses else "run"
        console.say(f"No {which} finished more than {age} ago. --older-than sets that age.")
    elif dry_run:
        console.say(f"Without --dry-run, this would delete {counted(len(found), 'run')}.")
    else:
        console.say(f"Deleted {counted(len(found), 'finished run')}.")
    return exits.SUCCEEDED


def _seconds(age: str) -> float:
    if age in ("0", "0s", "0m", "0h", "0d"):
        return 0
    # A bare 30 would be seconds, where days were surely meant.
    if age[-1:].isalpha():
        try:
            return float(DURATION.read(age))
        except Mistake:
            pass
    remedy = "Write a number and a unit, such as 90m, 12h or 7d; or 0 for all."
    raise click.UsageError(f'--older-than "{age}" is not an age. {remedy}')
