"""Which failures of a model server are worth another attempt, and what each one says."""

import json
import random
from contextlib import suppress
from typing import Any

from agentsandbox.errors import NotYet, PermanentError, TemporaryError
from agentsandbox.modules.builtin.llm.endpoints import Endpoint
from agentsandbox.modules.builtin.llm.replies import Assembly
from agentsandbox.modules.builtin.web.failures import LONGEST_WAIT, excerpt, status_error
from agentsandbox.modules.builtin.web.messages import Reply as Response

_BILLING = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
}
_THROTTLING = {"429", "rate_limit_exceeded", "rate_limit_error", "slow_down"}
_BAD_REQUEST = {"400", "401", "403", "404", "422", "invalid_request_error", "content_filter"}
_CUT_OFF = ("length", "max_tokens", "model_length")
_BROKEN = ("error", "abort", "insufficient_system_resource")
_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 30

_NO_KEY = ' No key was sent. Give "api_key": OPENAI_API_KEY goes only to the default address.'
_NOT_FOUND = ' Check "model", and "base_url", which most often ends in /v1.'
_ADVICE = {
    "max_completion_tokens": ' Set "max_tokens_field" to the name that this server takes.',
    "response_format": ' If the server lacks it, set "schema_mode" to json_object or prompt.',
    "stream_options": " To leave it out, set extra_body: {stream_options: null}.",
}


class Throttled(TemporaryError):
    """The server asks for fewer calls."""

    def paced(self, attempt: int, free: int) -> TemporaryError:
        """Limits are by the minute, which three quick retries would not outlast."""
        backoff = min(_FIRST_WAIT * 2 ** min(attempt - 1, 10), _LONGEST_BACKOFF)
        # Spread out, or the items of a batch would all come back together.
        self.retry_after = max(self.retry_after or 0, backoff) + random.uniform(0, backoff / 4)
        return NotYet(str(self), self.retry_after) if attempt <= free else self


def refusal_of(response: Response, endpoint: Endpoint) -> Exception:
    """The error for a status other than 2xx."""
    said, marks = _read(response.fields().get("error"))
    error, status = status_error(response, said or None), response.status
    if status == 402 or marks & _BILLING:
        return _unpaid(response, said or response.text)
    verdict = response.headers.get("x-should-retry")
    if verdict == "true" or (status == 409 and verdict != "false"):
        return TemporaryError(str(error), min(_wait(response) or 0, LONGEST_WAIT))
    if isinstance(error, TemporaryError) and verdict != "false":
        return (Throttled if status == 429 else TemporaryError)(str(error), _wait(response))
    advice = next((it for word, it in _ADVICE.items() if word in said), "")
    if status in (401, 403) and not endpoint.key:
        advice = _NO_KEY
    return PermanentError(f"{error}{_NOT_FOUND if status == 404 else advice}")


def check_whole(reply: Assembly, response: Response) -> None:
    """Raises unless the model has said all that it meant to."""
    label, reason = response.request.label, reply.finish_reason
    if reply.error:
        raise _error_inside(reply.error, response)
    if reply.refusal:
        raise PermanentError(f"the model refused: {excerpt(reply.refusal, response.request)}")
    if reason == "content_filter":
        raise PermanentError(f"{label} withheld the reply, or its end, by its content filter.")
    if reason in _CUT_OFF:
        raise PermanentError(
            'the reply was cut off at the limit of tokens. Raise "max_tokens", ask for less, '
            "or shorten the prompt if it fills the model's context."
        )
    if reason is None or reason in _BROKEN:
        raise TemporaryError(f"{label} ended its reply before the model had finished.")


def _error_inside(error: Any, response: Response) -> Exception:
    said, marks = _read(error)
    if "402" in marks or marks & _BILLING:
        return _unpaid(response, said)
    request = response.request
    message = f"{request.label} broke off with an error: {excerpt(said, request).rstrip('.')}."
    if marks & _THROTTLING:
        return Throttled(message)
    return PermanentError(message) if marks & _BAD_REQUEST else TemporaryError(message)


def _unpaid(response: Response, said: str) -> Exception:
    return PermanentError(
        f"{response.request.label} wants payment: {excerpt(said, response.request).rstrip('.')}. "
        "Add credit or raise the account's limit, and then retry the run."
    )


def _read(error: Any) -> tuple[str, set[str]]:
    """An error's message, and its type and code."""
    if not isinstance(error, dict):
        return str(error or ""), set()
    marks = {str(error.get("type")), str(error.get("code"))}
    return str(error.get("message") or json.dumps(error)), marks


def _wait(response: Response) -> float | None:
    with suppress(KeyError, ValueError):
        if 0 <= (seconds := float(response.headers["retry-after-ms"]) / 1000) <= LONGEST_WAIT:
            return seconds
    return response.retry_after
