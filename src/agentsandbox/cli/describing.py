"""Times, values, causes and questions, in words."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from agentsandbox.cli.text import counted, one_line
from agentsandbox.definition import InputSpec
from agentsandbox.modules.usage import Spending, spell_cost
from agentsandbox.observe.redaction import mask
from agentsandbox.runtime.inspection.plain import ROW_STATUSES
from agentsandbox.runtime.inspection.plain import shown as shown
from agentsandbox.runtime.inspection.reports import Cause
from agentsandbox.runtime.letters import Question
from agentsandbox.tables.cells import as_text

_MOST_CAUSES = 10
_MOST_ROWS = 2
_KINDS = {"bool": "yes or no", "str": "text", "int": "a whole number", "float": "a number"}


def brief(value: Any, longest: int) -> str:
    text = json.dumps(shown(value), ensure_ascii=False)
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def moment(seconds: float) -> str:
    """In local time."""
    try:
        return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M:%S}"
    except (OverflowError, ValueError, OSError):
        return "the far future"


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)


def rows_summary(counts: Mapping[str, int]) -> str:
    parts = tally({status: counts.get(status, 0) for status in ROW_STATUSES})
    return counted(sum(counts.values()), "row") + (f": {parts}." if parts else ".")


def spending(spent: Spending) -> str:
    """Such as "1,200 tokens, cost 0.03"."""
    tokens = counted(spent.tokens, "token")
    return tokens if spent.unpriced == spent.calls else f"{tokens}, cost {cost_of(spent)}"


def spending_in_full(spent: Spending) -> str:
    calls = counted(spent.calls, "call")
    return f"{spending(spent)} ({calls}; {spent.input_tokens:,} in, {spent.output_tokens:,} out)"


def cost_of(spent: Spending) -> str:
    """A call with no price must not pass for a free one."""
    if spent.unpriced == spent.calls:
        return "unknown"
    return spell_cost(spent.cost) + (" or more" if spent.unpriced else "")


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def cause_lines(causes: Sequence[Cause]) -> Iterator[str]:
    for cause in causes[:_MOST_CAUSES]:
        first, *rest = mask(cause.message).split("\n")
        fewest, most = cause.attempts or (1, 1)
        if most > 1:
            made = str(most) if fewest == most else f"{fewest} to {most}"
            first = f"{first.removesuffix('.')} after {made} attempts"
        times = f"{cause.count:,} × " if cause.rows or cause.count > 1 else ""
        yield "\n    ".join([f"  {times}{first}{_which(cause)}", *rest])
    if others := sum(cause.count for cause in causes[_MOST_CAUSES:]):
        yield f"  ... and {others:,} more; --json lists them all."


def _which(cause: Cause) -> str:
    if not (names := cause.keys or cause.rows):
        return ""
    listed = [one_line(mask(as_text(name)), 40) for name in names[:_MOST_ROWS]]
    listed += ["…"] if len(names) > _MOST_ROWS else []
    noun = ("key" if cause.keys else "row") + ("s" if len(names) > 1 else "")
    return f" ({noun} {', '.join(listed)})"


def field_help(spec: InputSpec) -> str:
    """Such as "yes or no; default no"."""
    kind = spec.type.removesuffix("?")
    parts = [_KINDS.get(kind, kind)]
    if spec.choices:
        parts = [f"one of {', '.join(map(_as_typed, spec.choices))}"]
    if not spec.required:
        blank = spec.default is None or spec.default == ""
        parts.append("optional" if blank else f"default {_as_typed(spec.default)}")
    return mask("; ".join(filter(None, [*parts, spec.description])))


def _as_typed(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else as_text(value)


def place_of(question: Question) -> str:
    """A row goes by its number or key, since its path counts from 0."""
    if question.row is None:
        return question.step
    key = "" if question.key is None else f" (key {mask(as_text(question.key))})"
    return f"row {question.row}{key}, {question.step.partition('/')[2]}"


def example_answer(question: Question) -> list[str]:
    """The words after `answer`. Each is safe to paste, and none decides for the reader."""
    specs = question.field_specs
    hint = {name: "YES_OR_NO" if "bool" in specs[name].type else "VALUE" for name in specs}
    return [question.id, *(f"{name}={hint[name]}" for name in specs if specs[name].required)]
