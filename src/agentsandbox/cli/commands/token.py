"""`agentsandbox token`."""

from dataclasses import asdict

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.describing import columns, moment
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import json_option, store_option
from agentsandbox.runs import Runs
from agentsandbox.server.tokens import ROLES, Role, Tokens


@click.group("token")
def command() -> None:
    """Make, list and revoke the tokens of the servers on a store."""


@command.command("create")
@click.argument("name")
@click.option(
    "--role", type=click.Choice(ROLES), default="view", show_default=True, help="What it may do."
)
@store_option
@click.pass_obj
def create(console: Console, name: str, role: Role, store: str | None) -> int:
    """Print a new token, once. NAME is recorded with its answers and its edits."""
    runs = Runs(store)
    console.show(using(runs, Tokens(runs.store).create(name, role)))
    return exits.SUCCEEDED


@command.command("list")
@store_option
@json_option
@click.pass_obj
def list_tokens(console: Console, store: str | None) -> int:
    """List the tokens' names and roles."""
    runs = Runs(store)
    holders = using(runs, Tokens(runs.store).holders())
    if console.json:
        console.show_json(list(map(asdict, holders)))
    elif holders:
        rows = [[each.name, each.role, moment(each.created_at or 0)] for each in holders]
        console.show(*columns([["NAME", "ROLE", "CREATED"], *rows]))
    else:
        console.say(f"There are no tokens in {runs.store.url}.")
    return exits.SUCCEEDED


@command.command("revoke")
@click.argument("name")
@store_option
@click.pass_obj
def revoke(console: Console, name: str, store: str | None) -> int:
    """Make every server refuse a token from now on."""
    runs = Runs(store)
    using(runs, Tokens(runs.store).revoke(name))
    console.say(f'Revoked the token "{name}".')
    return exits.SUCCEEDED
