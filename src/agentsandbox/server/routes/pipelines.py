"""The pipelines, and their revisions."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from agentsandbox.errors import PipelineError, Problem
from agentsandbox.profiling.reports import PipelineProfile
from agentsandbox.server.catalog import Finding, Revision
from agentsandbox.server.keeping import ScheduleInfo
from agentsandbox.server.parts import Parts
from agentsandbox.server.reading.graphs import Graph, graph_of
from agentsandbox.server.routing import ADMIN, VIEW, Caller, Here, new_router
from agentsandbox.server.shapes import (
    LARGEST,
    Body,
    FormField,
    InPath,
    Number,
    Shape,
    Text,
    form_of,
    reply,
)

router = new_router("pipelines")

Which = Annotated[int | None, Query(ge=1, le=LARGEST, description="By default the latest.")]
Numbered = Annotated[int, Query(ge=1, le=LARGEST)]


@dataclass
class RevisionLine(Shape):
    name: str
    revision: int
    author: str
    time: float
    origin: Literal["folder", "api"]
    restores: int | None
    """The revision that a rollback copied."""


@dataclass
class PipelineLine(RevisionLine):
    description: str = ""
    version: str | None = None
    webhook: bool = False
    runnable: bool = False
    """If not, the list's `problems` say why."""
    schedule: ScheduleInfo | None = None


@dataclass
class PipelineList(Shape):
    items: list[PipelineLine]
    problems: list[Problem]
    """In files, code and stored revisions. The last good version of each keeps serving."""


@dataclass
class Inputs(Shape):
    fields: list[FormField]
    open: bool
    """Whether it declares no `inputs`, and so takes any key that is not in its `context`."""


@dataclass
class Diff(Shape):
    diff: str
    """In the unified format."""


class CheckRequest(Body):
    text: Text
    name: Text = ""
    """That it would be saved under."""


class SaveRequest(Body):
    text: Text
    based_on: Annotated[int, Field(ge=0, le=LARGEST)] | None = None
    """The revision that was edited; none for a new pipeline. Unless it is the latest, 409."""


class RollbackRequest(Body):
    revision: Number
    based_on: Number | None = None
    """The newest revision that you have seen. If there is a newer one, 409."""


@router.get("/pipelines", response_model=PipelineList, openapi_extra=VIEW)
async def list_pipelines(parts: Here) -> Response:
    schedules = {each.pipeline: each for each in await parts.keeper.schedules()}
    items = [await _described(parts, each) for each in await parts.catalog.list()]
    for item in items:
        item.schedule = schedules.get(item.name)
    return reply(PipelineList(items, parts.catalog.problems))


@router.post("/check", response_model=list[Finding], openapi_extra=ADMIN)
async def check_pipeline(parts: Here, body: CheckRequest) -> Response:
    """All that a save would object to, and the warnings. Nothing is saved."""
    return reply(await parts.catalog.check(body.text, body.name))


@router.get("/pipelines/{name}", response_model=Revision, openapi_extra=VIEW)
async def get_pipeline(
    parts: Here, caller: Caller, name: InPath, revision: Which = None
) -> Response:
    """An admin gets the text as it was typed, since a mask would be saved with the next edit."""
    found = await parts.catalog.get(name, revision)
    return reply(
        found, text=found.text if caller.may("admin") else await parts.catalog.masked(found)
    )


@router.put("/pipelines/{name}", response_model=Revision, openapi_extra=ADMIN)
async def save_pipeline(parts: Here, caller: Caller, name: InPath, body: SaveRequest) -> Response:
    return _with_text(await parts.catalog.save(name, body.text, body.based_on, caller.name))


@router.delete("/pipelines/{name}", status_code=204, openapi_extra=ADMIN)
async def delete_pipeline(parts: Here, name: InPath) -> None:
    """Its runs go on, and a rollback brings it back."""
    await parts.catalog.delete(name)


@router.get("/pipelines/{name}/graph", response_model=Graph, openapi_extra=VIEW)
async def get_graph(parts: Here, name: InPath, revision: Which = None) -> Response:
    plan = (await parts.catalog.orchestrator(name, revision)).library.main.plan
    return await parts.reader.in_thread(lambda: reply(graph_of(plan)))


@router.get("/pipelines/{name}/inputs", response_model=Inputs, openapi_extra=VIEW)
async def get_inputs(parts: Here, name: InPath) -> Response:
    spec = (await parts.catalog.orchestrator(name)).definition.spec
    return reply(Inputs(form_of(spec.inputs, spec.context), not spec.has_inputs))


@router.get("/pipelines/{name}/revisions", response_model=list[RevisionLine], openapi_extra=VIEW)
async def list_revisions(parts: Here, name: InPath) -> Response:
    """Newest first."""
    return reply([RevisionLine(*_fields(each)) for each in await parts.catalog.revisions(name)])


@router.get("/pipelines/{name}/diff", response_model=Diff, openapi_extra=VIEW)
async def diff_revisions(parts: Here, name: InPath, a: Numbered, b: Numbered) -> Response:
    return reply(Diff(await parts.catalog.diff(name, a, b)))


@router.post("/pipelines/{name}/rollback", response_model=Revision, openapi_extra=ADMIN)
async def roll_back(parts: Here, caller: Caller, name: InPath, body: RollbackRequest) -> Response:
    """Saves an earlier text as a new revision."""
    return _with_text(await parts.catalog.rollback(name, body.revision, caller.name, body.based_on))


@router.get("/pipelines/{name}/profile", response_model=PipelineProfile, openapi_extra=VIEW)
async def get_pipeline_profile(
    parts: Here, name: InPath, last: Annotated[int, Query(ge=1, le=200)] = 20
) -> Response:
    """What `agentsandbox profile --pipeline NAME --json` prints."""
    return reply(await parts.reader.profile_pipeline(name, last))


def _with_text(revision: Revision) -> Response:
    return reply(revision, text=revision.text)


def _fields(it: Revision) -> tuple[str, int, str, float, Literal["folder", "api"], int | None]:
    return it.name, it.revision, it.author, it.time, it.origin, it.restores


async def _described(parts: Parts, revision: Revision) -> PipelineLine:
    try:
        spec = (await parts.catalog.orchestrator(revision.name)).definition.spec
    except PipelineError:
        return PipelineLine(*_fields(revision))
    return PipelineLine(
        *_fields(revision), spec.description, spec.version, bool(spec.webhook), True
    )
