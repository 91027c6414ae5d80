"""`agentsandbox serve`."""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.interrupts import interrupts_deferred
from agentsandbox.cli.logs import LogLines, keep_flushing, logs_shown
from agentsandbox.cli.options import PORT, SECONDS, log_format_option, quiet_option, store_option
from agentsandbox.cli.text import counted
from agentsandbox.errors import InputError
from agentsandbox.modules.builtin.extras import lacking_extra

if TYPE_CHECKING:
    from agentsandbox.server import Server

_ALLOWED = "Let definitions from the API"


@click.command("serve")
@click.argument("folder", default=".", type=click.Path(path_type=Path))
@click.option("--port", metavar="N", type=PORT, default=8000, help="By default 8000.")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="By default only loopback.")
@store_option
@click.option("--broker", metavar="URL", help="For steps in workers. Or $AGENTSANDBOX_BROKER.")
@click.option("--reload", is_flag=True, help="Take up changed pipelines and module files.")
@click.option("--import", "imports", metavar="FILE", multiple=True, help="Modules for all.")
@click.option("--allow-env", metavar="NAME", multiple=True, help=f"{_ALLOWED} read a variable.")
@click.option("--allow-path", metavar="PATH", multiple=True, help=f"{_ALLOWED} use these files.")
@click.option(
    "--allow-config", metavar="TYPE.KEY", multiple=True, help=f"{_ALLOWED} set a reserved key."
)
@click.option("--max-runs", metavar="N", type=click.IntRange(1), help="At once; by default 1000.")
@click.option("--max-body", metavar="MIB", type=click.IntRange(1), help="By default 4.")
@click.option("--max-upload", metavar="MIB", type=click.IntRange(1), help="By default 100.")
@click.option(
    "--grace",
    metavar="SECONDS",
    type=SECONDS,
    default=20,
    help="On a stop: how long running steps may go on. By default 20.",
)
@log_format_option
@quiet_option
@click.pass_obj
def command(
    console: Console,
    folder: Path,
    port: int,
    host: str,
    store: str | None,
    broker: str | None,
    reload: bool,
    imports: Sequence[str],
    allow_env: Sequence[str],
    allow_path: Sequence[str],
    allow_config: Sequence[str],
    max_runs: int | None,
    max_body: int | None,
    max_upload: int | None,
    grace: float,
) -> int:
    """Serve the pipelines in a folder: an HTTP API, a web page, schedules and webhooks.

    It also carries on the runs whose process has died. Ctrl-C lets running steps finish, and
    hands its runs over.
    """
    console.reserve_output()
    if lacks := lacking_extra("agentsandbox serve", "server"):
        raise InputError(*lacks)
    from agentsandbox.server import Limits, Policy, Server
    from agentsandbox.server.listening import listen

    sizes = {"body": (max_body or 0) * 2**20, "upload": (max_upload or 0) * 2**20, "runs": max_runs}
    limits = Limits(**{name: size for name, size in sizes.items() if size})
    policy = Policy(imports, allow_env, allow_path, allow_config)
    # The port first, so that a server which cannot listen takes up no run.
    with logs_shown(console) as lines, listen(host, port) as listener:
        server = Server(
            folder,
            store=store,
            broker=broker,
            policy=policy,
            limits=limits,
            reload=reload,
            grace=grace,
        )
        asyncio.run(_serve(console, lines, server, listener))
    return exits.SUCCEEDED


async def _serve(
    console: Console, lines: LogLines, server: "Server", listener: socket.socket
) -> None:
    from agentsandbox.server.listening import serve

    stop, flushing = asyncio.Event(), asyncio.create_task(keep_flushing(lines))
    with interrupts_deferred(stop.set, lambda: "Stopped."):
        try:
            async with server:
                await _announce(console, server, listener)
                await serve(server, listener, stop)
        finally:
            flushing.cancel()


async def _announce(console: Console, server: "Server", listener: socket.socket) -> None:
    from agentsandbox.server.listening import address_of
    from agentsandbox.server.pages import NO_PAGE, has_page

    parts = server.parts
    if token := await parts.tokens.create_first():
        console.say("Here is an admin's token. Keep it, since it is never shown again:", token)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        console.say("Tokens travel unencrypted to this address. Put a proxy with TLS before it.")
    if not console.quiet:
        served = counted(len(await parts.catalog.list()), "pipeline")
        console.say(f"Serving {served}. Runs go to {parts.store.url}.")
        console.say(*([] if has_page() else [NO_PAGE]))
    console.show(address_of(listener))
