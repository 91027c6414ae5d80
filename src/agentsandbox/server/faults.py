"""The one shape in which the API refuses a request."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from agentsandbox import errors
from agentsandbox.errors import Problem
from agentsandbox.runtime.inspection.plain import shown
from agentsandbox.runtime.keys import MissingKey
from agentsandbox.server.catalog import Conflict, NotFound
from agentsandbox.server.keeping import BadSignature, NoWebhook, TooBusy

_logger = logging.getLogger("agentsandbox.server")
_MOST_PROBLEMS = 100
_CODES = {
    400: "malformed",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "wrong_method",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "too_busy",
    500: "internal",
    503: "unavailable",
}
# Conflicts that are no fault of the request.
_OWN_CODES: dict[type, str] = {errors.RunBusy: "busy", MissingKey: "missing_key"}


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a request was refused. `cause` and `remedy` are those of the first problem."""

    error: str
    cause: str
    remedy: str
    problems: Sequence[Problem]


class Refusal(errors.AgentSandboxError):
    def __init__(self, status: int, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.status, self.problem = status, Problem(cause, remedy)


def for_a_stranger(error: Exception) -> Exception:
    """Who has shown no token is not told a store's error, which names it or a key's file."""
    if not isinstance(error, errors.StoreError):
        return error
    _logger.warning("A request has met an error of the store: %s", error)
    return Refusal(503, "the store does not answer.", "The server's log says why.")


def answer_to(error: Exception) -> JSONResponse:
    status, problems = _read(error)
    first = problems[0]
    code = _OWN_CODES.get(type(error)) or _CODES.get(status, "refused")
    fault = Fault(code, first.cause, first.remedy, problems)
    return JSONResponse(shown(fault), status, _headers(status, error))


def _read(error: Exception) -> tuple[int, Sequence[Problem]]:
    # FastAPI wraps whatever is raised while it reads a body.
    if isinstance(error, HTTPException) and isinstance(error.__cause__, Refusal):
        error = error.__cause__
    if isinstance(error, Refusal):
        return error.status, [error.problem]
    if isinstance(error, RequestValidationError):
        remedy = "The API is described at /api/openapi.json."
        return 422, [
            Problem(f"{'.'.join(map(str, each['loc']))}: {each['msg']}.", remedy)
            for each in error.errors()[:_MOST_PROBLEMS]
        ]
    if isinstance(error, HTTPException):
        remedy = "The routes are listed at /api/openapi.json."
        return error.status_code, [Problem(f"{error.detail}.", remedy)]
    if isinstance(error, ClientDisconnect):
        return 400, [Problem("the request was cut off.", "Send it again.")]
    if not isinstance(error, errors.AgentSandboxError):
        _logger.error("A request has failed.", exc_info=error)
        return 500, [Problem("the server has met an error of its own.", "Its log has the details.")]
    status = next(status for kinds, status in _STATUSES if isinstance(error, kinds))
    if isinstance(error, errors.PipelineError):
        return status, error.problems[:_MOST_PROBLEMS]
    # These errors say their cause in one sentence, and then the remedy.
    cause, stop, remedy = str(error).partition(". ")
    return status, [Problem(cause + stop.strip(), remedy)]


def _headers(status: int, error: Exception) -> Mapping[str, str] | None:
    if isinstance(error, HTTPException):
        return error.headers
    if status == 401:
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": "1"} if status in (429, 503) else None


_STATUSES: list[tuple[tuple[type[Exception], ...], int]] = [
    ((BadSignature,), 401),
    ((NotFound, NoWebhook), 404),
    ((TooBusy,), 429),
    ((Conflict, errors.OtherRun, errors.Unfinished, errors.RunBusy, MissingKey), 409),
    ((errors.StoreError, errors.BrokerError), 503),
    ((errors.AgentSandboxError,), 422),
]
