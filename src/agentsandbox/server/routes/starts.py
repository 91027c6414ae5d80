"""Starting runs."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from pydantic import Field

from agentsandbox.definition import PipelineSpec, check_input, parse_scalar
from agentsandbox.errors import InputError, OtherRun, Problem, RunBusy
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runtime.batches import batch_run
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.rows import check_some
from agentsandbox.runtime.run import Run
from agentsandbox.server.faults import Refusal
from agentsandbox.server.keeping.reserving import id_for
from agentsandbox.server.parts import Parts
from agentsandbox.server.routes.results import RunResult, Wait, result_reply
from agentsandbox.server.routing import RUN, Here, needs, new_router
from agentsandbox.server.shapes import LARGEST, Body, InPath, Shape, Text, reply
from agentsandbox.tables.table import Format
from agentsandbox.values.numerals import DateOrder

router = new_router("runs")

Key = Annotated[
    str | None,
    Header(min_length=1, description="A repeat gives the first one's run, and starts nothing."),
]
GoOn = Annotated[
    bool, Query(description="With `run_id`: carry a stored run on, as `run --id` does.")
]
BasedOn = Annotated[
    int | None, Query(ge=1, le=LARGEST, description="If another revision would run, 409.")
]
_REPEATED: dict[int | str, dict[str, Any]] = {
    200: {"model": RunResult, "description": "The run was there already."}
}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FILE = {"required": True, "content": {"application/octet-stream": _BINARY}}


class StartRequest(Body):
    input: dict[str, Any] = Field(default_factory=dict)
    text: bool = False
    """Whether strings are as typed in a form or a shell, to be parsed by their declared types."""
    texts: dict[str, str] = Field(default_factory=dict)
    """More inputs, each as `--set` takes it."""
    run_id: Text | None = None
    """Names the run. Like an idempotency key, it starts nothing the second time."""


@dataclass
class Delivery(Shape):
    run_id: str
    new: bool


@router.post(
    "/pipelines/{name}/runs",
    status_code=201,
    response_model=RunResult,
    responses=_REPEATED,
    openapi_extra=RUN,
)
async def start_run(
    parts: Here,
    name: InPath,
    body: StartRequest,
    wait: Wait = 0,
    go_on: GoOn = False,
    based_on: BasedOn = None,
    idempotency_key: Key = None,
) -> Response:
    orchestrator = await _latest(parts, name, based_on)
    refuse_overrides(spec := orchestrator.definition.spec, body.input | body.texts)
    given = check_input(spec, body.input | _typed(spec, body.texts), text=body.text)
    run_id = _run_id(name, body.run_id, idempotency_key)

    async def planned() -> Run:
        return Run("", True, orchestrator.library, given)

    def start() -> Awaitable[RunHandle]:
        return orchestrator.start(given, run_id=run_id)

    return await _once(parts, run_id, start, planned, wait, go_on)


@router.post(
    "/pipelines/{name}/batches",
    status_code=201,
    response_model=RunResult,
    responses=_REPEATED,
    openapi_extra=needs("run", requestBody=_FILE, **{"x-upload": True}),
)
async def start_batch(
    parts: Here,
    request: Request,
    name: InPath,
    format: Format = "csv",
    encoding: Annotated[Text, Query(description="Such as `gbk`. It is never guessed.")] = "utf-8",
    date_order: Annotated[DateOrder | None, Query(description="How to read `02.01.2026`.")] = None,
    key: Annotated[Text | None, Query(description="A column that must not repeat.")] = None,
    input: Annotated[str, Query(description="A JSON object that goes to every row.")] = "{}",
    limit: Annotated[int | None, Query(ge=1, le=LARGEST)] = None,
    run_id: Text | None = None,
    wait: Wait = 0,
    go_on: GoOn = False,
    based_on: BasedOn = None,
    idempotency_key: Key = None,
) -> Response:
    """Runs the pipeline once for each row of a file. The body is the file itself."""
    orchestrator, shared = await _latest(parts, name, based_on), _shared(input)
    refuse_overrides(orchestrator.definition.spec, shared)
    named = _run_id(name, run_id, idempotency_key)
    with TemporaryDirectory(prefix="agentsandbox-") as folder:
        await _save(request, file := Path(folder, f"rows.{format}"))

        def start() -> Awaitable[RunHandle]:
            return orchestrator.start_each(
                file,
                key=key,
                input=shared,
                run_id=named,
                limit=limit,
                encoding=encoding,
                date_order=date_order,
            )

        def planned() -> Awaitable[Run]:
            library, reads = orchestrator.library, orchestrator.analysis.columns()
            return batch_run(
                library, file, key, shared, named, limit, None, reads, encoding, date_order
            )

        try:
            return await _once(parts, named, start, planned, wait, go_on)
        except InputError as error:
            error.problems = tuple(
                replace(each, file=file.name) if each.file == str(file) else each
                for each in error.problems
            )
            raise


@router.post(
    "/webhooks/{name}", status_code=202, response_model=Delivery, openapi_extra=needs(None)
)
async def deliver_webhook(parts: Here, request: Request, name: InPath) -> Response:
    """It takes no token, but the signature that the pipeline's `webhook` asks for."""
    run_id, new = await parts.keeper.webhook(name, request.headers, await request.body())
    return reply(Delivery(run_id, new), 202, run_id=run_id)


