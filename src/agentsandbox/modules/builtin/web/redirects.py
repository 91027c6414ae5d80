"""Follows redirects, since aiohttp would take a header such as X-Api-Key to another host."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from agentsandbox.errors import ConfigError, PermanentError, TemporaryError
from agentsandbox.modules.builtin.web import urls
from agentsandbox.modules.builtin.web.credentials import (
    holds_secret,
    shown_url,
    without_credentials,
)
from agentsandbox.modules.builtin.web.failures import OutcomeUnknown, status_error
from agentsandbox.modules.builtin.web.messages import READS, Reply, Request

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.web.pool import Pool

REDIRECTS = frozenset({301, 302, 303, 307, 308})

_MOST_REDIRECTS = 10
_LOGIN_PAGE = re.compile(
    r"/(wp-)?(log|sign)[_-]?[io]n(\.\w+)?([/;]|$)|/authorize/?$", re.IGNORECASE
)


async def follow(pool: "Pool", reply: Reply, max_bytes: int, timeout: float | None) -> Reply:
    """The reply at the end of the redirects that `reply` begins."""
    first, acted = reply.request, False
    for _ in range(_MOST_REDIRECTS):
        request = _redirected(reply)
        if first.method not in READS:
            _check_write(first, reply, request)
        acted = acted or request.method != reply.request.method
        try:
            reply = await pool.exchange(request, max_bytes, timeout)
            if (
                acted
                and not request.repeatable
                and isinstance(error := status_error(reply), TemporaryError)
            ):
                raise error
        except TemporaryError as error:
            # Another attempt would start with the write, which has been answered.
            if acted and not request.repeatable:
                raise OutcomeUnknown(
                    f"{error} That was after a redirect: the write itself was received, "
                    "so it is not sent again."
                ) from None
            raise
        if reply.status not in REDIRECTS or "location" not in reply.headers:
            return reply
    raise PermanentError(f"{request.label} was redirected more than {_MOST_REDIRECTS} times.")


def _check_write(write: Request, reply: Reply, following: Request) -> None:
    """Refuses a redirect after which some page's 200 could pass for the success of the write."""
    status, method, url = reply.status, reply.request.method, following.url
    if status == 301 and method == "POST":
        raise PermanentError(
            f"{write.label} answered 301: it has moved to {shown_url(url)}. Send the request there."
        )
    # Servers answer 302 both when they have acted, as with 303, and when not, as with 307.
    if (status == 302 and method not in READS) or (_is_login(url) and not _is_login(write.url)):
        raise OutcomeUnknown(
            f"{write.label} was redirected ({status}) to {shown_url(url)}, so it may or may not "
            "have taken effect. Check its URL and credentials. If the server reports success "
            "with a redirect, put that status in `accept_status`."
        )


def _is_login(url: str) -> bool:
    return bool(_LOGIN_PAGE.search(urlsplit(url).path))


def _redirected(reply: Reply) -> Request:
    request = reply.request
    try:
        address = urls.parse(urljoin(request.url, reply.headers["location"]))
    except (KeyError, ValueError, ConfigError):
        raise PermanentError(
            f"{request.label} answered {reply.status}, with no HTTP address to go to."
        ) from None
    url = address.origin + address.target
    method, headers, body = request.method, request.headers, request.body
    label = request.label
    if reply.status == 303 and method != "HEAD":
        method, body = "GET", None
        if not request.repeatable:
            # Or a 404 there would read as a refusal of the write, and invite a second one.
            label = f"{label} was received, but its redirect"
        headers = {
            name: value
            for name, value in headers.items()
            if not name.startswith(("content-", "idempotency-key"))
        }
    if address.origin != urls.parse(request.url).origin:
        headers = without_credentials(headers)
        if body and holds_secret(body.decode(errors="replace")):
            raise PermanentError(
                f"{request.label} was redirected to {address.origin}, and its body holds a secret. "
                "If you trust that host, send the request there."
            )
    return replace(request, method=method, url=url, headers=headers, body=body, label=label)
