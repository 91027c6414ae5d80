"""Who is calling, and the tokens."""

from dataclasses import dataclass

from fastapi import Request, Response
from starlette.responses import JSONResponse

from agentsandbox.errors import InputError
from agentsandbox.server.faults import Refusal
from agentsandbox.server.limits import Limits
from agentsandbox.server.routing import ADMIN, VIEW, Caller, Here, new_router
from agentsandbox.server.shapes import Body, InPath, Shape, Text, reply
from agentsandbox.server.tokens import Holder, Role

router = new_router("access")


@dataclass
class Me(Shape):
    name: str
    role: Role
    version: str
    """Of AgentSandbox."""
    limits: Limits


class TokenRequest(Body):
    name: Text
    role: Role


@dataclass
class NewToken(Shape):
    name: str
    role: Role
    token: str
    """It is never shown again."""


@router.get("/me", response_model=Me, openapi_extra=VIEW)
async def who_am_i(parts: Here, caller: Caller, request: Request) -> Response:
    return reply(Me(caller.name, caller.role, request.app.version, parts.limits))


@router.get("/openapi.json", response_model=dict[str, object], openapi_extra=VIEW)
async def get_openapi(parts: Here, request: Request) -> Response:
    document = await parts.reader.in_thread(request.app.openapi)
    return JSONResponse(document | {"servers": [{"url": request.scope.get("root_path") or "/"}]})


@router.get("/tokens", response_model=list[Holder], openapi_extra=ADMIN)
async def list_tokens(parts: Here) -> Response:
    return reply(await parts.tokens.holders())


@router.post("/tokens", status_code=201, response_model=NewToken, openapi_extra=ADMIN)
async def create_token(parts: Here, body: TokenRequest) -> Response:
    token = await parts.tokens.create(body.name, body.role)
    response = reply(NewToken(body.name, body.role, ""), 201, token=token)
    response.headers["Cache-Control"] = "no-store"
    return response


@router.delete("/tokens/{name}", status_code=204, openapi_extra=ADMIN)
async def revoke_token(parts: Here, name: InPath) -> None:
    try:
        await parts.tokens.revoke(name)
    except InputError as error:
        raise Refusal(404, error.problems[0].cause, error.problems[0].remedy) from None
