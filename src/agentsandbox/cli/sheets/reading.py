"""Reads a sheet that people have filled in, and checks all of it before anything is sent."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from agentsandbox.cli.answers import tidied, yes_or_no
from agentsandbox.cli.describing import moment
from agentsandbox.cli.places import Place
from agentsandbox.cli.sheets.writing import BY, CONFIRM, OWN_COLUMNS, QUESTION, RUN, column_of
from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.modules.waits import check_answer
from agentsandbox.runtime.letters import Message, Question
from agentsandbox.tables import read_table
from agentsandbox.tables.cells import as_text, csv_cell
from agentsandbox.values.numerals import DateOrder

_ID = re.compile(r"q-[0-9a-f]{12}")


@dataclass(frozen=True, slots=True)
class Answer:
    line: int
    question: Question
    values: dict[str, Any]
    """Checked, and with their defaults."""
    by: str


@dataclass(slots=True)
class Sheet:
    answers: dict[str, Answer] = field(default_factory=dict)
    """By question."""
    blank: int = 0
    """How many open questions it leaves open."""
    skipped: list[Problem] = field(default_factory=list)
    """The rows whose questions are no longer open."""


async def read_sheet(
    runs: Place, file: str, encoding: str = "utf-8", date_order: DateOrder | None = None
) -> Sheet:
    """Raises `InputError` with every cell that is wrong."""
    questions = {each.id: each for each in await runs.inbox()}
    fields = {column_of(name) for question in questions.values() for name in question.fields}
    table = read_table(
        file, expect=[QUESTION], optional=[*OWN_COLUMNS[1:], *fields], encoding=encoding
    )
    sheet, problems = Sheet(), list[Problem]()
    closed: list[tuple[int, dict[str, str]]] = []
    present: dict[str, Question] = {}
    for line, row in table:
        cells = {name: text for name, cell in row.items() if (text := _typed(cell))}
        question_id = cells[QUESTION] = cells.get(QUESTION, "").casefold()
        if question := questions.get(question_id):
            present[question_id] = question
            try:
                _add(sheet, question, line, cells, fields, date_order)
            except InputError as error:
                problems += [replace(each, file=file, line=line) for each in error.problems]
        elif not fields.isdisjoint(cells) or (question_id and _is_filled(cells)):
            closed.append((line, cells))
    problems += await _explain(runs, file, closed, sheet)
    problems = _missing_columns(file, present.values(), table.columns, fields) or problems
    if problems:
        raise InputError(*sorted(problems, key=lambda problem: problem.line or 0))
    sheet.blank = len(present) - len(sheet.answers)
    return sheet


def _typed(cell: Any) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    text = as_text(cell).strip()
    return (
        text[1:] if text.startswith("'") and csv_cell(f"{text[1:2]}x") != f"{text[1:2]}x" else text
    )


def _is_filled(cells: Mapping[str, str]) -> bool:
    return any(name == CONFIRM or name not in OWN_COLUMNS for name in cells)


def _add(
    sheet: Sheet,
    question: Question,
    line: int,
    cells: dict[str, str],
    fields: set[str],
    date_order: DateOrder | None,
) -> None:
    own = {column_of(name): name for name in question.fields}
    for column in sorted(fields.intersection(cells).difference(own)):
        cause = f'"{column}" is filled in, but this question does not ask for it.'
        raise InputError(Problem(cause, f"Empty that cell. It asks for: {', '.join(own)}."))
    typed = {name: cells[column] for column, name in own.items() if column in cells}
    confirmed = yes_or_no(cells.get(CONFIRM, "no"))
    if confirmed is None or (typed and CONFIRM in cells and not confirmed):
        remedy = "Write yes to send the row, or empty its answer to leave the question open."
        raise InputError(Problem(f'"{CONFIRM}" is "{cells[CONFIRM]}".', remedy))
    if typed or confirmed:
        values = check_answer(question.fields, tidied(question, typed), True, date_order)
        answer = Answer(line, question, values, cells.get(BY, ""))
        if (first := sheet.answers.setdefault(question.id, answer)).values != values:
            cause = f"question {question.id} has a different answer on line {first.line}."
            raise InputError(Problem(cause, "Make the two rows agree, or remove one."))


def _missing_columns(
    file: str, questions: Collection[Question], columns: list[str], fields: set[str]
) -> list[Problem]:
    """A renamed column would otherwise make its answers pass for blanks."""
    spare = [name for name in columns if name not in fields and name not in OWN_COLUMNS]
    problems = {}
    for question in questions:
        for name in question.fields:
            if (column := column_of(name)) not in columns and column not in problems:
                near = did_you_mean(column, spare)
                if near or question.field_specs[name].required:
                    remedy = f'{near} Name the column with those answers "{column}".'.lstrip()
                    problems[column] = Problem(f'there is no column "{column}".', remedy, file)
    return list(problems.values())


async def _explain(
    runs: Place, file: str, closed: list[tuple[int, dict[str, str]]], sheet: Sheet
) -> list[Problem]:
    """Tells a question that has been dealt with from one that this store has never had."""
    if not closed:
        return []
    known = {info.id for info in await runs.find()}
    named = {cells.get(RUN, "") for _, cells in closed}
    asked = {cells[QUESTION] for _, cells in closed}
    letters, problems = await runs.closings(named if named <= known else known, asked), []
    for line, cells in closed:
        question_id = cells[QUESTION]
        if question_id in letters:
            cause = f"{question_id} {_fate(letters[question_id])}."
            sheet.skipped.append(Problem(cause, "", file, line))
        elif _ID.fullmatch(question_id) and cells.get(RUN) in known:
            sheet.skipped.append(Problem(f"{question_id} is not open.", "", file, line))
        elif question_id:
            remedy = "Restore its id, or remove the row; and check the folder or the --store."
            cause = f'there is no question "{question_id}" in {runs.store.url}.'
            problems.append(Problem(cause, remedy, file, line))
        else:
            cause = f'this row has an answer, but its "{QUESTION}" is empty.'
            problems.append(Problem(cause, "Restore its id, or remove the row.", file, line))
    return problems


def _fate(message: Message) -> str:
    if message.kind != "answer":
        return "has expired"
    given = " ".join(f"{name}={as_text(value)}" for name, value in message.values.items())
    return f"was already answered by {message.by} at {moment(message.at)} ({given or 'yes'})"


def by_sender(sheet: Sheet, otherwise: str | None) -> dict[str | None, list[Answer]]:
    groups = defaultdict(list)
    for answer in sheet.answers.values():
        groups[answer.by or otherwise].append(answer)
    return groups
