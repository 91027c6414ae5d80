"""`agentsandbox pipelines`."""

import asyncio
from difflib import unified_diff
from typing import Any

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.describing import columns, moment
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.options import SERVER, json_option, server_option
from agentsandbox.cli.places import chosen_server
from agentsandbox.cli.text import as_argument
from agentsandbox.client.api import Api
from agentsandbox.client.pipelines import Draft, Pipelines
from agentsandbox.client.shapes import revive
from agentsandbox.errors import Problem
from agentsandbox.runtime.references import is_pipeline_file

_NUMBER = click.IntRange(1)


@click.group("pipelines")
def command() -> None:
    """List, push, compare and roll back the pipelines of a server."""


@command.command("list")
@click.argument("name", required=False)
@server_option
@json_option
@click.pass_obj
def list_pipelines(console: Console, name: str | None) -> int:
    """List the pipelines, or the revisions of one."""
    pipelines, hints = _served()
    if name is None:
        listed = asyncio.run(pipelines.listed())
        found = listed["items"]
        console.say(*(f"warning: {it}" for it in revive(list[Problem], listed["problems"])))
    else:
        found = asyncio.run(pipelines.revisions(name))
    if console.json:
        console.show_json(found)
    elif found:
        console.show(*columns([["PIPELINE", "REVISION", "SAVED", "BY", ""], *map(_row, found)]))
    else:
        console.say(
            f"{hints.server} has no pipelines. To add one:", hints.pipelines("push", "FILE")
        )
    return exits.SUCCEEDED


@command.command("show")
@click.argument("name")
@click.argument("revision", type=_NUMBER, required=False)
@server_option
@json_option
@click.pass_obj
def show(console: Console, name: str, revision: int | None) -> int:
    """Print a pipeline's text, by default its latest."""
    found = asyncio.run(_served()[0].get(name, revision))
    if console.json:
        console.show_json(found)
    else:
        console.show(found["text"].removesuffix("\n"))
    return exits.SUCCEEDED


@command.command("push")
@click.argument("file")
@click.option(
    "--based-on",
    metavar="N",
    type=click.IntRange(0),
    help="Refuse unless this is the latest revision; 0 for a new pipeline.",
)
@server_option
@json_option
@click.pass_obj
def push(console: Console, file: str, based_on: int | None) -> int:
    """Save a file as its pipeline's next revision. Its imports are not sent."""
    pipelines, hints = _served()
    saved, new = asyncio.run(pipelines.push(Draft.read(file), based_on))
    name, number = saved["name"], saved["revision"]
    if console.json:
        console.show_json(saved)
    if not new:
        console.say(f'Revision {number} of "{name}" has this text already.')
        return exits.SUCCEEDED
    console.say(f'Saved revision {number} of "{name}".')
    if number > 1:
        console.say("To undo that:", hints.pipelines("rollback", name, str(number - 1)))
    return exits.SUCCEEDED


@command.command("diff")
@click.argument("which", metavar="FILE_OR_NAME")
@click.argument("a", type=_NUMBER, required=False)
@click.argument("b", type=_NUMBER, required=False)
@server_option
@click.pass_obj
def diff(console: Console, which: str, a: int | None, b: int | None) -> int:
    """Compare a revision with a file, or revision A of a pipeline with B.

    A revision that is left out is the latest. It exits with 1 if they differ.
    """
    pipelines, _ = _served()
    if is_pipeline_file(which) and b is None:
        text = asyncio.run(_against_file(pipelines, Draft.read(which), a))
    elif a is not None and not is_pipeline_file(which):
        later = b or asyncio.run(pipelines.find(which))[1]
        text = asyncio.run(pipelines.diff(which, a, later))
    else:
        raise click.UsageError("give FILE [REVISION], or NAME and one or two revisions.")
    if not text:
        console.say("They are the same.")
        return exits.SUCCEEDED
    console.show(text.removesuffix("\n"))
    return exits.FAILED


@command.command("rollback")
@click.argument("name")
@click.argument("revision", type=_NUMBER)
@server_option
@json_option
@click.pass_obj
def rollback(console: Console, name: str, revision: int) -> int:
    """Save an earlier revision's text as the next one."""
    saved = asyncio.run(_served()[0].rollback(name, revision))
    if console.json:
        console.show_json(saved)
    console.say(f'Saved revision {saved["revision"]} of "{name}", a copy of revision {revision}.')
    return exits.SUCCEEDED


def _served() -> tuple[Pipelines, Hints]:
    if not (server := chosen_server()):
        raise click.UsageError(f"it needs a server. Add --server URL, or set {SERVER}.")
    api = Api(server)
    return Pipelines(api), Hints(server=api.address.url)


def _row(it: dict[str, Any]) -> list[str]:
    notes = [f"a copy of {it['restores']}"] if it["restores"] else []
    notes += ["cannot run"] if it.get("runnable") is False else []
    return [it["name"], str(it["revision"]), moment(it["time"]), it["author"], ", ".join(notes)]


async def _against_file(pipelines: Pipelines, draft: Draft, revision: int | None) -> str:
    served = await pipelines.get(draft.name, revision)
    old, new = (text.removeprefix("\ufeff").splitlines() for text in (served["text"], draft.text))
    names = (f"revision {served['revision']}", as_argument(draft.file))
    return "\n".join(unified_diff(old, new, *names, lineterm=""))
