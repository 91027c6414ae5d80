"""What holds for every route: its role, the limits, and how it refuses."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from agentsandbox.server.faults import Fault, Refusal, answer_to, for_a_stranger
from agentsandbox.server.limits import bounded
from agentsandbox.server.parts import Parts
from agentsandbox.server.tokens import Holder, Role

_FAULT = {"application/json": {"schema": {"$ref": f"#/components/schemas/{Fault.__name__}"}}}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"content": _FAULT, "description": "Refused."} for status in ("4XX", 503)
}


def needs(role: Role | None, **more: Any) -> dict[str, Any]:
    """A route's `openapi_extra`. None leaves it open."""
    return {"x-role": role, "security": [{"token": []}] if role else [], **more}


VIEW, REVIEW, RUN, ADMIN = needs("view"), needs("review"), needs("run"), needs("admin")


class Guarded(APIRoute):
    """Not a dependency, since FastAPI reads and parses a body before it calls those."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, extra = super().get_route_handler(), self.openapi_extra or {}
        role, is_upload = extra["x-role"], extra.get("x-upload")

        async def guarded(request: Request) -> Response:
            parts: Parts = request.app.state.parts
            most = parts.limits.upload if is_upload else parts.limits.body
            try:
                if role:
                    request.state.holder = await admit(parts, request, role)
                limited = Request(request.scope, bounded(request.scope, request.receive, most))
                # Or strangers could take up all the places, with bodies that never end.
                with (parts.requests if role else parts.deliveries).taken():
                    return await handle(limited)
            except Exception as error:
                admitted = hasattr(request.state, "holder")
                return answer_to(error if admitted else for_a_stranger(error))

        return guarded


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=Guarded, responses=_REFUSALS)


async def admit(parts: Parts, request: Request, role: Role) -> Holder:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if not (holder := scheme.lower() == "bearer" and await parts.tokens.holder(token.strip())):
        remedy = 'Send "Authorization: Bearer TOKEN". To make one: agentsandbox token create NAME'
        raise Refusal(401, "the token is missing, wrong or revoked.", remedy)
    require(holder, role, "this")
    return holder


def require(holder: Holder, role: Role, what: str) -> None:
    if not holder.may(role):
        cause = f'{what} needs the role "{role}", and "{holder.name}" has "{holder.role}".'
        raise Refusal(403, cause, "Ask an admin for a token with that role.")


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


async def _holder(request: Request) -> Holder:
    holder: Holder = request.state.holder
    return holder


Here = Annotated[Parts, Depends(_parts)]
Caller = Annotated[Holder, Depends(_holder)]
