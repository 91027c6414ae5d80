"""`agentsandbox modules`."""

import asyncio
import json
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.options import SERVER, json_option, server_option
from agentsandbox.cli.places import chosen_server
from agentsandbox.cli.text import as_argument
from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.runtime.inspection.catalogue import ConfigField, Entry, available, describe


@click.command("modules")
@click.argument("file", required=False)
@click.option("--type", "name", metavar="NAME", help="Show all about one type.")
@server_option
@json_option
@click.pass_obj
def command(console: Console, file: str | None, name: str | None) -> int:
    """List the module types, and the config that they take.

    With FILE, also those that the pipeline imports. With a server, those that it has.
    """
    console.reserve_output()
    if file is not None and file in ModuleRegistry.names():
        raise click.UsageError(f'"{file}" is a type, not a file. Write: --type {file}')
    if file is not None and click.get_current_context().meta[SERVER]:
        raise click.UsageError("give either FILE or --server.")
    if server := chosen_server() if file is None else None:
        entries = _served(server, name)
    else:
        modules = available(file)
        entries = [describe(module) for module in (modules if name is None else [_named(name)])]
    if console.json:
        console.show_json(list(map(asdict, entries)), indent=2)
    elif name is not None:
        console.show(*_details(entries[0]))
    else:
        console.show(*_listing(entries))
        words = [] if file is None else [as_argument(file)]
        more = Hints(server=server, start=["modules", *words]).again("--type", "router")
        console.say(f"\nFor more on one:\n{more}")
    return exits.SUCCEEDED


def _served(server: str, name: str | None) -> list[Entry]:
    from agentsandbox.client.api import Api
    from agentsandbox.client.shapes import revive

    entries: list[Entry] = revive(list[Entry], asyncio.run(Api(server).get("modules")))
    if name is None:
        return entries
    if found := [it for it in entries if name in (it.name, it.name.partition("@")[0])]:
        return found[-1:]
    remedy = did_you_mean(name, (it.name for it in entries), "Leave out --type to list them.")
    raise InputError(Problem(f'no module type is called "{name}".', remedy))


def _named(name: str) -> ModuleType:
    try:
        return ModuleRegistry.resolve(name)
    except KeyError:
        advice = "For a type of your own, also name the pipeline that imports it."
        remedy = did_you_mean(name, ModuleRegistry.names(), advice)
        raise InputError(Problem(f'no module type is called "{name}".', remedy)) from None


def _listing(entries: Sequence[Entry]) -> Iterator[str]:
    own = [entry for entry in entries if not entry.builtin]
    builtin = [entry for entry in entries if entry.builtin]
    width = max(len(entry.name) for entry in entries)
    indent = " " * (width + 4)
    for heading, group in (("Built in:", builtin), ("\nImported or installed:", own)):
        if group:
            yield heading
        for entry in group:
            yield _wrapped(entry.summary, f"  {entry.name:{width}}  ", indent)
            if entry.config:
                keys = ", ".join(field.name for field in entry.config)
                yield _wrapped(keys, f"{indent}config: ", f"{indent}  ")


def _details(entry: Entry) -> Iterator[str]:
    yield f"{entry.name}: {entry.description or entry.summary}".rstrip(": ")
    yield ""
    if not entry.config:
        yield "Its config may hold any keys." if entry.open else "It takes no config."
        return
    yield "config:"
    for field in entry.config:
        yield f"  {field.name}: {field.type}  ({_need(field)})"
        if field.description:
            yield _wrapped(field.description, " " * 6, " " * 6)
    if entry.open:
        yield "  and any other keys"


def _need(field: ConfigField) -> str:
    if field.required:
        return "required, here or in the context" if field.from_context else "required"
    default = json.dumps(field.default, ensure_ascii=False)
    need = "optional" if field.default is None else f"default {default}"
    return f"{need}; may come from the context" if field.from_context else need


def _wrapped(text: str, first: str, rest: str) -> str:
    width = max(min(shutil.get_terminal_size((100, 24)).columns, 100), len(first) + 20)
    lines = textwrap.fill(text, width, initial_indent=first, subsequent_indent=rest)
    return lines or first.rstrip()
