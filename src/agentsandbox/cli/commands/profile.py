"""`agentsandbox profile`."""

from dataclasses import asdict
from pathlib import Path

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.drawing.profile_page import pipeline_page, run_page
from agentsandbox.cli.drawing.profile_text import pipeline_lines, run_lines
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import json_option, place_options
from agentsandbox.cli.places import open_place
from agentsandbox.observe.redaction import masked
from agentsandbox.profiling.reports import PipelineProfile, Profile

_LAST = 20


@click.command("profile")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--pipeline", metavar="NAME", help="In place of RUN: this pipeline's finished runs.")
@click.option(
    "--last",
    metavar="N",
    type=click.IntRange(1),
    help=f"With --pipeline: how many runs. By default {_LAST}.",
)
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a report that opens in a browser, offline.",
)
@place_options
@json_option
@click.pass_obj
def command(
    console: Console,
    run_id: str | None,
    pipeline: str | None,
    last: int | None,
    html: Path | None,
    store: str | None,
) -> int:
    """Show where a run's time went: its critical path, and what would shorten it.

    It works while the run is going, and runs none of your code.

    \b
    agentsandbox profile RUN --html report.html
    agentsandbox profile --pipeline triage --last 50
    """
    if (run_id is None) == (pipeline is None):
        raise click.UsageError("give either a run's id or --pipeline NAME.")
    if last and pipeline is None:
        raise click.UsageError("--last goes with --pipeline NAME.")
    if html and html.suffix.lower() not in (".html", ".htm"):
        # Or a slip could replace a pipeline or a store.
        raise click.UsageError(f'--html needs a name that ends in ".html", not "{html}".')
    runs, _ = open_place(store)
    profile: Profile | PipelineProfile
    if run_id is not None:
        profile = using(runs, runs.profile(run_id))
    else:
        profile = using(runs, runs.profile_pipeline(pipeline or "", last=last or _LAST))
    if html:
        _write(html, run_page(profile) if isinstance(profile, Profile) else pipeline_page(profile))
    if console.json:
        console.show_json(masked(asdict(profile)))
    elif isinstance(profile, Profile):
        console.show(*run_lines(profile, console.can_show))
    else:
        console.show(*pipeline_lines(profile))
    if html:
        console.say(f"Wrote {html}.")
    return exits.SUCCEEDED


def _write(file: Path, page: str) -> None:
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise OSError(f"{file} cannot be written: {error.strerror}.") from None
