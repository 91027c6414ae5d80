"""`agentsandbox signal`."""

from collections.abc import Sequence

import click

from agentsandbox.cli.carrying import carry_on
from agentsandbox.cli.console import Console
from agentsandbox.cli.given import split_pairs
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import by_option, moving_options
from agentsandbox.cli.places import open_place


@click.command("signal")
@click.argument("run_id", metavar="RUN")
@click.argument("name")
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1)
@by_option
@moving_options
@click.pass_obj
def command(
    console: Console,
    run_id: str,
    name: str,
    pairs: Sequence[str],
    by: str | None,
    wait: bool,
    store: str | None,
) -> int:
    """Send a signal to a run, and carry the run on.

    A signal that comes early is kept until a step waits for it.
    """
    if "=" in name:
        raise click.UsageError(f'the name of the signal must come before "{name}".')
    runs, hints = open_place(store)
    using(runs, runs.signal(run_id, name, split_pairs(pairs, ""), by=by, text=True))
    if not console.quiet:
        console.say(f'Recorded the signal "{name}". It is kept until a step waits for it.')
    return carry_on(console, runs, run_id, hints, wait)
