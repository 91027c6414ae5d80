"""Moving a stored run: cancel, resume, retry, fork and signal."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import Field

from agentsandbox.server.parts import Parts
from agentsandbox.server.routes.results import RunResult, Wait, result_reply
from agentsandbox.server.routes.starts import refuse_overrides
from agentsandbox.server.routing import RUN, Caller, Here, new_router, require
from agentsandbox.server.shapes import Body, InPath, Number, Text
from agentsandbox.server.tokens import Holder
from agentsandbox.stores import FINISHED, RunInfo

router = new_router("runs")


class MoveRequest(Body):
    revision: Number | None = None
    """Move to this revision of the run's pipeline."""
    budget: dict[str, Any] | None = None
    """New limits, as in `{"tokens": 200000}`. Only an admin may give them."""


class ForkRequest(MoveRequest):
    step: Text
    """A node's id, or a path."""
    values: dict[str, Any] = Field(default_factory=dict)
    """Changed in the context as that step sees it."""
    text: bool = False
    """Whether strings are as typed in a form or a shell."""
    row: Number | None = None
    key: Text | None = None
    run_id: Text | None = None
    """Names the new run."""


class SignalRequest(Body):
    name: Annotated[Text, Field(min_length=1)]
    values: dict[str, Any] = Field(default_factory=dict)
    text: bool = False


@router.post("/runs/{run_id}/cancel", response_model=RunResult, openapi_extra=RUN)
async def cancel_run(parts: Here, run_id: InPath) -> Response:
    """Stops it for good, in whichever process it is. A run that has ended stays as it is."""
    if (await parts.reader.info(run_id)).status not in FINISHED:
        await parts.runs.cancel(run_id)
    return await result_reply(parts, run_id, 0)


@router.post("/runs/{run_id}/resume", response_model=RunResult, openapi_extra=RUN)
async def resume_run(
    parts: Here, caller: Caller, run_id: InPath, body: MoveRequest | None = None, wait: Wait = 0
) -> Response:
    options = await _options(parts, caller, await parts.reader.info(run_id), body)
    handle = await parts.keeper.launch(lambda: parts.runs.resume(run_id, **options))
    return await result_reply(parts, run_id, wait, handle=handle)


@router.post("/runs/{run_id}/retry", response_model=RunResult, openapi_extra=RUN)
async def retry_run(
    parts: Here, caller: Caller, run_id: InPath, body: MoveRequest | None = None, wait: Wait = 0
) -> Response:
    """Redoes the failures that `on_error` did not handle."""
    options = await _options(parts, caller, await parts.reader.info(run_id), body)
    handle = await parts.keeper.launch(lambda: parts.runs.retry(run_id, **options))
    return await result_reply(parts, run_id, wait, handle=handle)


@router.post("/runs/{run_id}/fork", status_code=201, response_model=RunResult, openapi_extra=RUN)
async def fork_run(
    parts: Here, caller: Caller, run_id: InPath, body: ForkRequest, wait: Wait = 0
) -> Response:
    """Starts a new run from the state before a step."""
    info = await parts.reader.info(run_id)
    options = await _options(parts, caller, info, body)
    if body.values:
        library = await parts.reader.look(info, lambda view: view.run.library)
        # Also of what it nests, since the step may be in there.
        for plan in library.all_plans:
            refuse_overrides(plan.definition.spec, body.values)
    if edited := options["pipeline"]:
        refuse_overrides(edited.spec, body.values)
    options |= {"row": body.row, "key": body.key, "text": body.text, "new_run_id": body.run_id}
    handle = await parts.keeper.launch(
        lambda: parts.runs.fork(run_id, body.step, body.values, **options)
    )
    return await result_reply(parts, handle.run_id, wait, 201, handle)


@router.post("/runs/{run_id}/signals", response_model=RunResult, openapi_extra=RUN)
async def send_signal(
    parts: Here, caller: Caller, run_id: InPath, body: SignalRequest, wait: Wait = 0
) -> Response:
    """It is kept until a step waits for it."""
    await parts.reader.info(run_id)
    await parts.runs.signal(run_id, body.name, body.values, by=caller.name, text=body.text)
    parts.keeper.nudge(run_id)
    return await result_reply(parts, run_id, wait)


async def _options(
    parts: Parts, caller: Holder, info: RunInfo, body: MoveRequest | None
) -> dict[str, Any]:
    body = body or MoveRequest()
    if body.budget:
        require(caller, "admin", "changing a budget")
    edited = body.revision and await parts.catalog.orchestrator(info.name, body.revision)
    return {"pipeline": edited.definition if edited else None, "budget": body.budget}
