"""`agentsandbox host`."""

import asyncio
import ssl
from collections.abc import Mapping
from pathlib import Path

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.interrupts import interrupts_deferred
from agentsandbox.cli.logs import LogLines, keep_flushing, logs_shown
from agentsandbox.cli.options import PORT, SECONDS, log_format_option, quiet_option
from agentsandbox.cli.text import counted
from agentsandbox.errors import InputError, Problem
from agentsandbox.hosting.catalogue import gather
from agentsandbox.hosting.lifetime import hosting
from agentsandbox.hosting.service import Listening, Service
from agentsandbox.hosting.tokens import read_token
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.builtin.remote.protocol import TOKEN_VARIABLE

_HTTP_PORT = 8700
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_NO_TOKEN = "Set it here and for callers, or pass --no-token."

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("host", context_settings={"show_default": True})
@click.argument("entries", metavar="FILE_OR_PACKAGE...", nargs=-1)
@click.option("--module", "names", metavar="NAME", multiple=True, help="Serve only these types.")
@click.option("--http", metavar="PORT", type=PORT, help=f"With no --grpc, {_HTTP_PORT}.")
@click.option("--grpc", metavar="PORT", type=PORT, help="For either, 0 picks a free port.")
@click.option("--bind", metavar="ADDRESS", default=_LOOPBACK[0], help="Where to listen.")
@click.option("--no-token", is_flag=True, help="Take calls from anyone who can connect.")
@click.option(
    "--trust-config",
    is_flag=True,
    help="Let callers set SQL, commands, URLs, markup and grants, with nothing escaped.",
)
@click.option("--cert", type=_FILE, help="For TLS: the certificate chain, as PEM.")
@click.option("--key", type=_FILE, help="Its private key, unless that is in the same file.")
@click.option(
    "--max-request",
    metavar="BYTES",
    type=click.IntRange(1, 2**31 - 1),
    default=4 * 1024 * 1024,
    help="The largest call.",
)
@click.option(
    "--notice",
    metavar="SECONDS",
    type=SECONDS,
    default=2,
    help="On a stop: the least time for which it says that it is unhealthy.",
)
@click.option(
    "--grace",
    metavar="SECONDS",
    type=SECONDS,
    default=300,
    help="On a stop: how long running calls may go on.",
)
@log_format_option
@quiet_option
@click.pass_obj
def command(
    console: Console,
    entries: tuple[str, ...],
    names: tuple[str, ...],
    http: int | None,
    grpc: int | None,
    bind: str,
    no_token: bool,
    trust_config: bool,
    cert: Path | None,
    key: Path | None,
    max_request: int,
    notice: float,
    grace: float,
) -> int:
    """Serve modules to "remote" nodes, over HTTP or gRPC.

    It serves those that the files and packages register, and prints its addresses. Callers need
    the token in $AGENTSANDBOX_REMOTE_TOKEN.
    """
    console.reserve_output()
    ports = {name: port for name, port in (("http", http), ("grpc", grpc)) if port is not None}
    ports = ports or {"http": _HTTP_PORT}
    for transport in ports:
        if lacks := lacking_extra(f"--{transport}", transport):
            raise InputError(*lacks)
    _check_certificate(cert, key)
    token = None if no_token else read_token(TOKEN_VARIABLE, _NO_TOKEN)
    service = Service(gather(entries, names), token, trust_config)
    if bind not in _LOOPBACK and not (cert and token):
        risk = "calls and their token are not encrypted" if token else "anyone may call"
        console.say(f"warning: other machines can reach {bind}, and {risk}.")
    listening = Listening(bind, max_request, cert, key)
    with logs_shown(console) as lines:
        return asyncio.run(_serve(console, lines, service, listening, ports, notice, grace))


async def _serve(
    console: Console,
    lines: LogLines,
    service: Service,
    listening: Listening,
    ports: Mapping[str, int],
    notice: float,
    grace: float,
) -> int:
    stop, flushing = asyncio.Event(), asyncio.create_task(keep_flushing(lines))
    with interrupts_deferred(stop.set, lambda: f"Cut off {counted(len(service.running), 'call')}."):
        async with hosting(service, listening, ports) as host:
            if not console.quiet:
                console.say(f"Serving {', '.join(sorted(service.modules))}.")
            console.show(*host.addresses)
            await stop.wait()
            if cut_off := await host.drain(notice, grace):
                console.say(f"Cut off {counted(cut_off, 'call')}. To wait longer, raise --grace.")
    flushing.cancel()
    return exits.FAILED if cut_off else exits.SUCCEEDED


def _check_certificate(cert: Path | None, key: Path | None) -> None:
    if key and not cert:
        raise click.UsageError("--key needs --cert.")
    try:
        if cert:
            # With no password given, OpenSSL would ask for one on the terminal.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except OSError as error:
        remedy = "Give a PEM certificate, and its own key with no password."
        raise InputError(Problem(f"{cert} cannot be used for TLS: {error}", remedy)) from None
