"""Sends a request for a step, by the rules that every connector keeps.

    reply = await send(step, "POST", url, json={"text": "hello"})
    raise_for_status(reply)
    answer = reply.json()

| What happens                               | Repeatable     | Any other write |
|--------------------------------------------|----------------|-----------------|
| No connection; 408; 429                    | TemporaryError | TemporaryError  |
| 503 or a 4xx, with Retry-After             | TemporaryError | TemporaryError  |
| A reset or timeout after sending; most 5xx | TemporaryError | OutcomeUnknown  |
| Any other status                           | PermanentError | PermanentError  |

Importing this file does not import aiohttp. Return `lacking_client()` from a config's `lacking`.
"""

import re
from collections.abc import Callable, Mapping
from json import dumps
from typing import TYPE_CHECKING, Any

from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.builtin.extras import lacking_extra, loaded
from agentsandbox.modules.builtin.web import urls
from agentsandbox.modules.builtin.web.credentials import basic
from agentsandbox.modules.builtin.web.failures import (
    OutcomeUnknown,
    excerpt,
    raise_for_status,
    status_error,
)
from agentsandbox.modules.builtin.web.messages import HEADER_NAME, READS, Reply, Request
from agentsandbox.modules.builtin.web.redirects import REDIRECTS, follow
from agentsandbox.modules.step import Step
from agentsandbox.values import to_json

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.web.pool import Pool

__all__ = [
    "MAX_BYTES",
    "REDIRECTS",
    "OutcomeUnknown",
    "Reply",
    "basic",
    "excerpt",
    "lacking_client",
    "raise_for_status",
    "send",
    "status_error",
]

MAX_BYTES = 32 * 1024 * 1024

_POOLS, _SENDING = f"{__package__}.pool", "sending HTTP requests"
_IDEMPOTENT = READS | {"PUT", "DELETE"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


async def send(
    step: Step,
    method: str,
    url: str,
    *,
    params: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    form: Mapping[str, Any] | None = None,
    content: bytes | None = None,
    idempotent: bool | None = None,
    follow_redirects: bool = False,
    max_bytes: int = MAX_BYTES,
    timeout: float | None = None,
    label: object = None,
    on_events: Callable[[bytes], None] | None = None,
) -> Reply:
    """Sends one request and returns the reply, whatever its status.

    Give at most one of `json`, `form` and `content`. `idempotent` says whether it may be sent
    twice. By default POST and PATCH may not, and so pass the step's point of no return first.
    `timeout` is in seconds, beside the node's own. Errors call the request `label`, by default
    its method and origin, since the rest of a URL may be a credential. If the reply is a
    stream of server-sent events, `on_events` is given its bytes as they come.
    """
    pools = await loaded(_POOLS, _SENDING, "http")
    pool: Pool = step.resource("agentsandbox.http", pools.Pool)
    method = method.upper()
    address = urls.parse(urls.with_params(url, params) if params else url)
    body, media_type = _body(json, form, content)
    fields = dict(step.trace_headers)
    if media_type:
        fields["content-type"] = media_type
    if address.authorization:
        fields["authorization"] = address.authorization
    if method not in READS:
        fields["idempotency-key"] = step.key
    if headers:
        fields.update(_checked(name, value) for name, value in headers.items())
        # One copied from another request would cut this body short, or leave the server waiting.
        fields.pop("content-length", None)
    repeatable = method in _IDEMPOTENT if idempotent is None else idempotent
    label = label or f"{method} {address.origin}"
    url = address.origin + address.target
    request = Request(method, url, fields, body, repeatable, label, on_events)
    if not repeatable:
        await step.point_of_no_return()
    reply = await pool.exchange(request, max_bytes, timeout)
    if follow_redirects and reply.status in REDIRECTS:
        return await follow(pool, reply, max_bytes, timeout)
    return reply


def lacking_client(what: str = _SENDING) -> list[Problem]:
    """The missing extra, if it is missing."""
    return lacking_extra(what, "http")


def _body(
    json: Any, form: Mapping[str, Any] | None, content: bytes | None
) -> tuple[bytes | None, str | None]:
    if json is not None:
        text = dumps(to_json(json), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace"), "application/json"
    if form is not None:
        return urls.encode_fields(form).encode(), "application/x-www-form-urlencoded"
    return content, None


def _checked(name: str, value: str) -> tuple[str, str]:
    if not HEADER_NAME.fullmatch(name):
        raise ConfigError("a header's name may hold only letters, digits and signs such as - or _.")
    if _CONTROL.search(value := value.strip()):
        raise ConfigError(f'the header "{name}" holds a line break or another control character.')
    return name.lower(), value
