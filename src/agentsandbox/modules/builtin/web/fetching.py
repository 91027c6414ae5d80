"""`data_fetcher`: all the records of an API or a file."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from agentsandbox.errors import ConfigError, PermanentError, Problem, TemporaryError
from agentsandbox.modules.builtin.files import ReadFileConfig, read_file
from agentsandbox.modules.builtin.web import urls
from agentsandbox.modules.builtin.web.client import (
    Reply,
    excerpt,
    lacking_client,
    raise_for_status,
    send,
)
from agentsandbox.modules.builtin.web.credentials import shown_url, without_credentials
from agentsandbox.modules.builtin.web.documents import document_of
from agentsandbox.modules.builtin.web.filling import fill_url
from agentsandbox.modules.builtin.web.paging import Page, Pager, Paging, facts_of
from agentsandbox.modules.builtin.web.records import (
    Place,
    complaint,
    find_records,
    place_of,
    records_at,
)
from agentsandbox.modules.builtin.web.settings import RequestConfig, Url
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step

_FIRST_DELAY = 0.1
_LONGEST_DELAY = 30


class FetcherConfig(RequestConfig):
    reserved = ("file",)

    api_endpoint: Url | None = None
    """The URL to GET. A value that begins it is its base, and any other is escaped."""
    file: Path | None = None
    """In place of a URL: a CSV, TSV, JSON, JSON Lines or xlsx file."""
    encoding: str = "utf-8"
    """That of the file, or of a table from a server that declares none."""
    records: str | None = None
    """Where the list is in the JSON, such as `result.rows`. By default it is looked for."""
    paging: Paging = Field(default_factory=Paging)
    """`auto`, `none`, `link`, `number`, `offset`, or `{by, param, field, start}`."""
    limit: PositiveInt | None = None
    """Stop at this many records."""
    max_pages: PositiveInt = 1000
    """The step fails if there are more pages than this."""
    page_retries: NonNegativeInt = 4
    """Extra attempts at each page after the first, for which the node's `retry` serves."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.api_endpoint is None) == (self.file is None):
            raise ValueError("it takes either `api_endpoint` or `file`")
        return self

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterable[Problem]:
        if "api_endpoint" in written:
            return lacking_client("`data_fetcher`")
        return ReadFileConfig.lacking({"path": written.get("file")}, env)


@module("data_fetcher", merge=False)
async def data_fetcher(config: FetcherConfig, step: Step) -> list[Any]:
    """Give all the records of an API, page after page, or of a file."""
    if config.api_endpoint:
        records = await _Fetch(config, step, fill_url(config.api_endpoint)).all_pages()
    else:
        records = await asyncio.to_thread(_from_file, config, step)
    return records[: config.limit]


def _from_file(config: FetcherConfig, step: Step) -> list[Any]:
    assert config.file
    document = read_file(ReadFileConfig(path=config.file, encoding=config.encoding), None, step)
    source = str(config.file)
    if isinstance(document, str):
        raise ConfigError(
            f"{source} is not a file of records. It must be .csv, .tsv, .json, .jsonl or .xlsx; "
            "for any other, use `read_file`."
        )
    place = place_of(config.records) if config.records else find_records(document, source)
    return records_at(document, place, source)


class _Fetch:
    def __init__(self, config: FetcherConfig, step: Step, url: str) -> None:
        self._config, self._step = config, step
        address = urls.parse(urls.with_params(url, config.params) if config.params else url)
        self._origin, self._label = address.origin, f"GET {shown_url(url)}"
        self._pager = Pager(config.paging, address.origin + address.target)
        self._headers = {"accept": "application/json, */*;q=0.5"}
        if address.authorization:
            self._headers["authorization"] = address.authorization
        self._headers |= config.all_headers()
        self._place: Place | None = place_of(config.records) if config.records else None

    async def all_pages(self) -> list[Any]:
        records: list[Any] = []
        seen: set[str | bytes] = set()
        url = self._pager.first()
        for number in range(1, self._config.max_pages + 1):
            page = await self._read(await self._get(url, number))
            digest = blake2b(ascii(page.records).encode()).digest()
            if page.records and digest in seen:
                if number == 2 and (param := self._pager.asked_for_more_with):
                    raise PermanentError(
                        f"{self._label} has more pages, but gave the first again when asked with "
                        f'"{param}". Set `paging` to the names that it uses.'
                    )
                return self._repeated(number, records)
            seen |= {url, digest}
            records += page.records
            if self._config.limit and len(records) >= self._config.limit:
                return records
            if not (following := self._pager.after(page, number, len(records))):
                return records
            if (url := following) in seen:
                return self._repeated(number + 1, records)
        raise PermanentError(
            f"{self._label} has not ended after {number:,} pages, with {len(records):,} records. "
            "Raise `max_pages`, or set `limit` to take only the first records."
        )

    def _repeated(self, number: int, records: list[Any]) -> list[Any]:
        self._step.log.warning(
            "%s: page %d repeats an earlier one, so it ends there, with %d records",
            *(self._label, number, len(records)),
        )
        return records

    async def _get(self, url: str, number: int) -> Reply:
        """Retries a later page here, since another attempt at the step would start afresh."""
        own = urls.parse(url).origin == self._origin
        retries = 0
        while True:
            try:
                reply = await send(
                    self._step,
                    "GET",
                    url,
                    headers=self._headers if own else without_credentials(self._headers),
                    follow_redirects=True,
                    max_bytes=self._config.max_bytes,
                    label=self._label if number == 1 else f"page {number} of {self._label}",
                )
                raise_for_status(reply)
                return reply
            except TemporaryError as error:
                if number == 1:
                    raise
                if retries == self._config.page_retries:
                    raise PermanentError(
                        f"{error} That was attempt {retries + 1}; `page_retries` allows more."
                    ) from None
                backoff = min(_FIRST_DELAY * 2 ** min(retries, 20), _LONGEST_DELAY)
                delay, retries = max(error.retry_after or 0, backoff), retries + 1
                self._step.log.warning("%s Trying it again in %g s.", error, delay)
            await asyncio.sleep(delay)

    async def _read(self, reply: Reply) -> Page:
        if reply.status == 204:
            return Page(reply, None, [], {})
        document = await document_of(reply, self._config.encoding)
        label = str(reply.request.label)
        if said := complaint(document):
            words = excerpt(json.dumps(said, ensure_ascii=False), reply.request)
            raise PermanentError(f"{label} answered {reply.status}, with an error: {words}")
        if self._place is None:
            self._place = find_records(document, label)
        records = records_at(document, self._place, label)
        return Page(reply, document, records, facts_of(document, self._place))
