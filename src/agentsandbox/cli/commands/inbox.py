"""`agentsandbox inbox`."""

from collections.abc import Iterator
from pathlib import Path

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.describing import example_answer, field_help, moment, place_of, shown
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import json_option, name_option, place_options
from agentsandbox.cli.places import Place, open_place
from agentsandbox.cli.sheets.reading import read_sheet
from agentsandbox.cli.sheets.writing import write_sheet
from agentsandbox.cli.text import counted
from agentsandbox.errors import InputError, Problem
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.letters import Question
from agentsandbox.tables import check_writable

_SHOWN = 30


@click.command("inbox")
@click.argument("run_id", metavar="[RUN]", required=False)
@name_option
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0),
    help=f"At most this many; 0 for all. By default {_SHOWN}, and all with --json or --out.",
)
@click.option("--out", metavar="FILE", help="Write them as a CSV or xlsx sheet to fill in.")
@click.option("--force", is_flag=True, help="With --out: replace the file, whatever it holds.")
@place_options
@json_option
@click.pass_obj
def command(
    console: Console,
    run_id: str | None,
    name: str | None,
    limit: int | None,
    out: str | None,
    force: bool,
    store: str | None,
) -> int:
    """List the open questions, oldest first."""
    runs, hints = open_place(store)
    found = [each for each in using(runs, runs.inbox(run_id)) if name in (None, each.pipeline)]
    questions = found[: (_SHOWN if limit is None and not (console.json or out) else limit) or None]
    if out and questions:
        check_writable(out)
        if not force and Path(out).exists() and Path(out).stat().st_size:
            using(runs, _refuse_to_lose(runs, out, hints))
        write_sheet(out, questions)
        console.say(
            f"Wrote {counted(len(questions), 'question')} to {out}. Fill it in, then type:",
            hints.command("answer", "--from", out),
        )
    if console.json:
        console.show_json(shown(questions))
    elif not questions:
        where = f"run {run_id}" if run_id else runs.store.url
        console.say(f"No question is open in {where}.{' Nothing was written.' if out else ''}")
    elif not out:
        console.show(*(line for question in questions for line in _lines(question)))
        if len(questions) < len(found):
            console.say(f"These are {len(questions):,} of {len(found):,}; --limit 0 lists all.")
        console.say("To answer one:", hints.command("answer", *example_answer(questions[0])))
    return exits.SUCCEEDED


def _lines(question: Question) -> Iterator[str]:
    expires = f", expires {moment(question.expires_at)}" if question.expires_at else ""
    yield f"{question.id}  run {question.run_id}, {place_of(question)}{expires}"
    yield f"  {mask(question.ask)}".replace("\n", "\n  ")
    for name, spec in question.field_specs.items():
        yield f"    {name}: {field_help(spec)}"


async def _refuse_to_lose(runs: Place, out: str, hints: Hints) -> None:
    otherwise = "Choose another file, or add --force to replace it."
    try:
        unsent = len((await read_sheet(runs, out)).answers)
    except InputError as error:
        cause = f"it exists, and may hold work that would be lost ({error.problems[0].cause[:-1]})."
        raise InputError(Problem(cause, otherwise, out)) from None
    if unsent:
        refusal = InputError(
            Problem(f"it holds {counted(unsent, 'answer')} not yet sent.", "", out)
        )
        refusal.add_note(f"Send the sheet first:\n{hints.command('answer', '--from', out)}")
        refusal.add_note(f"Or else: {otherwise[0].lower()}{otherwise[1:]}")
        raise refusal
