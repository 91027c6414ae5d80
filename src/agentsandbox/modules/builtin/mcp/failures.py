"""What a failed request means for its step."""

import httpx2
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import INTERNAL_ERROR

from agentsandbox.errors import AgentSandboxError, PermanentError, TemporaryError
from agentsandbox.modules.builtin.mcp.endpoints import Endpoint
from agentsandbox.modules.builtin.mcp.streamable import Refused
from agentsandbox.modules.builtin.web.failures import LONGEST_WAIT, UNKNOWN, OutcomeUnknown

_LONGEST = 4000


def innermost(error: BaseException) -> BaseException:
    """The SDK's task groups wrap what is raised inside them."""
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def is_lost(error: BaseException) -> bool:
    """Whether the connection is of no more use."""
    gone = isinstance(error, ConnectionClosedError | SessionNotFoundError)
    return gone and not isinstance(error.__cause__, Refused)


def quoted(endpoint: Endpoint, text: str) -> str:
    # Scrubbed before it is cut, since half a token would not be recognised.
    text = endpoint.scrub(text).strip()
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def step_error(
    endpoint: Endpoint, error: BaseException, repeatable: bool, last_words: str
) -> Exception:
    if isinstance(error, AgentSandboxError):
        return type(error)(*error.args)
    cause, said = error.__cause__, quoted(endpoint, str(error)).rstrip(".")
    if isinstance(cause, Refused):
        return _refusal(f"{endpoint} {cause}.", cause, repeatable)
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        why = quoted(endpoint, str(cause)) or "it took too long"
        return TemporaryError(f"{endpoint} cannot be reached: {why.rstrip('.')}.")
    if isinstance(error, SessionNotFoundError):
        return TemporaryError(f"{endpoint} has ended its session.")
    if isinstance(error, ConnectionClosedError):
        words = f"\nIts last words:\n{last_words}" if last_words else ""
        return _cut_off(f"{endpoint} closed the connection before it answered.", repeatable, words)
    if isinstance(error, MCPError) and error.code == INTERNAL_ERROR:
        return _cut_off(f"{endpoint} failed: {said}.", repeatable)
    if isinstance(error, MCPError):
        return PermanentError(f"{endpoint} refused the request: {said}.")
    return PermanentError(f"the exchange with {endpoint} failed: {said or type(error).__name__}.")


def _refusal(message: str, refused: Refused, repeatable: bool) -> Exception:
    status, wait = refused.status, refused.retry_after
    if status in (401, 403):
        return PermanentError(f'{message} Check the credentials in "headers".')
    if wait and wait > LONGEST_WAIT:
        return PermanentError(f"{message} Retry the run in {wait:,.0f} s, as it asks.")
    if status in (408, 429) or (status == 503 and wait is not None):
        return TemporaryError(message, wait)
    return _cut_off(message, repeatable)


def _cut_off(message: str, repeatable: bool, more: str = "") -> Exception:
    if repeatable:
        return TemporaryError(message + more)
    return OutcomeUnknown(f"{message} {UNKNOWN}{more}")
