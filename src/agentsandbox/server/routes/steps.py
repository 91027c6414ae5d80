"""The steps of a run."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import chain
from typing import Annotated, Any

from fastapi import Query, Response
from starlette.responses import JSONResponse

from agentsandbox.runtime.history import History
from agentsandbox.runtime.inspection.names import row_of
from agentsandbox.runtime.inspection.plain import report_as_json
from agentsandbox.runtime.inspection.reports import Change, RunReport, StepReport, StepStatus
from agentsandbox.runtime.inspection.showing import Filters, report_of
from agentsandbox.runtime.letters import open_questions
from agentsandbox.server.faults import Refusal
from agentsandbox.server.live.notes import Note
from agentsandbox.server.reading.narrowing import narrowed
from agentsandbox.server.reading.views import Line, View
from agentsandbox.server.routing import VIEW, Here, new_router
from agentsandbox.server.shapes import (
    LARGEST,
    InPath,
    Limit,
    Offset,
    Patience,
    RunLine,
    Shape,
    StepLine,
    Text,
    reply,
    without,
)

router = new_router("steps")

Statuses = Annotated[list[StepStatus], Query()]
Row = Annotated[int | None, Query(ge=1, le=LARGEST, description="In a batch, counted from 1.")]

Report = without("Report", RunReport, "info", RunLine)


@dataclass
class StepPage(Shape):
    items: list[StepLine]
    total: int
    """How many match."""
    progress: float
    """How much of the journal has been read; below 1 only with `partial`."""


@dataclass
class StepDetail(Shape):
    step: StepReport
    context: Any
    """As the step saw it."""
    changes: list[Change]
    notes: list[Note] = field(default_factory=list)
    """What it has logged and emitted, if this server executed it lately. They are not stored."""


@router.get("/runs/{run_id}/steps", response_model=StepPage, openapi_extra=VIEW)
async def list_steps(
    parts: Here,
    run_id: InPath,
    patience: Patience,
    node: Annotated[Text | None, Query(description="An id from the run's graph.")] = None,
    inside: Annotated[Text, Query(description="The path of a step that nests others.")] = "",
    row: Row = None,
    status: Statuses = [],  # noqa: B006
    offset: Offset = 0,
    limit: Limit = 100,
) -> Response:
    """By row, then in the order in which they became ready."""
    info = await parts.reader.info(run_id)

    def read(view: View) -> Response:
        unended = (line for line, _ in view.unended(info.status == "interrupted"))
        found = _matching(chain(view.ended, unended), node, inside, row, status)
        page = nsmallest(offset + limit, found, _order)[offset:]
        return reply(StepPage([StepLine(*line) for line in page], len(found), view.progress))

    return await parts.reader.look(info, read, patience)


@router.get("/runs/{run_id}/step", response_model=StepDetail, openapi_extra=VIEW)
async def get_step(parts: Here, run_id: InPath, path: Text) -> Response:
    """One step, by the `path` that it is listed with."""
    info = await parts.reader.info(run_id)
    notes = [note for _, note in parts.notes.since(run_id, 0) if note.step == path]
    row = row_of(path) if "/" in path else None
    place = await parts.reader.look(info, lambda view: view.place_of(row), 0) if row else None

    def read(history: History) -> Response:
        if place:
            filters = Filters(path, place.row, limit=1, alone=True)
            report = report_of(info, narrowed(history, place), filters)
        else:
            report = report_of(info, history, Filters(path, limit=1))
        if report.matched != 1:
            cause = f'"{path}" has {report.matched:,} steps in run "{run_id}".'
            raise Refusal(422, cause, "Give the path of one, from the list of its steps.")
        return reply(StepDetail(report.steps[0], report.context, report.changes, notes))

    return await parts.reader.replayed(run_id, read)


@router.get("/runs/{run_id}/report", response_model=Report, openapi_extra=VIEW)
async def get_report(
    parts: Here,
    run_id: InPath,
    step: Annotated[Text | None, Query(description="A node's id, or a path.")] = None,
    row: Row = None,
    key: Annotated[Text | None, Query(description="In a batch, a row's key.")] = None,
    status: Statuses = [],  # noqa: B006
    limit: Annotated[int, Query(ge=0, le=100_000)] = 1000,
) -> Response:
    """What `agentsandbox show --json` prints. It replays the whole journal."""
    info = await parts.reader.info(run_id)
    questions = await open_questions(parts.store, run_id)

    def read(history: History) -> Response:
        report = report_of(info, history, Filters(step, row, key, status, limit))
        # The journal does not yet know of an answer that no process has acted on.
        report.questions = report.questions and questions
        return JSONResponse(report_as_json(report))

    return await parts.reader.replayed(run_id, read)


def _matching(
    lines: Iterable[Line], node: str | None, inside: str, row: int | None, statuses: Collection[str]
) -> list[Line]:
    """One pass for each filter is several times quicker than a call for each line."""
    if row is not None:
        lines = [line for line in lines if line[2] == row]
    if node is not None:
        lines = [line for line in lines if line[1] == node]
    if inside:
        starts = (f"{inside}/", f"{inside}[")
        lines = [line for line in lines if line[0].startswith(starts)]
    return [line for line in lines if not statuses or line[4] in statuses]


def _order(line: Line) -> tuple[int, float, int]:
    path, _, row, _, _, ready_at = line[:6]
    return row or 0, ready_at, path.count("/")
