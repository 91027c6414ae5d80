"""A run's input, from --input and --set."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agentsandbox.definition import (
    PipelineSpec,
    check_input,
    parse_document,
    parse_scalar,
    read_document,
)
from agentsandbox.definition.scalars import show
from agentsandbox.errors import InputError, Problem

_STDIN = "standard input"


def split_pairs(pairs: Sequence[str], option: str = "--set ") -> dict[str, str]:
    """The texts of `key=value` arguments. Of two with one key, the later counts."""
    texts = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key.strip():
            example = f"{option}'text=two words'"
            raise click.UsageError(f"{show(pair)} is not KEY=VALUE. For example: {example}")
        texts[key.strip()] = text
    return texts


def read_input(file: str) -> dict[str, Any]:
    """The mapping in a YAML or JSON file, or for `-` on standard input."""
    value = parse_document(_read_stdin(), _STDIN) if file == "-" else read_document(file)
    if not isinstance(value, dict):
        remedy = 'Give each value a name, as in {"text": "hello"}. For a table of rows, use --each.'
        cause = f"the input is {show(value)}, where a mapping is needed."
        raise InputError(Problem(cause, remedy, _STDIN if file == "-" else file))
    return value


def input_parts(
    inputs: Collection[str], file: str | None, texts: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """What is left of the file, the undeclared values of --set, and its declared texts."""
    read = {} if file is None else read_input(file)
    read = {key: value for key, value in read.items() if key not in texts}
    values = {key: parse_scalar(text) for key, text in texts.items() if key not in inputs}
    return read, values, {key: text for key, text in texts.items() if key in inputs}


def run_input(
    spec: PipelineSpec, file: str | None, texts: Mapping[str, str], batch: bool
) -> dict[str, Any]:
    """--set overrides --input. A batch types the declared keys itself, along with its cells."""
    read, values, declared = input_parts(spec.inputs, file, texts)
    if batch:
        return read | values | declared
    try:
        _check_part(spec, read, text=False)
    except InputError as error:
        name = _STDIN if file == "-" else file
        raise InputError(*(replace(problem, file=name) for problem in error.problems)) from None
    return read | _check_part(spec, values | declared, text=True)


def refuse_to_replace(out: str | None, *sources: str | None) -> None:
    for source in sources:
        if out and source and Path(out).resolve() == Path(source).resolve():
            cause = "the results would replace this file, which the run reads."
            raise InputError(Problem(cause, "Write them to another file.", source))


def _check_part(spec: PipelineSpec, part: dict[str, Any], text: bool) -> dict[str, Any]:
    """Checks some of the input; the rest may come from elsewhere."""
    if not part:
        return part
    absent = {key: each for key, each in spec.inputs.items() if key not in part}
    optional = {key: each.model_copy(update={"required": False}) for key, each in absent.items()}
    lenient = spec.model_copy(update={"inputs": spec.inputs | optional}) if absent else spec
    checked = check_input(lenient, part, text=text)
    return {key: checked[key] for key in part if key in checked}


def _read_stdin() -> str:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if sys.stdin else ""
    except UnicodeDecodeError:
        raise InputError(Problem("it is not UTF-8 text.", "Send it as UTF-8.", _STDIN)) from None
    if not text.strip():
        raise InputError(Problem("it is empty.", "Pipe YAML or JSON into the command.", _STDIN))
    return text
