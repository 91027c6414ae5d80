"""How a module makes its step wait, holding no slot, task or process."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from agentsandbox.definition import PipelineSpec, check_input, load
from agentsandbox.errors import InputError, PipelineError, Problem
from agentsandbox.values import decode, encode
from agentsandbox.values.numerals import DateOrder


@dataclass(frozen=True, slots=True)
class Wait:
    """Return one from a module whose return annotation names it. What comes is the step's result.

    With `ask` it waits for an answer, with `signal` for that signal, and with neither it sleeps.
    """

    ask: str | None = None
    signal: str | None = None
    fields: dict[str, Any] | None = None
    """What the answer or the signal holds, declared as a pipeline's `inputs` are."""
    seconds: float | None = None
    until: datetime | None = None
    """When it ends, or expires. A time with no zone is local."""
    default: dict[str, Any] | None = None
    """The result if it expires. With none, the step fails."""


def check_answer(
    fields: Mapping[str, Any],
    values: Mapping[str, Any],
    text: bool = False,
    date_order: DateOrder | None = None,
) -> dict[str, Any]:
    """The values, converted and with defaults, in the order of the fields. Raises `InputError`."""
    spec = fields_spec(fields)
    try:
        checked = check_input(spec, values, text=text, date_order=date_order)
    except InputError as error:
        raise InputError(*map(_reworded, error.problems)) from None
    return {name: checked[name] for name in spec.inputs}


def fields_spec(fields: Mapping[str, Any]) -> PipelineSpec:
    """A pipeline that has the fields as its inputs. Raises `InputError` if they are misdeclared."""
    return _spec(encode(dict(fields)))


@lru_cache(maxsize=256)
def _spec(fields: bytes) -> PipelineSpec:
    try:
        return load({"inputs": decode(fields), "modules": [{"id": "any", "type": "any"}]}).spec
    except PipelineError as error:
        raise InputError(*map(_reworded, error.problems)) from None


def _reworded(problem: Problem) -> Problem:
    cause = problem.cause.replace("the pipeline has no input", "there is no field", 1)
    remedy = "Give it a value." if "--set" in problem.remedy else problem.remedy
    return replace(problem, cause=cause.replace('input "', 'field "', 1), remedy=remedy)
