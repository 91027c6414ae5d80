"""The rows of a batch. They are kept encoded, a chunk at a time, and typed as each is opened."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from agentsandbox.definition import PipelineSpec, check_input
from agentsandbox.definition.scalars import show
from agentsandbox.errors import DataError, InputError, Problem, did_you_mean
from agentsandbox.runtime.decimal_marks import DecimalMarks
from agentsandbox.values import decode, encode, snapshot
from agentsandbox.values.numerals import DateOrder

CHUNK = 1000
_MAX_PROBLEMS = 20


class Rows(Sequence[tuple[dict[str, Any], Any]]):
    """Each item is a row's context keys and its input, as the machine wants them."""

    def __init__(
        self,
        spec: PipelineSpec,
        shared: dict[str, Any],
        chunks: list[bytes],
        count: int,
        date_order: DateOrder | None = None,
    ) -> None:
        self.chunks, self._spec, self._count = chunks, spec, count
        self.date_order = date_order
        self._shared = {key: shared[key] for key in shared if key in spec.inputs}
        self._default = {**spec.context, **shared}.get("default_input")
        self._open: tuple[int, list[dict[str, Any]]] = (-1, [])

    def __len__(self) -> int:
        return self._count

    def given(self, index: int) -> dict[str, Any]:
        number, position = divmod(index, CHUNK)
        if self._open[0] != number:
            self._open = (number, decode(self.chunks[number]))
        return self._open[1][position]

    def __getitem__(self, index: Any) -> Any:
        row = self.given(index)
        names = _typed(self._spec, self._shared, row, self.date_order)
        given = names.get("default_input", self._default)
        return names, {key: names.get(key, row[key]) for key in row} if given is None else given

    def as_given(self) -> Iterator[dict[str, Any]]:
        for chunk in self.chunks:
            yield from decode(chunk)


def collect_rows(
    spec: PipelineSpec,
    shared: Mapping[str, Any],
    rows: Iterable[tuple[int, Mapping[str, Any]]],
    key: str | None,
    file: str | None,
    date_order: DateOrder | None,
) -> tuple[Rows, dict[str, Any], list[str]]:
    """Checks every row, each with its line. Also gives the shared input, typed, and the columns."""
    shared = check_some(spec, shared, text=True, date_order=date_order)
    declared = {name: shared[name] for name in shared if name in spec.inputs}
    chunks, chunk, problems = list[bytes](), list[dict[str, Any]](), list[Problem]()
    columns: dict[str, Any] = {}
    keys: dict[str, int] = {}
    marks = DecimalMarks(spec)
    for line, given in rows:
        try:
            row = _private(given)
            _typed(spec, declared, row, date_order)
            marks.note(row)
            if key is not None:
                _note_key(row, key, keys, line, "line" if file else "row")
        except InputError as error:
            problems += [_placed(problem, file, line) for problem in error.problems]
            if len(problems) >= _MAX_PROBLEMS:
                problems.append(Problem("The rows after this one were not checked.", "", file))
                break
            continue
        columns.update(row)
        chunk.append(row)
        if len(chunk) == CHUNK:
            chunks.append(encode(chunk))
            chunk = []
    if problems:
        raise InputError(*problems)
    count = len(chunks) * CHUNK + len(chunk)
    chunks += [encode(chunk)] if chunk else []
    return Rows(spec, shared, chunks, count, date_order), shared, list(columns)


def _typed(
    spec: PipelineSpec, shared: dict[str, Any], row: dict[str, Any], order: DateOrder | None
) -> dict[str, Any]:
    if shared:
        row = row | {key: shared[key] for key in shared if row.get(key) in (None, "")}
    return check_input(spec, row, text=True, extra=True, date_order=order)


def check_some(
    spec: PipelineSpec, shared: Mapping[str, Any], text: bool, date_order: DateOrder | None = None
) -> dict[str, Any]:
    """Checks part of an input. What it leaves out comes from elsewhere, such as the rows."""
    if not shared:
        return {}
    optional = {
        name: each.model_copy(update={"required": False}) for name, each in spec.inputs.items()
    }
    lenient = spec.model_copy(update={"inputs": optional}) if optional else spec
    checked = check_input(lenient, shared, text=text, date_order=date_order)
    return _private({name: checked[name] for name in shared if name in checked})


def _private(row: Any) -> dict[str, Any]:
    if not isinstance(row, Mapping) or not all(type(name) is str for name in row):
        raise InputError(Problem(f"it is {show(row)}, and a row needs a name for each value."))
    try:
        copy: dict[str, Any] = snapshot(dict(row), "row")
    except DataError as error:
        raise InputError(Problem(str(error))) from None
    return copy


def _note_key(row: dict[str, Any], key: str, keys: dict[str, int], line: int, unit: str) -> None:
    if key not in row:
        remedy = did_you_mean(key, row, f"The columns are {', '.join(row)}.")
        raise InputError(Problem(f'there is no column "{key}" to use as the key.', remedy))
    value = "" if row[key] is None else str(row[key]).strip()
    if not value:
        raise InputError(Problem(f'the key "{key}" is empty.', "Give every row a key."))
    if (first := keys.setdefault(value, line)) != line:
        cause = f'the key "{key}" is {show(value)}, as it is in {unit} {first}.'
        raise InputError(
            Problem(cause, "Remove one of the rows, or use another column as the key.")
        )


def _placed(problem: Problem, file: str | None, line: int) -> Problem:
    if file:
        return replace(problem, file=file, line=line)
    return replace(problem, cause=f"row {line}: {problem.cause}")
