"""`agentsandbox schema`."""

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.runtime.inspection.catalogue import available, pipeline_schema


@click.command("schema")
@click.argument("file", required=False)
@click.pass_obj
def command(console: Console, file: str | None) -> int:
    """Print the JSON Schema of pipeline files, for editors.

    It has the config of each module type; with FILE, also of those that the pipeline imports.
    """
    console.reserve_output()
    console.show_json(pipeline_schema(available(file)), indent=2)
    return exits.SUCCEEDED
