"""`read_file` and `write_file`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import time
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from agentsandbox.definition.conversion import as_datetime
from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.scalars import show
from agentsandbox.errors import ConfigError, InputError, PermanentError, Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step
from agentsandbox.tables import Table, read_table, write_table
from agentsandbox.tables.columns import fold
from agentsandbox.tables.disk import check_place, check_readable, open_text, replacing
from agentsandbox.tables.json_rows import parse_json
from agentsandbox.tables.limits import check_bytes
from agentsandbox.tables.table import FORMATS, Format, bad_file
from agentsandbox.values import NEW, to_json
from agentsandbox.values.numerals import DateOrder

FileFormat = Literal["auto", "text", Format]


class _FileConfig(ModuleConfig):
    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterable[Problem]:
        # A template such as "{{ day }}.xlsx" shows its format too.
        format = _format(Path(str(written.get("path"))), written.get("format", "auto"))
        return lacking_extra("an Excel workbook", "xlsx") if format == "xlsx" else ()


class ReadFileConfig(_FileConfig):
    path: Path
    """The file, relative to the pipeline's."""
    format: FileFormat = "auto"
    """`auto` goes by the suffix, and takes any that it does not know for text."""
    encoding: str = "utf-8"
    """Such as `gbk`, `cp1252` or `utf-16`. It is never guessed."""
    sheet: str | int | None = None
    """The name of a workbook's sheet. By default the first that has the `columns`."""
    columns: list[str] | None = None
    """Columns that a table must have. They are found in any case, and under a title."""
    dates: list[str] = Field(default_factory=list)
    """Columns of dates, which it must have too. Their cells are respelled as `2026-01-02`."""
    date_order: DateOrder | None = None
    """For `dates`: whether the day or the month comes first in `02.01.2026`."""

    @model_validator(mode="after")
    def _order_is_of_dates(self) -> Self:
        if self.date_order and not self.dates:
            raise ValueError("`date_order` needs `dates`, the list of the columns that it is for")
        return self


class WriteFileConfig(_FileConfig):
    path: Path
    """The file, relative to the pipeline's. Its folders are made, and an old file is replaced."""
    content: Any = None
    """What to write. By default the step's input."""
    format: FileFormat = "auto"
    """`auto` goes by the suffix, and takes any that it does not know for text."""


@module("read_file", merge=False)
def read_file(config: ReadFileConfig, input_data: Any, step: Step) -> Any:
    """Read a table as a list of rows, a JSON file as its value, or any other file as text."""
    path = step.folder / config.path
    format = _format(path, config.format)
    sheet = None if config.sheet is None else str(config.sheet)
    # A column of dates that is also among `columns` goes by its spelling there.
    columns = config.columns or []
    spelled = {fold(name): name for name in columns}
    dates = [name if name in columns else spelled.get(fold(name), name) for name in config.dates]
    expected = list(dict.fromkeys([*columns, *dates]))
    as_table = bool(expected) or sheet is not None
    with _failing_the_step():
        if format == "text" and as_table:
            raise ConfigError(
                f"{path} is read as text, which has no columns or sheets. "
                "If it is a table, set `format`, for example to csv."
            )
        if format == "text" or (format == "json" and not as_table):
            check_readable(path)
            check_bytes(path)
            with open_text(path, config.encoding, newline=None) as file:
                text = file.read()
            return text if format == "text" else parse_json(text, path)
        table = read_table(
            path, expect=expected, encoding=config.encoding, sheet=sheet, format=format
        )
        return _read_rows(table, path, dates, config.date_order)


def _read_rows(
    table: Table, path: Path, dates: list[str], order: DateOrder | None
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for line, row in table:
        # The result would be refused anyway, but only once it was all in memory.
        if len(rows) + 1 >= NEW.containers:
            cause = f"a step's result must have fewer than {NEW.containers:,} rows."
            raise bad_file(path, cause, "Run the pipeline with --each, or split the file.", line)
        for name in dates:
            try:
                row[name] = _year_first(row[name], order)
            except Mistake as mistake:
                cause = f'"{name}" is {show(row[name])}, which {mistake.cause}.'
                raise bad_file(path, cause, mistake.remedy, line) from None
        rows.append(row)
    return rows


def _year_first(cell: Any, order: DateOrder | None) -> Any:
    if cell is None or not str(cell).strip():
        return cell
    moment = as_datetime(cell, order, "2024-01-31")
    return (moment.date() if moment.timetz() == time() else moment).isoformat()


@module("write_file")
def write_file(config: WriteFileConfig, input_data: Any, step: Step) -> str:
    """Write rows as a table, a value as JSON, or text, replacing the file atomically."""
    path = step.folder / config.path
    format = _format(path, config.format)
    content = config.content if "content" in config.model_fields_set else input_data
    with _failing_the_step():
        if format == "text" or format == "json":
            check_place(path)
            with replacing(path) as file:
                file.write(_encode(content, format))
        else:
            rows = _rows(content, path)
            columns = list(dict.fromkeys(column for row in rows for column in row))
            write_table(path, columns, rows, format=format)
    return str(path)


def _format(path: Path, chosen: FileFormat) -> Format | Literal["text"]:
    return FORMATS.get(path.suffix.lower(), "text") if chosen == "auto" else chosen


def _encode(content: Any, format: Literal["text", "json"]) -> bytes:
    if format == "text" and isinstance(content, bytes):
        return content
    plain = to_json(content)
    if format == "json" or not isinstance(plain, str):
        plain = json.dumps(plain, ensure_ascii=False, indent=2) + "\n"
    return plain.encode(errors="backslashreplace")


def _rows(content: Any, path: Path) -> list[dict[str, Any]]:
    plain = to_json(content)
    if isinstance(plain, dict):
        return [plain]
    if not isinstance(plain, list):
        raise PermanentError(
            f"{path} is a table, so its content must be a list of rows or one record, not "
            f"{'nothing' if content is None else type(content).__name__}. "
            "To write text as it is, set `format: text`."
        )
    # A failed item of a `for_each` is None, and keeps its place as an empty row.
    return [
        row if isinstance(row, dict) else {} if row is None else {"value": row} for row in plain
    ]


@contextmanager
def _failing_the_step() -> Iterator[None]:
    """A retry cannot mend a bad file, but may find a full disk or a locked file free again."""
    try:
        yield
    except InputError as error:
        if isinstance(error.__cause__, OSError):
            raise OSError(str(error)) from error.__cause__
        raise PermanentError(str(error)) from None
