"""Server-sent events."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from agentsandbox.errors import AgentSandboxError
from agentsandbox.server.faults import Refusal, answer_to
from agentsandbox.server.live.following import Follower, LiveEvent, Sent
from agentsandbox.server.parts import Parts
from agentsandbox.server.routing import VIEW, Here, admit, new_router
from agentsandbox.server.shapes import InPath

router = new_router("events")

After = Annotated[str | None, Query(description="An event's id. `Last-Event-ID` overrides it.")]
LastId = Annotated[str | None, Header()]

_HERE_SECONDS, _ELSEWHERE_SECONDS = 0.1, 0.5
_KEEP_ALIVE_SECONDS = 10
# A write costs both ends more than an event does.
_EVENTS_IN_A_WRITE = 200
_EVENTS: dict[int | str, dict[str, Any]] = {200: {"model": LiveEvent}}


class _Stream(StreamingResponse):
    media_type = "text/event-stream"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with scope["app"].state.parts.streams.taken():
                await super().__call__(scope, receive, send)
        except Refusal as error:
            await answer_to(error)(scope, receive, send)


@router.get("/events", response_class=_Stream, responses=_EVENTS, openapi_extra=VIEW)
async def follow_runs(
    parts: Here, request: Request, after: After = None, last_event_id: LastId = None
) -> Response:
    """A `run` event whenever a run appears, or has another status than half a second ago."""
    first, place = await parts.board.since(last_event_id or after)

    async def batches(news: list[Sent], place: str) -> AsyncIterator[list[Sent]]:
        while True:
            yield news
            await parts.pause(_ELSEWHERE_SECONDS)
            news, place = await parts.board.since(place)

    # An id with no data is no event, but gives a reader its place.
    return _stream(parts, request, batches(first, place), "" if first else f"id: {place}\n\n")


@router.get("/runs/{run_id}/events", response_class=_Stream, responses=_EVENTS, openapi_extra=VIEW)
async def follow_run(
    parts: Here, request: Request, run_id: InPath, after: After = None, last_event_id: LastId = None
) -> Response:
    """From its start, or from an event's id, until it finishes."""
    await parts.reader.info(run_id)
    follower = Follower(parts.reader, parts.notes, run_id, last_event_id or after)

    async def batches() -> AsyncIterator[list[Sent]]:
        yield await follower.news()
        while not follower.ended:
            await parts.pause(_HERE_SECONDS if parts.keeper.handle(run_id) else _ELSEWHERE_SECONDS)
            yield await follower.news()

    return _stream(parts, request, batches(), "")


def _stream(
    parts: Parts, request: Request, batches: AsyncIterator[list[Sent]], opening: str
) -> Response:
    async def text() -> AsyncIterator[str]:
        yield f"retry: 1000\n\n{opening}"
        checked_at = time.monotonic()
        # A reader that reconnects is told what is wrong.
        with suppress(AgentSandboxError):
            async for news in batches:
                if time.monotonic() - checked_at >= _KEEP_ALIVE_SECONDS:
                    # The token may have been revoked.
                    await admit(parts, request, "view")
                    checked_at = time.monotonic()
                    yield ":\n\n"
                for first in range(0, len(news), _EVENTS_IN_A_WRITE):
                    some = news[first : first + _EVENTS_IN_A_WRITE]
                    yield "".join(f"id: {it.id}\ndata: {json.dumps(it.data)}\n\n" for it in some)
                if parts.closing.is_set():
                    return

    return _Stream(text(), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
