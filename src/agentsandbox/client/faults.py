"""Turns a refusal into the error that the same command would raise on a store."""

import json
from http.client import HTTPResponse

from agentsandbox.client.address import HOW_TO_GET, TOKEN
from agentsandbox.client.shapes import revive
from agentsandbox.errors import AgentSandboxError, InputError, Problem, RunBusy

_MOST_BYTES = 2**22
_OF_A_PROXY = (502, 503, 504)


class ServerError(AgentSandboxError):
    """The server cannot be reached, or will not do as it is asked."""


class Unavailable(ServerError):
    """It may pass: there is no answer, or the server is full or stopping."""


class NotFound(InputError):
    """The server has no such run, pipeline or question."""


class Conflict(InputError):
    """What was asked does not fit what the server has by now."""


def error_of(response: HTTPResponse, url: str) -> AgentSandboxError:
    status = response.status
    try:
        fault = json.loads(response.read(_MOST_BYTES))
        code, problems = fault["error"], revive(list[Problem], fault["problems"])
        said = f"{problems[0].cause} {problems[0].remedy}".strip()
    except (ValueError, LookupError, TypeError):
        return _of_a_stranger(status, url)
    if status == 401:
        return ServerError(
            f"{url} refuses the token in {TOKEN}: it is wrong or revoked.\n  {HOW_TO_GET}"
        )
    if code == "busy":
        return RunBusy(said)
    if status in (404, 409, 413, 422) and code != "missing_key":
        return {404: NotFound, 409: Conflict}.get(status, InputError)(*problems)
    if status in (429, 503):
        return Unavailable(f"{url} cannot take the request now: {problems[0]}")
    return ServerError(f"{url} has refused the request: {problems[0]}")


def not_ours(url: str, answer: str) -> ServerError:
    remedy = "Give the address that `agentsandbox serve` prints, or the one it is mounted at."
    return ServerError(f"{url} does not answer as an AgentSandbox server: {answer}.\n  {remedy}")


def _of_a_stranger(status: int, url: str) -> AgentSandboxError:
    """Nothing that it has sent is shown, since it could repeat the token."""
    if 300 <= status < 400:
        cause = f"{url} answers with a redirect ({status}), which a token never follows."
        return ServerError(f"{cause}\n  Give the server's own address, perhaps with https://.")
    if status == 413:
        remedy = "Send less at a time, or raise the limit of the proxy before the server."
        return InputError(Problem(f"the request is too large for {url}.", remedy))
    if status == 429 or status in _OF_A_PROXY:
        return Unavailable(f"{url} answers with HTTP {status}.\n  Try again in a moment.")
    return not_ours(url, f"HTTP {status}")
