"""Listing runs, and looking at one as a whole."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query, Response
from starlette.responses import JSONResponse

from agentsandbox.engine.events import Refused
from agentsandbox.modules.usage import Spending
from agentsandbox.profiling.reports import Profile
from agentsandbox.runtime.inspection.plain import ROW_STATUSES, run_as_json
from agentsandbox.runtime.results import result_of
from agentsandbox.server.live.following import position_of
from agentsandbox.server.reading.graphs import RunGraph, node_counts, run_graph
from agentsandbox.server.reading.views import View
from agentsandbox.server.routes.results import RunResult, Wait, result_reply
from agentsandbox.server.routing import VIEW, Here, new_router
from agentsandbox.server.shapes import (
    LARGEST,
    InPath,
    Limit,
    Patience,
    RunLine,
    Shape,
    Text,
    reply,
)
from agentsandbox.stores import Status

router = new_router("runs")

_MOST_ERRORS = 100


@dataclass
class RunPage(Shape):
    items: list[RunLine]
    next: int | None
    """Give it as `before` for the next page."""


@dataclass
class BatchState(Shape):
    count: int
    key: str | None
    rows: dict[str, int]
    """How many have each status."""
    columns: list[str]
    """Those that the rows came with."""


@dataclass
class RunState(RunLine):
    revision: int | None
    """Of its pipeline; None if no server started it."""
    code_changed: bool
    """Whether it has gone on with other code than it began with."""
    input: dict[str, Any]
    context: Any
    """Its result; or if it has not succeeded, what it has written."""
    errors: list[str]
    """The first 100."""
    error_count: int
    traceback: str
    batch: BatchState | None
    nodes: dict[str, dict[str, int]]
    """For each node, how many of its steps have each status."""
    signals: list[str]
    """The names that its steps wait for."""
    spent: Spending
    refusal: Refused | None
    """If a budget has stopped it."""
    incomplete: str | None
    """Why its journal cannot be read to the end, if so."""
    progress: float
    """How much of the journal has been read; below 1 only with `partial`."""
    event_id: str
    """Give it as `after` to follow the run's events from here on."""


@router.get("/runs", response_model=RunPage, openapi_extra=VIEW)
async def list_runs(
    parts: Here,
    name: Annotated[Text | None, Query(description="The pipeline's.")] = None,
    status: Annotated[list[Status], Query()] = [],  # noqa: B006
    search: Annotated[Text, Query(description="A part of the id or the name.")] = "",
    before: Annotated[int | None, Query(ge=1, le=LARGEST)] = None,
    limit: Limit = 100,
) -> Response:
    """Newest first."""
    found = await parts.runs.find(
        name=name, statuses=set(status), search=search, before=before, limit=limit + 1
    )
    items = [run_as_json(info) for info in found[:limit]]
    return JSONResponse({"items": items, "next": found[-2].cursor if found[limit:] else None})


@router.get("/runs/{run_id}", response_model=RunState, openapi_extra=VIEW)
async def get_run(parts: Here, run_id: InPath, patience: Patience) -> Response:
    info = await parts.reader.info(run_id)
    line, notes = run_as_json(info), parts.notes.mark()

    def read(view: View) -> Response:
        run, result = view.run, result_of(view.run, info.status)
        batch, served = None, run.shared.main.plan.definition.provenance
        if run.batch and result.rows is not None:
            counts = {**dict.fromkeys(ROW_STATUSES, 0), **result.rows.counts()}
            batch = BatchState(run.batch["count"], run.batch["key"], counts, run.batch["columns"])
        state = RunState(
            **line,
            revision=served.revision if served else None,
            code_changed=view.history.code_changed,
            input=run.input,
            context=result.context,
            errors=result.errors[:_MOST_ERRORS],
            error_count=len(result.errors),
            traceback=result.traceback,
            batch=batch,
            nodes=node_counts(view, info.status),
            signals=result.signals,
            spent=result.spent,
            refusal=result.refusal,
            incomplete=view.incomplete,
            progress=view.progress,
            event_id="",
        )
        return reply(state, **line, nodes=state.nodes, event_id=position_of(view, notes))

    return await parts.reader.look(info, read, patience)


@router.get("/runs/{run_id}/result", response_model=RunResult, openapi_extra=VIEW)
async def get_result(parts: Here, run_id: InPath, wait: Wait = 0) -> Response:
    """What `agentsandbox run --json` prints."""
    return await result_reply(parts, run_id, wait)


@router.get("/runs/{run_id}/graph", response_model=RunGraph, openapi_extra=VIEW)
async def get_run_graph(parts: Here, run_id: InPath, patience: Patience) -> Response:
    info = await parts.reader.info(run_id)
    return await parts.reader.look(info, lambda it: reply(run_graph(it, info.status)), patience)


@router.get("/runs/{run_id}/profile", response_model=Profile, openapi_extra=VIEW)
async def get_profile(
    parts: Here, run_id: InPath, limit: Annotated[int, Query(ge=1, le=10_000)] = 2000
) -> Response:
    """The timeline and the critical path: what `agentsandbox profile --json` prints."""
    info = await parts.reader.info(run_id)
    profile = await parts.reader.profile(info, limit)
    return await parts.reader.in_thread(lambda: reply(profile, run_id=run_id))


@router.get("/runs/{run_id}/over-budget", response_model=bool, openapi_extra=VIEW)
async def is_over_budget(parts: Here, run_id: InPath) -> Response:
    """Whether a budget has stopped it. Unlike its `refusal`, this needs no replay."""
    return JSONResponse(await parts.runs.is_over_budget(await parts.reader.info(run_id)))
