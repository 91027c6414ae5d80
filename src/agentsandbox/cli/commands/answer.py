"""`agentsandbox answer`."""

from collections.abc import Sequence

import click

from agentsandbox.cli.answers import tidied
from agentsandbox.cli.carrying import carry_all_on, carry_on
from agentsandbox.cli.console import Console
from agentsandbox.cli.given import split_pairs
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.listing import using
from agentsandbox.cli.options import by_option, date_order_option, encoding_option, moving_options
from agentsandbox.cli.places import Place, open_place
from agentsandbox.cli.sheets.reading import Sheet, by_sender, read_sheet
from agentsandbox.cli.text import counted
from agentsandbox.errors import InputError, Problem
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.letters import Question, not_open
from agentsandbox.tables.table import FORMATS
from agentsandbox.values.numerals import DateOrder

_MOST_SKIPPED = 10


@click.command("answer")
@click.argument("question_id", metavar="[QUESTION]", required=False)
@click.argument("pairs", metavar="[FIELD=VALUE]...", nargs=-1)
@click.option("--from", "file", metavar="FILE", help="A sheet from `inbox --out`, filled in.")
@encoding_option
@date_order_option
@by_option
@moving_options
@click.pass_obj
def command(
    console: Console,
    question_id: str | None,
    pairs: Sequence[str],
    file: str | None,
    encoding: str | None,
    date_order: DateOrder | None,
    by: str | None,
    wait: bool,
    store: str | None,
) -> int:
    """Answer a question, or a sheet of them, and carry the run on.

    \b
    agentsandbox answer q-5f3a09c1d2e4 urgent=yes
    agentsandbox answer --from review.csv
    """
    runs, hints = open_place(store)
    if file is not None and question_id is None:
        sheet = using(runs, _send_sheet(runs, file, encoding or "utf-8", date_order, by))
        return _report_and_carry_on(console, runs, sheet, hints, wait)
    if file is not None or question_id is None or "=" in question_id:
        raise click.UsageError("give either a question's id and its FIELD=VALUE, or --from FILE.")
    if date_order:
        raise click.UsageError("--date-order goes only with --from FILE.")
    if question_id.lower().endswith(tuple(FORMATS)):
        raise click.UsageError(f"to send a sheet, write: --from {question_id}")
    question = using(runs, _send_one(runs, question_id, split_pairs(pairs, ""), by, hints))
    if not console.quiet:
        console.say(f"Recorded the answer to {question.id}.")
    return carry_on(console, runs, question.run_id, hints, wait)


async def _send_one(
    runs: Place, question_id: str, texts: dict[str, str], by: str | None, hints: Hints
) -> Question:
    if question := await runs.question(question_id):
        return await runs.answer(question_id, tidied(question, texts), by=by, text=True)
    error = not_open(question_id)
    if any(info.id == question_id for info in await runs.find(search=question_id)):
        error = InputError(Problem(f'"{question_id}" is a run, not a question.'))
        error.add_note(f"To list its questions:\n{hints.on_run('inbox', question_id)}")
    else:
        error.add_note(hints.command("inbox"))
    raise error


def _report_and_carry_on(
    console: Console, runs: Place, sheet: Sheet, hints: Hints, wait: bool
) -> int:
    skipped = [mask(str(each)) for each in sheet.skipped]
    console.say(*skipped[:_MOST_SKIPPED], *(["..."] if skipped[_MOST_SKIPPED:] else []))
    if hints.server and any(answer.by for answer in sheet.answers.values()):
        console.say('The server has recorded your token\'s name, in place of the column "by".')
    parts = [f"Recorded {counted(len(sheet.answers), 'answer')}"]
    parts += [f"skipped {counted(len(skipped), 'row')} no longer open"] if skipped else []
    parts += [f"left {counted(sheet.blank, 'blank row')} open"] if sheet.blank else []
    console.say(f"{'; '.join(parts)}.")
    run_ids = list({answer.question.run_id: None for answer in sheet.answers.values()})
    code, results = carry_all_on(console, runs, run_ids, hints, wait)
    if console.json:
        data = {"answered": list(sheet.answers), "skipped": skipped, "blank": sheet.blank}
        console.show_json(data | {"runs": results})
    return code


async def _send_sheet(
    runs: Place, file: str, encoding: str, date_order: DateOrder | None, by: str | None
) -> Sheet:
    try:
        sheet = await read_sheet(runs, file, encoding, date_order)
    except InputError as error:
        error.add_note("No answer was recorded.")
        raise
    for sender, answers in by_sender(sheet, by).items():
        sent = await runs.answer_all([(each.question, each.values) for each in answers], by=sender)
        for answer, counts in zip(answers, sent, strict=True):
            if not counts:
                del sheet.answers[answer.question.id]
                cause = f"{answer.question.id} was answered a moment ago."
                sheet.skipped.append(Problem(cause, "", file, answer.line))
    return sheet
