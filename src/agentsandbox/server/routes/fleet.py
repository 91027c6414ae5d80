"""The module types, the workers, and how everything is doing."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from fastapi import Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import JSONResponse, PlainTextResponse

from agentsandbox.checks.effects import declared_keys
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.runtime.inspection.catalogue import (
    Entry,
    available,
    config_schema,
    describe,
    pipeline_schema,
)
from agentsandbox.server.faults import Fault
from agentsandbox.server.reading.overview import Overview
from agentsandbox.server.routing import VIEW, Here, needs, new_router
from agentsandbox.server.shapes import Shape, reply
from agentsandbox.values import to_json
from agentsandbox.workers.protocol import WorkerInfo

router = new_router("fleet")
outside = new_router("monitoring")
"""Not under `/api`."""


@dataclass(frozen=True)
class Module(Entry):
    """What `agentsandbox modules --json` prints, and a schema."""

    schema: dict[str, Any] = field(default_factory=dict)
    """The JSON Schema of its `config`."""
    gives: list[str] = field(default_factory=list)
    """The keys that it is known to write to the context."""


@dataclass
class Fleet(Shape):
    broker: bool
    """Whether the server has one."""
    workers: list[WorkerInfo]
    queues: dict[str, int]
    """For each module type, the attempts that wait for a worker."""


@router.get("/modules", response_model=list[Module], openapi_extra=VIEW)
async def list_modules(parts: Here) -> Response:
    def read() -> Response:
        found = [
            asdict(describe(it)) | {"schema": config_schema(it), "gives": declared_keys(it)}
            for it in available(None)
        ]
        return _about_code(found)

    return await parts.reader.in_thread(read)


@router.get("/schema", response_model=dict[str, Any], openapi_extra=VIEW)
async def get_schema(parts: Here) -> Response:
    """The JSON Schema of a pipeline, with this server's module types."""
    return await parts.reader.in_thread(lambda: _about_code(pipeline_schema(available(None))))


@router.get("/workers", response_model=Fleet, openapi_extra=VIEW)
async def list_workers(parts: Here) -> Response:
    if not (broker := parts.runs.broker):
        return reply(Fleet(False, [], {}))
    return reply(Fleet(True, await broker.workers(), await broker.queues()))


@router.get("/overview", response_model=Overview, openapi_extra=VIEW)
async def get_overview(
    parts: Here, hours: Annotated[int, Query(ge=1, le=24 * 366)] = 24
) -> Response:
    """It may be two seconds old."""
    return reply(await parts.overviews.of(hours * 3600))


@outside.get("/metrics", response_class=PlainTextResponse, openapi_extra=VIEW)
async def get_metrics(parts: Here) -> Response:
    """For Prometheus. It needs a token, since it names pipelines and nodes."""
    text = await parts.reader.in_thread(lambda: generate_latest(parts.metrics))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@outside.get(
    "/healthz",
    response_model=dict[str, str],
    responses={503: {"model": Fault}},
    openapi_extra=needs(None),
)
async def get_health(parts: Here) -> Response:
    """503 if the store does not answer, or the server is shutting down."""
    await parts.store.runs(limit=1)
    return JSONResponse({"status": "ok"})


def _about_code(data: Any) -> Response:
    """A schema has no personal data, though a field in it may be called `email`."""
    return JSONResponse(without_secrets(to_json(data)))
