"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from agentsandbox.cli.console import Console
from agentsandbox.definition import parse_scalar
from agentsandbox.observe.metrics import serve_metrics

F = TypeVar("F", bound=Callable[..., object])

SERVER = "AGENTSANDBOX_SERVER"
"""The variable, and the key under which the context's `meta` has the option."""
ONLY_LOCAL = "only local"
"""In that `meta`: an option that has been given, and would mean nothing to a server."""
PORT: click.ParamType[int] = click.IntRange(0, 65535)
SECONDS = click.FloatRange(0, 86_400)
_BROKER = "AGENTSANDBOX_BROKER"


def _set_json(ctx: click.Context, _: click.Parameter, given: bool) -> None:
    if console := ctx.find_object(Console):
        console.json = given
        if given:
            console.reserve_output()


def _set_quiet(ctx: click.Context, _: click.Parameter, given: bool) -> None:
    if console := ctx.find_object(Console):
        console.quiet = given


def _set_server(ctx: click.Context, _: click.Parameter, url: str | None) -> None:
    if url == "":
        # An unset shell variable must not send a command to another place.
        raise click.BadParameter("it is empty.")
    ctx.meta[SERVER] = url


def _serve_metrics(ctx: click.Context, option: click.Parameter, text: str | None) -> None:
    if text is not None and not ctx.resilient_parsing:
        host, __, digits = text.rpartition(":")
        host, port = host or "127.0.0.1", PORT(digits, option, ctx)
        ctx.meta[ONLY_LOCAL] = "--metrics-port"
        # On the root, which is closed even if another option turns out to be wrong.
        metrics = ctx.find_root().with_resource(serve_metrics(port, host.strip("[]")))
        if port == 0 and (console := ctx.find_object(Console)):
            console.say(f"Metrics are at http://{host}:{metrics.port}/metrics")


def _set_broker(ctx: click.Context, _: click.Parameter, url: str | None) -> None:
    """Through the variable, which is where every `Runs` of the command looks."""
    if url and not ctx.resilient_parsing:
        ctx.meta[ONLY_LOCAL] = "--broker"
        before, os.environ[_BROKER] = os.environ.get(_BROKER), url
        restore = partial(os.environ.update, {_BROKER: before or ""})
        ctx.find_root().call_on_close(restore if before else partial(os.environ.pop, _BROKER))


def _read_budget(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    budget: dict[str, Any] = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (equals and value):
            raise click.BadParameter("write it like tokens=200000,cost=2.50, with no other comma.")
        budget[key] = value if key == "node" else None if value == "none" else parse_scalar(value)
    return budget


# `App` acts on it, before any option is parsed.
log_format_option = click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    expose_value=False,
    help="With json, log each step, and make every line on standard error a JSON object.",
)
metrics_option = click.option(
    "--metrics-port",
    metavar="[ADDRESS:]PORT",
    expose_value=False,
    callback=_serve_metrics,
    help="Serve Prometheus metrics while the command runs, by default on 127.0.0.1.",
)
json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=_set_json,
    help="Print one JSON value, and nothing else, on standard output.",
)
quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_set_quiet,
    help="Show only the result, warnings and what went wrong.",
)
store_option = click.option(
    "--store",
    metavar="URL",
    help="Where runs are kept: memory://, sqlite:///PATH, postgresql://... or redis://... "
    "By default $AGENTSANDBOX_STORE, else SQLite in .agentsandbox/.",
)
server_option = click.option(
    "--server",
    metavar="URL",
    expose_value=False,
    callback=_set_server,
    help=f"Work on this server, with the token in $AGENTSANDBOX_TOKEN. By default ${SERVER}.",
)
broker_option = click.option(
    "--broker",
    metavar="URL",
    expose_value=False,
    callback=_set_broker,
    help="For run_in: worker: redis://..., amqp://..., or either after celery+. "
    "By default $AGENTSANDBOX_BROKER.",
)
pipeline_option = click.option("--pipeline", metavar="FILE", help="Move to this edited definition.")
budget_option = click.option(
    "--budget",
    metavar="tokens=N,cost=X",
    multiple=True,
    callback=_read_budget,
    help="New limits for the whole run, counting what it has spent; none lifts one. "
    "Add node=ID for the budget of a nested pipeline.",
)
out_option = click.option(
    "--out", metavar="FILE", help="For a batch: write the rows as CSV, JSONL or xlsx."
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="The table's, such as gbk or cp1252. By default UTF-8."
)
date_order_option = click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether the day or the month comes first in the table's dates, as in 02.01.2026.",
)
name_option = click.option("--name", metavar="PIPELINE", help="Only of the pipeline of this name.")
by_option = click.option("--by", metavar="NAME", help="Who it is from. By default your user name.")


def place_options(command: F) -> F:
    """Of every command that calls `open_place`."""
    return store_option(server_option(command))


def moving_options(command: F) -> F:
    """Of every command that moves a run."""
    wait = click.option(
        "--wait", is_flag=True, help="Stay for answers, signals and long sleeps; do not exit 3."
    )
    observed = log_format_option(metrics_option(command))
    return wait(place_options(broker_option(json_option(quiet_option(observed)))))


def row_options(command: F) -> F:
    row = click.option(
        "--row",
        metavar="N",
        type=int,
        help="In a batch: row N, counted from 1 as in messages. Its path is rows[N-1].",
    )
    key = click.option("--key", metavar="KEY", help="In a batch: the row with this key.")
    return row(key(command))
