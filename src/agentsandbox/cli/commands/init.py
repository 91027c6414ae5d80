"""`agentsandbox init`."""

import json
import os
from contextlib import suppress
from pathlib import Path

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.starter import FILES, SCHEMA_FILE
from agentsandbox.cli.text import as_argument, command_line, quoted
from agentsandbox.errors import InputError, Problem
from agentsandbox.runtime.inspection.catalogue import available, pipeline_schema


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.pass_obj
def command(console: Console, folder: Path) -> int:
    """Start a small working project, here or in FOLDER."""
    files = FILES | {SCHEMA_FILE: json.dumps(pipeline_schema(available(None)), indent=2) + "\n"}
    taken = [name for name in files if os.path.lexists(folder / name)]
    # Nearly every repository has a .gitignore, and the project works without ours.
    if clashes := [str(folder / name) for name in taken if name != ".gitignore"]:
        cause = f"nothing was written, since it would replace {', '.join(clashes)}."
        raise InputError(Problem(cause, f"Name a new folder: {command_line('init', 'FOLDER')}"))
    files = {name: text for name, text in files.items() if name not in taken}
    _write(folder, files)

    is_here = folder.samefile(".")
    console.show(f"Created {', '.join(files)}{'' if is_here else f' in {folder}'}")
    if taken:
        console.say("Your .gitignore is as it was. If you keep secrets in .env, list it there.")
    commands = [
        *([] if is_here else [f"cd {quoted(as_argument(str(folder)))}"]),
        command_line("run", "pipeline.yaml", "--set", "text=The app is terribly slow"),
        command_line("run", "pipeline.yaml", "--each", "rows.csv", "--out", "results.csv"),
        command_line("graph", "pipeline.yaml"),
    ]
    console.say("To try it:", *(f"  {line}" for line in commands))
    return exits.SUCCEEDED


def _write(folder: Path, files: dict[str, str]) -> None:
    """All or none, so that the command can be repeated."""
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                written.append(folder / name)
                file.write(text)
    except OSError as error:
        for path in written:
            with suppress(OSError):
                path.unlink()
        cause = f"the project cannot be written: {error.strerror}."
        raise InputError(Problem(cause, "Choose another folder.", str(folder))) from None
