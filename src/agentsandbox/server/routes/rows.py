"""The rows of a batch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import Query, Response

from agentsandbox.errors import InputError, Problem
from agentsandbox.observe.redaction import masked_copy
from agentsandbox.runtime.results import RunResult
from agentsandbox.runtime.row_results import RowResults
from agentsandbox.server.reading.views import View
from agentsandbox.server.routing import VIEW, Here, new_router
from agentsandbox.server.shapes import InPath, Limit, Offset, Patience, Shape, reply
from agentsandbox.tables import write_table
from agentsandbox.tables.table import Format

router = new_router("rows")

RowStatus = Literal["succeeded", "failed", "waiting", "stopped", "pending"]
Statuses = Annotated[list[RowStatus], Query()]

_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "json": "application/json",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@dataclass
class Row(Shape):
    row: int
    """Counted from 1. The paths of its steps begin with `rows[N-1]/`."""
    status: RowStatus
    """`stopped` is begun but not ended, and `pending` is not begun."""
    cells: dict[str, Any]
    """Its columns, `run_status`, `run_error`, and the keys that it has written."""


@dataclass
class RowPage(Shape):
    items: list[Row]
    total: int
    """How many match."""
    columns: list[str]
    progress: float
    """How much of the journal has been read; below 1 only with `partial`."""


@router.get("/runs/{run_id}/rows", response_model=RowPage, openapi_extra=VIEW)
async def list_rows(
    parts: Here,
    run_id: InPath,
    patience: Patience,
    status: Statuses = [],  # noqa: B006
    offset: Offset = 0,
    limit: Limit = 100,
) -> Response:
    """In input order."""

    def read(view: View) -> Response:
        rows = None if view.run.rows is None else RowResults(view.run)
        rows, found = _matching(run_id, rows, status)
        page = [(index, rows[index]) for index in found[offset : offset + limit]]
        items = [Row(index + 1, cells["run_status"], cells) for index, cells in page]
        return reply(RowPage(items, len(found), rows.columns(), view.progress))

    return await parts.reader.look(await parts.reader.info(run_id), read, patience)


@router.get(
    "/runs/{run_id}/rows/file",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in _TYPES.values()}}},
    openapi_extra=VIEW,
)
async def download_rows(
    parts: Here,
    run_id: InPath,
    format: Format = "csv",
    status: Statuses = [],  # noqa: B006
) -> Response:
    """The file that `--out` writes, masked."""

    def read(result: RunResult) -> Response:
        rows, found = _matching(run_id, result.rows, status)
        with TemporaryDirectory(prefix="agentsandbox-") as folder:
            file = Path(folder, f"rows.{format}")
            columns = masked_copy(rows.columns())
            write_table(file, columns, (masked_copy(rows[index]) for index in found))
            headers = {"Content-Disposition": f'attachment; filename="{file.name}"'}
            return Response(file.read_bytes(), headers=headers, media_type=_TYPES[format])

    return await parts.reader.result(await parts.reader.info(run_id), read)


def _matching(
    run_id: str, rows: RowResults | None, statuses: Collection[str]
) -> tuple[RowResults, Sequence[int]]:
    if rows is None:
        cause = f'run "{run_id}" is not a batch, so it has no rows.'
        raise InputError(Problem(cause, "Ask for its result, or its steps."))
    every = range(len(rows))
    return rows, [index for index in every if rows.status(index) in statuses] if statuses else every
