"""Checks what a run, or one row of a batch, is given."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentsandbox.definition.conversion import convert
from agentsandbox.definition.declarations import check_choice
from agentsandbox.definition.document import private_copy
from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.input_types import CLASSES, InputType, parse_type
from agentsandbox.definition.model import InputSpec, PipelineSpec
from agentsandbox.definition.scalars import parse_scalar, show
from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.values.numerals import DateOrder

_ABSENT = object()


@dataclass(frozen=True, slots=True)
class _Rule:
    name: str
    spec: InputSpec
    kind: InputType
    exact: type | None
    """A class whose instances need no further look."""
    in_context: bool


@dataclass(frozen=True, slots=True)
class _Rules:
    inputs: tuple[_Rule, ...]
    allowed: frozenset[str] | None
    """None if the pipeline declares no `inputs`, and so takes any key."""
    protected: tuple[str, ...]
    """The keys of `context` that a column may not override."""


# By identity, since a spec holds dicts and has no hash. An entry goes when its spec does.
_compiled: dict[int, _Rules] = {}


def check_input(
    spec: PipelineSpec,
    given: Mapping[str, Any],
    *,
    text: bool = False,
    extra: bool = False,
    date_order: DateOrder | None = None,
) -> dict[str, Any]:
    """The given values, checked and converted, and defaults for what `context` does not cover.

    With `text`, strings are cells or `--set` values, to be parsed by their declared type.
    With `extra`, `given` is a row: it may have other columns, and they do not override `context`.
    Raises `InputError` with every missing, unknown or ill-typed key.
    """
    rules = _compiled.get(id(spec)) or _compile(spec)
    if type(given) is not dict and not isinstance(given, Mapping):
        cause = f"the input is {show(given)}, where a mapping is needed."
        raise InputError(Problem(cause, 'Give each value a name: {"text": ...}.'))
    checked = {**given}
    problems: list[Problem] = []
    for rule in rules.inputs:
        if type(checked.get(rule.name)) is not rule.exact:
            _apply(rule, checked, text, extra, date_order, problems)
    if extra:
        for key in rules.protected:
            checked.pop(key, None)
    elif rules.allowed is not None and not rules.allowed.issuperset(given):
        problems += [_unknown(key, spec) for key in given if key not in rules.allowed]
    if problems:
        raise InputError(*problems)
    return checked


def _compile(spec: PipelineSpec) -> _Rules:
    inputs = []
    for name, declared in spec.inputs.items():
        kind = parse_type(declared.type)
        simple = not (declared.choices or kind.item or kind.name in ("any", "path"))
        exact = CLASSES[kind.name] if simple else None
        inputs.append(_Rule(name, declared, kind, exact, name in spec.context))
    rules = _compiled[id(spec)] = _Rules(
        tuple(inputs),
        frozenset([*spec.inputs, *spec.context]) if spec.has_inputs else None,
        tuple(key for key in spec.context if key not in spec.inputs),
    )
    weakref.finalize(spec, _compiled.pop, id(spec), None)
    return rules


def _apply(
    rule: _Rule,
    checked: dict[str, Any],
    text: bool,
    row: bool,
    order: DateOrder | None,
    problems: list[Problem],
) -> None:
    name, kind = rule.name, rule.kind
    value = checked.get(name, _ABSENT)
    if value is None and not text and (kind.optional or kind.name == "any"):
        return
    blank = text and isinstance(value, str) and kind.name != "str" and not value.strip()
    if value is _ABSENT or value is None or blank:
        if rule.in_context:
            checked.pop(name, None)
        elif rule.spec.required:
            problems.append(_missing(rule, checked, row))
        else:
            checked[name] = private_copy(rule.spec.default)
        return
    if text and not row and kind.name == "any" and isinstance(value, str):
        value = parse_scalar(value)
    try:
        checked[name] = convert(kind, value, text, None, order)
        check_choice(checked[name], rule.spec.choices)
    except Mistake as mistake:
        cause = f'input "{name}" is {show(value)}, which {mistake.cause}.'
        problems.append(Problem(cause, mistake.remedy))


def _missing(rule: _Rule, given: dict[str, Any], row: bool) -> Problem:
    about = f"{rule.kind}: {rule.spec.description}" if rule.spec.description else rule.kind
    state = "empty" if rule.name in given else "missing"
    if state == "empty":
        remedy = f'Give it a value, or declare it optional: "{rule.kind}?".'
    elif row:
        remedy = f'Add a column "{rule.name}". The row has {", ".join(map(show, given)) or "none"}.'
    else:
        remedy = f"Give it in the run's input; on the command line, --set {rule.name}=VALUE."
    return Problem(f'input "{rule.name}" ({about}) is {state}.', remedy)


def _unknown(key: object, spec: PipelineSpec) -> Problem:
    known = list(dict.fromkeys([*spec.inputs, *spec.context]))
    takes = f"It takes {', '.join(known)}." if known else "It takes none."
    return Problem(f"the pipeline has no input {show(key)}.", did_you_mean(str(key), known, takes))
