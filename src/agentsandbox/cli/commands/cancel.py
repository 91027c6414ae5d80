"""`agentsandbox cancel`."""

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.describing import shown
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import broker_option, json_option, place_options
from agentsandbox.cli.places import open_place


@click.command("cancel")
@click.argument("run_id", metavar="RUN")
@place_options
@broker_option
@json_option
@click.pass_obj
def command(console: Console, run_id: str, store: str | None) -> int:
    """Stop a run for good, in whichever process it is.

    It exits with 0 once the run is cancelled, and with 1 if it had already ended otherwise.
    """
    runs, _ = open_place(store)
    result = using(runs, runs.cancel(run_id))
    if console.json:
        data = {"run_id": run_id, "status": result.status}
        console.show_json(data | shown({"context": result.context, "errors": result.errors}))
    if result.status == "cancelled":
        console.say(f"Run {run_id} is cancelled.")
        return exits.SUCCEEDED
    console.say(f"Run {run_id} had already {result.status}, so there was nothing to cancel.")
    return exits.FAILED
