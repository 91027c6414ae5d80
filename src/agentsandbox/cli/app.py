"""Finds the command, and turns whatever stops it into a message and an exit code."""

import io
import logging
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any, NoReturn

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.interrupts import interrupts_raised
from agentsandbox.errors import AgentSandboxError, PipelineError, did_you_mean
from agentsandbox.observe.personal import check_patterns
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.references import is_pipeline_file

COMMANDS = (
    *("init", "run", "runs", "show", "profile", "resume", "retry", "fork", "cancel", "prune"),
    *("inbox", "answer", "signal", "check", "test", "graph", "modules", "schema"),
    *("serve", "token", "pipelines"),
    "host",
    "worker",
    "mcp",
)
"""In the order of the help. Each is a file in `commands`, and returns its exit code."""

_MOST_PROBLEMS = 30
_REPEAT = "Interrupted. To start again, repeat the command."


class App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"agentsandbox.cli.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            remedy = did_you_mean(name, COMMANDS, f"The commands are {', '.join(COMMANDS)}.")
            if is_pipeline_file(name):
                remedy = 'To run that file, put "run" before it.'
            ctx.fail(f'there is no command "{name}". {remedy}')
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            # Left to click, it would print an empty line as well.
            raise click.Abort from None

    def main(  # type: ignore[override]
        self, args: Sequence[str] | None = None, prog_name: str | None = None, **extra: Any
    ) -> NoReturn:
        with Console() as console, interrupts_raised():
            # A usage error comes before the options are known, and must be JSON too.
            words = sys.argv[1:] if args is None else args
            console.json = "--json" in words
            if _log_format(words) == "json":
                console.log_as_json()
            try:
                check_patterns()
                code = super().main(args, prog_name, standalone_mode=False, obj=console, **extra)
            except (click.ClickException, click.Abort, AgentSandboxError, OSError) as error:
                code = _report(console, error)
        sys.exit(code)


def _log_format(words: Sequence[str]) -> str:
    chosen = "text"
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        if name == "--log-format":
            chosen = value if equals else following
    return chosen


def _report(console: Console, error: Exception) -> int:
    status, code, errors = "error", exits.BAD_INPUT, [mask(str(error))]
    complain = partial(console.say, level=logging.ERROR)
    if isinstance(error, click.Abort):
        status, code, errors = "interrupted", exits.INTERRUPTED, []
        console.say("Interrupted." if hasattr(error, "__notes__") else _REPEAT)
    elif isinstance(error, click.ClickException):
        errors = [error.format_message()]
        error.show(usage := io.StringIO())
        complain(usage.getvalue().rstrip())
    elif isinstance(error, PipelineError):
        errors = [mask(str(problem)) for problem in error.problems]
        complain(*errors[:_MOST_PROBLEMS])
        if len(errors) > _MOST_PROBLEMS:
            console.say(f"... and {len(errors) - _MOST_PROBLEMS:,} more.")
    else:
        code = exits.FAILED
        complain(*errors)
    console.say(*map(mask, getattr(error, "__notes__", ())))
    if console.json:
        run_id = getattr(error, "run_id", None)
        console.show_json({"run_id": run_id, "status": status, "context": {}, "errors": errors})
    return code


@click.group(
    cls=App,
    name="agentsandbox",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="New here? Type: agentsandbox init my-project",
)
@click.version_option(package_name="agentsandbox", message="agentsandbox %(version)s")
def app() -> None:
    """Run pipelines of agents and other steps, durably, with no server to start."""
