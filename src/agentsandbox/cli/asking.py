"""Asks a run's open questions at the terminal."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agentsandbox.cli.answers import tidied, yes_or_no
from agentsandbox.cli.console import Console
from agentsandbox.cli.describing import field_help, place_of
from agentsandbox.cli.places import Place
from agentsandbox.cli.text import counted
from agentsandbox.errors import InputError
from agentsandbox.modules.waits import check_answer
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.letters import Question

_SKIP, _STOP = "/skip", "/stop"


class _Skipped(Exception):
    pass


def offer(console: Console, runs: Place, questions: Sequence[Question], skipped: set[str]) -> bool:
    """Whether any was answered. Each is recorded at once, and those left join `skipped`."""
    questions = [each for each in questions if each.id not in skipped]
    skipped.update(each.id for each in questions)
    answered = False
    with suppress(EOFError, _Skipped):
        opening = f"The run has {counted(len(questions), 'open question')}. Answer now? [Y/n] "
        if not questions or not _agrees(console, opening):
            return False
        console.say(f"Type {_SKIP} to leave a question open, or {_STOP} to leave all the rest.")
        for number, question in enumerate(questions, 1):
            console.say("", f"[{number}/{len(questions)}] {place_of(question)}", mask(question.ask))
            try:
                asyncio.run(_send(runs, question, _ask(console, question)))
                answered = True
            except InputError as error:
                console.say(mask(str(error)))
            except _Skipped:
                continue
    return answered


async def _send(runs: Place, question: Question, values: dict[str, Any]) -> None:
    async with runs:
        await runs.answer(question.id, values, text=True)


def _ask(console: Console, question: Question) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if not question.fields and not _agrees(console, "  Go on? [Y/n] "):
        raise _Skipped
    for name, spec in question.field_specs.items():
        while True:
            typed = _read(console, f"  {name} ({field_help(spec)}): ")
            given = tidied(question, {name: typed} if typed else {})
            try:
                check_answer({name: question.fields[name]}, given, text=True)
                break
            except InputError as error:
                console.say(f"  {' '.join(mask(str(error)).split())}")
        values |= given
    return values


def _agrees(console: Console, prompt: str) -> bool:
    while (choice := yes_or_no(_read(console, prompt) or "y")) is None:
        console.say("Type y or n.")
    return choice


def _read(console: Console, prompt: str) -> str:
    console.prompt(prompt)
    if not (line := sys.stdin.readline()):
        console.say("")
    if not line or line.strip().casefold() == _STOP:
        raise EOFError
    if line.strip().casefold() == _SKIP:
        raise _Skipped
    return line.strip()