def refuse_overrides(spec: PipelineSpec, keys: Iterable[str]) -> None:
    remedy = 'Leave it out, or list it under the pipeline\'s "inputs".'
    if fixed := [key for key in keys if key in spec.context and key not in spec.inputs]:
        cause = '"{}" is a value of the pipeline\'s "context", which the API cannot override.'
        raise InputError(*(Problem(cause.format(key), remedy) for key in fixed))


async def _latest(parts: Parts, name: str, based_on: int | None) -> Orchestrator:
    orchestrator = await parts.catalog.orchestrator(name)
    served = orchestrator.definition.provenance
    if served and based_on not in (None, served.revision):
        cause = f'"{name}" would run as revision {served.revision}, not {based_on}.'
        raise Refusal(409, cause, "Load the pipeline again to see what has changed.")
    return orchestrator


async def _once(
    parts: Parts,
    run_id: str | None,
    start: Callable[[], Awaitable[RunHandle]],
    planned: Callable[[], Awaitable[Run]],
    wait: float,
    go_on: bool,
) -> Response:
    """A repeat is the same run even if the pipeline has been saved again in between."""
    if run_id is None or go_on or not await parts.store.runs(run_id=run_id):
        try:
            handle = await parts.keeper.launch(start)
        except (RunBusy, OtherRun) as error:
            if run_id is None or (go_on and isinstance(error, OtherRun)):
                raise
        else:
            return await result_reply(parts, handle.run_id, wait, 201, handle)
    stored, run = await parts.reader.info(run_id), await planned()
    if stored.name != run.name:
        raise OtherRun(run_id, "pipeline")
    if stored.fingerprint.split("-")[1] != run.fingerprint.split("-")[1]:
        raise OtherRun(run_id, "input")
    return await result_reply(parts, run_id, wait)


def _run_id(name: str, run_id: str | None, key: str | None) -> str | None:
    if key is None:
        return run_id
    if run_id is not None:
        raise InputError(Problem('both "run_id" and an Idempotency-Key are given.', "Give one."))
    digest = hashlib.sha256(f"{name}\0{key}".encode()).hexdigest()[:24]
    return id_for(name[:100], f"key-{digest}")


def _typed(spec: PipelineSpec, texts: dict[str, str]) -> dict[str, Any]:
    read = {key: text if key in spec.inputs else parse_scalar(text) for key, text in texts.items()}
    return check_some(spec, read, text=True)


def _shared(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(Problem('"input" is not a JSON object.', 'Write it like {"team": "a"}.'))
    return value


async def _save(request: Request, file: Path) -> None:
    with file.open("wb") as target:
        async for chunk in request.stream():
            target.write(chunk)
