"""Reading a table of any format."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path

from agentsandbox.tables.columns import Wanted
from agentsandbox.tables.delimited import read_delimited
from agentsandbox.tables.disk import check_readable
from agentsandbox.tables.json_rows import read_json, read_json_lines
from agentsandbox.tables.limits import check_bytes, check_lines
from agentsandbox.tables.table import Format, Table, bad_file, format_of


def read_table(
    path: str | PathLike[str],
    *,
    expect: Collection[str] = (),
    optional: Collection[str] = (),
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    format: Format | None = None,
) -> Table:
    """Open a CSV, TSV, JSON, JSON Lines or xlsx file, by its suffix unless `format` is given.

    The columns in `expect` must be there, and those in `optional` may be. Both are found in
    any case and spacing, and come back spelled as asked. A fault raises `InputError`, here or
    when its row is reached.
    """
    path = Path(path)
    check_readable(path)
    format = format_of(path, format)
    check_bytes(path)
    wanted = Wanted(expect, optional)
    if format == "xlsx":
        from agentsandbox.tables.xlsx_reading import read_xlsx

        return read_xlsx(path, sheet, wanted)
    if sheet is not None:
        raise bad_file(path, "only an xlsx workbook has sheets.", "Leave the sheet out.")
    if format == "json":
        return read_json(path, encoding, wanted)
    check_lines(path)
    if format == "jsonl":
        return read_json_lines(path, encoding, wanted)
    return read_delimited(path, "\t" if format == "tsv" else ",", encoding, wanted)
