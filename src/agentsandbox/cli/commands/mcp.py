"""`agentsandbox mcp`."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.interrupts import interrupts_deferred
from agentsandbox.cli.logs import LogLines, keep_flushing, logs_shown
from agentsandbox.cli.options import PORT, log_format_option, quiet_option, store_option
from agentsandbox.errors import InputError
from agentsandbox.hosting.mcp.calls import Calls
from agentsandbox.hosting.mcp.offers import gather
from agentsandbox.hosting.tokens import read_token
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.runs import Runs

_TOKEN_VARIABLE = "AGENTSANDBOX_MCP_TOKEN"


@click.command("mcp")
@click.argument(
    "places", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--http",
    metavar="PORT",
    type=PORT,
    help=f"In place of stdio: on 127.0.0.1, with the token in ${_TOKEN_VARIABLE}. 0 picks a port.",
)
@store_option
@log_format_option
@quiet_option
@click.pass_obj
def command(console: Console, places: tuple[Path, ...], http: int | None, store: str | None) -> int:
    """Offer pipelines as tools to MCP clients.

    Each call is a run in the store. It serves until its input ends, or until Ctrl-C.
    """
    console.reserve_output()
    if lacks := lacking_extra("agentsandbox mcp", "mcp"):
        raise InputError(*lacks)
    from agentsandbox.hosting.mcp import transports
    from agentsandbox.hosting.mcp.server import server_of

    # Before a pipeline's imports run, since they too may read or print.
    incoming = transports.reserve_input()
    if http is None:
        outgoing = console.hand_over_output()
        transport = partial(transports.serve_stdio, incoming=incoming, outgoing=outgoing)
    else:
        token = read_token(_TOKEN_VARIABLE, "Set it here and for clients.")
        transport = partial(transports.serve_http, port=http, token=token, announce=console.show)
    with logs_shown(console) as lines:
        runs = Runs(store)
        calls = Calls(gather(places, runs), runs)
        # The store is always named, since a person does not know where a client started this.
        server = server_of(calls, Hints(runs.store.url).on_run)
        asyncio.run(_serve(console, lines, runs, calls, partial(transport, server, calls)))
    return exits.SUCCEEDED


async def _serve(
    console: Console,
    lines: LogLines,
    runs: Runs,
    calls: Calls,
    transport: Callable[[asyncio.Event], Awaitable[None]],
) -> None:
    stop, flushing = asyncio.Event(), asyncio.create_task(keep_flushing(lines))
    with interrupts_deferred(stop.set, lambda: "Stopped."):
        try:
            # A store that cannot be opened is reported now, and not at the first call.
            await runs.find(limit=1)
            if not console.quiet:
                console.say(f"Offering {', '.join(calls.offers)}. Runs go to {runs.store.url}.")
            await transport(stop)
        finally:
            await calls.close()
            flushing.cancel()
