"""How a run stands, as `run --json` prints it, and waiting for that."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query, Response
from starlette.responses import JSONResponse

from agentsandbox.modules.usage import Spending
from agentsandbox.runtime import results
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.inspection.plain import result_as_json
from agentsandbox.server.parts import Parts
from agentsandbox.server.shapes import Shape
from agentsandbox.stores import FINISHED, RunInfo, Status

Wait = Annotated[
    float, Query(ge=0, le=300, description="Seconds to wait for the run to end, or come to wait.")
]

_POLL_SECONDS = 0.2
_MOST_DUE = 1000


@dataclass
class RunResult(Shape):
    """While its status is `running`, the rest is empty."""

    run_id: str
    status: Status
    context: Any
    errors: list[str]
    spent: Spending | None = None
    """Only if it has made a paid call."""
    rows: dict[str, int] | None = None
    """Only for a batch: how many rows have each status."""
    out: None = None


async def result_reply(
    parts: Parts, run_id: str, wait: float, status: int = 200, handle: RunHandle | None = None
) -> Response:
    """`handle` is of a run that the request has started or moved."""
    until = time.monotonic() + wait
    if handle and handle.progress().rows:
        parts.reader.lately.expect(await parts.reader.info(run_id), handle)
    if (handle := handle or parts.keeper.handle(run_id)) and not await _ends(handle, until):
        return _reply(results.RunResult(run_id, "running", {}), status)
    if handle and (result := await handle.wait()).status in FINISHED:
        return await parts.reader.in_thread(lambda: _reply(result, status))
    info = await _settled(parts, run_id, until)
    if info.status == "running":
        return _reply(results.RunResult(run_id, "running", {}), status)
    return await parts.reader.result(info, lambda result: _reply(result, status))


async def at_rest(parts: Parts, run_id: str, wait: float) -> RunInfo | None:
    """None while the run is going, or is about to be taken up."""
    until = time.monotonic() + wait
    if (handle := parts.keeper.handle(run_id)) and not await _ends(handle, until):
        return None
    if (info := await _settled(parts, run_id, until)).status not in FINISHED:
        due = await _is_due(parts, run_id)
        info = await parts.reader.info(run_id)
        if due or info.abandoned or info.status == "running":
            return None
    return info


async def _ends(handle: RunHandle, until: float) -> bool:
    ending = asyncio.ensure_future(handle.wait())
    try:
        while not handle.done and (left := until - time.monotonic()) > 0:
            await asyncio.wait([ending], timeout=min(left, _POLL_SECONDS))
        return handle.done
    finally:
        if not ending.cancel():
            # The caller asks the handle itself.
            ending.exception()


async def _settled(parts: Parts, run_id: str, until: float) -> RunInfo:
    """A run that has been answered, or whose server has gone, is about to go on."""
    info = await parts.reader.info(run_id)
    while info.status not in FINISHED and time.monotonic() < until and not parts.closing.is_set():
        # In this order, since it stops being due as it begins to run.
        due = await _is_due(parts, run_id)
        if (info := await parts.reader.info(run_id)).status != "running" and not due:
            break
        await parts.pause(_POLL_SECONDS)
    return info


async def _is_due(parts: Parts, run_id: str) -> bool:
    return any(each.id == run_id for each in await parts.store.due(_MOST_DUE))


def _reply(result: results.RunResult, status: int) -> Response:
    if result.rows is None:
        return JSONResponse(result_as_json(result, None), status)
    # A path on the server is nothing for a client to know.
    return JSONResponse(result_as_json(result, result.rows.counts()) | {"out": None}, status)
