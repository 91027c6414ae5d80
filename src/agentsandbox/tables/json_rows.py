"""JSON lists of objects, and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json

from agentsandbox.errors import InputError, code_fence
from agentsandbox.tables.columns import Wanted
from agentsandbox.tables.disk import open_text
from agentsandbox.tables.table import Rows, Table, bad_file
from agentsandbox.values import to_json

Items = Iterator[tuple[int, Any]]

_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_PLAIN = frozenset({str, int, bool, type(None)})


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """The value in `text`, which starts on `first_line` of the file."""
    if not text.strip():
        raise bad_file(path, "the file is empty.", "It needs a JSON value, such as a list of rows.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith("```", error.pos):
            raise InputError(code_fence(str(path), first_line + error.lineno - 1)) from None
        cause = f"this is not JSON, at column {error.colno}: {error.msg.removesuffix(' at')}."
        if text[error.pos : error.pos + 1] in ("“", "”", "‘", "’", "'"):
            remedy = 'Use straight double quotes (") around names and text.'
        elif error.msg == "Extra data" or text.strip() in ("[", "{"):
            remedy = "A .json file holds one value, and a .jsonl file holds one on each line."
        else:
            remedy = "Look for a missing quote or bracket, a comment, or a comma too many."
        raise bad_file(path, cause, remedy, first_line + error.lineno - 1) from None
    except (RecursionError, ValueError):
        cause = "this JSON is nested too deeply, or holds a number that is too long."
        raise bad_file(path, cause, line=first_line) from None


def read_json(path: Path, encoding: str, wanted: Wanted) -> Table:
    with open_text(path, encoding, newline=None) as file:
        text = file.read()
    if not isinstance(parse_json(text, path), list):
        remedy = 'Write the rows as [{"column": "value"}, ...].'
        raise bad_file(path, "the file does not hold a list.", remedy, 1)
    return _table(path, lambda: _list_items(text), wanted)


def _list_items(text: str) -> Items:
    """The items of a valid JSON list, each with its line, which `json.loads` does not tell."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, text.index("[") + 1
    while (gap := _BETWEEN_ITEMS.match(text, end)) and text[gap.end()] != "]":
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        item, end = decoder.raw_decode(text, counted)
        yield line, item


def read_json_lines(path: Path, encoding: str, wanted: Wanted) -> Table:
    def items() -> Items:
        with open_text(path, encoding, newline=None) as file:
            for line, text in enumerate(file, 1):
                if text.isspace():
                    continue
                try:
                    item = from_json(text)
                except ValueError:  # The slower parser explains better.
                    item = parse_json(text.rstrip(), path, line)
                yield line, item

    if next(items(), None) is None:
        raise bad_file(path, "the file is empty.", "It needs one JSON object on each line.")
    return _table(path, items, wanted)


def _table(path: Path, read: Callable[[], Items], wanted: Wanted) -> Table:
    """Any object may bring a new key, so finding the columns takes a pass of its own."""
    columns: dict[str, None] = {}
    respelled: dict[tuple[str, ...], list[str]] = {}
    checked: tuple[str, ...] | None = None
    for line, item in read():
        if not isinstance(item, dict):
            remedy = 'Write each row as {"column": "value"}.'
            raise bad_file(path, "this row is not a JSON object.", remedy, line)
        keys = tuple(item)
        if keys != checked:
            names = wanted.respell(keys, path, line)
            wanted.require(names, path, line)
            columns.update(dict.fromkeys(names))
            if tuple(names) != keys:
                respelled[keys] = names
            checked = keys

    def rows() -> Rows:
        for line, item in read():
            names = respelled.get(tuple(item))
            yield line, dict(zip(names, item.values(), strict=True)) if names else item

    return Table(list(columns or wanted.expect), rows if respelled else read)


def write_json(file: BinaryIO, columns: Sequence[str], grid: Iterable[Sequence[Any]]) -> None:
    file.write(b"[")
    before = b"\n  "
    for encoded in _objects(columns, grid):
        file.write(before + encoded)
        before = b",\n  "
    file.write(b"\n]\n")


def write_json_lines(file: BinaryIO, columns: Sequence[str], grid: Iterable[Sequence[Any]]) -> None:
    file.writelines(encoded + b"\n" for encoded in _objects(columns, grid))


def _objects(columns: Sequence[str], grid: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
    for values in grid:
        plain = [value if type(value) in _PLAIN else to_json(value) for value in values]
        # Half of a surrogate pair has no UTF-8 form, and its Python escape is also JSON's.
        yield encode(dict(zip(columns, plain, strict=True))).encode(errors="backslashreplace")
