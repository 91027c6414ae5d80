"""Makes the run that does a pipeline once for each row."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from agentsandbox.definition import PipelineSpec
from agentsandbox.errors import InputError, Problem
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.rows import collect_rows
from agentsandbox.runtime.run import Run, check_id, new_id
from agentsandbox.values.numerals import DateOrder

if TYPE_CHECKING:
    from agentsandbox.tables import Table

RowSource = Iterable[Mapping[str, Any]] | str | PathLike[str]


async def batch_run(
    library: Library,
    source: RowSource,
    key: str | None,
    shared: Mapping[str, Any] | None,
    run_id: str | None,
    limit: int | None,
    out: str | None,
    reads: Mapping[str, bool] | None = None,
    encoding: str = "utf-8",
    date_order: DateOrder | None = None,
) -> Run:
    """Checks every row first, and raises `InputError` if any is wrong.

    `reads` are the columns that the pipeline reads without declaring them, each with whether it
    must be there.
    """
    spec, shared = library.main.plan.definition.spec, shared or {}
    named, run_id = run_id is not None, new_id() if run_id is None else check_id(run_id)
    if limit is not None and limit < 1:
        raise InputError(Problem(f"the limit is {limit}.", "Give 1 or more."))
    if date_order is not None:
        _check_date_order(date_order, spec)
    if isinstance(source, str | PathLike):
        refuse_to_overwrite(Path(source), out)
        table = await asyncio.to_thread(_table, source, spec, shared, key, reads or {}, encoding)
        collected = await asyncio.to_thread(
            collect_rows, spec, shared, table, key, fspath(source), date_order
        )
        header, origin = table.columns, {"source": str(Path(source).absolute())}
    else:
        collected = collect_rows(spec, shared, enumerate(source, 1), key, None, date_order)
        header, origin = [], {}
    rows, given, columns = collected
    columns = list(dict.fromkeys([*header, *columns]))
    batch = {"count": len(rows), "columns": columns, "key": key, "out": out, "limited": bool(limit)}
    batch |= {"date_order": date_order} if date_order else {}
    return Run(run_id, named, library, given, rows, batch | origin)


def _check_date_order(order: DateOrder, spec: PipelineSpec) -> None:
    if order not in get_args(DateOrder):
        raise InputError(Problem(f"`date_order` is {order!r}.", 'Give "dmy" or "mdy".'))
    # Its giver would believe that the dates were settled, while steps got them as written.
    if not any("date" in each.type for each in spec.inputs.values()):
        cause = "a date order is given, but the pipeline has no input that is a date."
        remedy = 'Declare the column, as in "inputs: {due: date}", or leave the order out.'
        raise InputError(Problem(cause, remedy))


def _table(
    path: str | PathLike[str],
    spec: PipelineSpec,
    shared: Mapping[str, Any],
    key: str | None,
    reads: Mapping[str, bool],
    encoding: str,
) -> "Table":
    from agentsandbox.tables import read_table

    needed = [name for name, each in spec.inputs.items() if each.required and name not in shared]
    needed += [key] if key is not None and key not in needed else []
    read = partial(read_table, path, optional=[*spec.inputs, *reads], encoding=encoding)
    if undeclared := [name for name, must in reads.items() if must and name not in shared]:
        # If one is missing, the check of the rows can say who reads it, or that it does no harm.
        with suppress(InputError):
            return read(expect=[*needed, *undeclared])
    return read(expect=needed)


def out_path(out: str | PathLike[str] | None) -> str | None:
    """Raises `InputError` now if the rows could not be written there later."""
    if out is None:
        return None
    from agentsandbox.tables import check_writable

    check_writable(out)
    return str(Path(out).absolute())


def later_out_path(out: str | PathLike[str] | None) -> str | None:
    """For a stored run, whose rows may have come from any file that holds no results."""
    path = out_path(out)
    if out and path and Path(path).exists() and not _holds_only_results(Path(path)):
        cause = "this file has no run's results, and may be the one that the rows were read from."
        raise InputError(Problem(cause, "Write to another file, or delete it first.", fspath(out)))
    return path


def _holds_only_results(path: Path) -> bool:
    from agentsandbox.tables import read_table

    try:
        columns = read_table(path, optional=["run_status"]).columns
    except InputError:
        return not path.stat().st_size
    return "run_status" in columns or not columns


def refuse_look_alike(columns: Iterable[str], out: str | None) -> None:
    """For rows whose file is not known. If they were results once, that file passes for results."""
    from agentsandbox.tables.columns import fold

    if out and Path(out).exists() and fold("run_status") in map(fold, columns):
        cause = 'the run\'s rows came with a "run_status" column, so this may be their own file.'
        raise InputError(Problem(cause, "Write to another file, or delete it first.", out))


def refuse_to_lose_rows(batch: Mapping[str, Any], out: str) -> None:
    """`batch` is from a stored run's header."""
    if "source" not in batch:
        return
    if (source := Path(batch["source"])).exists():
        refuse_to_overwrite(source, out)
    elif out != batch["out"]:
        refuse_look_alike(batch["columns"], out)


def refuse_to_overwrite(source: Path, out: str | None) -> None:
    if out and source.exists() and Path(out).exists() and source.samefile(out):
        cause = "the results would replace the file that the rows are read from."
        raise InputError(Problem(cause, "Write them to another file.", str(source)))
