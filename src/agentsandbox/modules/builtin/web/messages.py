"""A request as it is sent, and a reply as it is read."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic_core import from_json

from agentsandbox.errors import PermanentError

READS = frozenset({"GET", "HEAD", "OPTIONS"})

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


@dataclass(slots=True, repr=False)
class Request:
    method: str
    url: str
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes | None
    repeatable: bool
    """Whether it does no harm to send it twice."""
    label: object
    """What errors call it. It holds no credential."""
    on_events: Callable[[bytes], None] | None = None
    """Takes a successful stream of server-sent events as it comes, in place of the reply."""


@dataclass(slots=True, repr=False)
class Reply:
    status: int
    headers: Mapping[str, str]
    """By lower-case name. The values of a repeated header are joined by commas."""
    content: bytes
    request: Request
    """The request that it answers: after redirects, the last one."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        """Such as `application/json`; empty if the server did not say."""
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def charset(self) -> str | None:
        found = _CHARSET.search(self.headers.get("content-type", ""))
        return found[1] if found else None

    @property
    def text(self) -> str:
        """The content as text, with U+FFFD for what cannot be decoded."""
        with suppress(LookupError, UnicodeError):
            return self.content.decode(self.charset or "utf-8", "replace")
        return self.content.decode("utf-8", "replace")

    def json(self) -> Any:
        """The content as JSON, whatever its declared type, or `PermanentError`."""
        try:
            return from_json(self.content)
        except ValueError:
            return self._unusual_json()

    def fields(self) -> dict[str, Any]:
        """The content if it is a JSON object, and otherwise no fields."""
        with suppress(PermanentError):
            if isinstance(body := self.json(), dict):
                return body
        return {}

    def _unusual_json(self) -> Any:
        """The slower parser also takes a byte order mark, UTF-16 and half a surrogate pair."""
        try:
            try:
                return json.loads(self.content)
            except UnicodeDecodeError:
                # JSON is UTF-8 by its standard, but older servers declare GBK or Latin-1.
                return json.loads(self.content.decode(self.charset or "utf-8"))
        except (ValueError, LookupError, RecursionError):
            kind = f"{len(self.content)} bytes of {self.media_type or 'no stated type'}"
            raise PermanentError(
                f"{self.request.label} answered {self.status} with {kind}, which is not valid JSON."
            ) from None

    @property
    def retry_after(self) -> float | None:
        """The seconds that `Retry-After` asks for; None if it is absent or malformed."""
        value = self.headers.get("retry-after", "").strip()
        if _SECONDS.fullmatch(value):
            return float(value)
        if not (then := _date(value)):
            return None
        # Counted on the server's own clock, which may differ from ours.
        now = _date(self.headers.get("date", "")) or datetime.now(UTC)
        return max((then - now).total_seconds(), 0)


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
