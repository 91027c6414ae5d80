"""Revisions as entries of the store. This is a stored format: every later release must read it.

A pipeline's *head* holds its latest revision, and is only replaced by compare-and-set. A revision
is copied to a key of its own before the head moves on, so a crash between the two loses nothing.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from dataclasses import dataclass, replace
from typing import Any, Literal

from agentsandbox.errors import InputError, Problem, StoreError, did_you_mean
from agentsandbox.runtime.keys import Key, decrypted
from agentsandbox.stores import Entry, Store

FORMAT = 1
_HEADS, _EARLIER = "pipeline/", "revision/"


class NotFound(InputError):
    """There is no such pipeline, or no such revision of it."""


class Conflict(InputError):
    """Someone else has saved the pipeline since the revision that an edit is based on."""

    def __init__(self, name: str, latest: int) -> None:
        cause = f'"{name}" is at revision {latest}, which this change is not based on.'
        remedy = "Load that revision, make the change in it, and save again."
        if not latest:
            cause, remedy = f'there is no pipeline "{name}" to change.', "Save it as a new one."
        super().__init__(Problem(cause, remedy))
        self.latest = latest


@dataclass(frozen=True, slots=True)
class Revision:
    name: str
    revision: int
    """Counts from 1."""
    text: str
    """Exactly as it was typed."""
    author: str
    time: float
    origin: Literal["folder", "api"]
    """Who wrote the text. Only the folder's is trusted."""
    file: str | None = None
    """For the folder's text, the name of its file."""
    restores: int | None = None
    """The revision that a rollback copied."""


@dataclass(frozen=True, slots=True)
class Head:
    name: str
    latest: dict[str, Any]
    """A revision as it is stored, which can be copied without its key."""
    loaded: str | None = None
    """A digest of the file that was last loaded, by which an unchanged one is known."""
    deleted: bool = False
    version: int = 0

    @property
    def number(self) -> int:
        return int(self.latest["revision"])

    def revision(self) -> Revision:
        return _opened(self.latest)


class Shelf:
    def __init__(self, store: Store) -> None:
        self.store = store

    async def head(self, name: str) -> Head | None:
        entry = await self.store.entry(_HEADS + digest(name))
        return _head(entry) if entry else None

    async def heads(self) -> dict[str, Head]:
        """Also of the pipelines that are deleted."""
        return {head.name: head for head in map(_head, await self.store.entries(_HEADS))}

    async def existing(self, name: str, deleted: bool = False) -> Head:
        if (head := await self.head(name)) and (deleted or not head.deleted):
            return head
        names = [each.name for each in (await self.heads()).values() if not each.deleted]
        remedy = did_you_mean(name, names, "Save it, or put its file in the server's folder.")
        raise NotFound(Problem(f'there is no pipeline "{name}".', remedy))

    async def revision(self, head: Head, number: int) -> Revision:
        if number == head.number:
            return head.revision()
        if 0 < number < head.number and (entry := await self.store.entry(_key(head, number))):
            return _opened(_read(entry))
        cause = f'"{head.name}" has no revision {number}.'
        raise NotFound(Problem(cause, f"It has 1 to {head.number}."))

    async def revisions(self, head: Head) -> list[Revision]:
        """Newest first."""
        stored = map(_read, await self.store.entries(f"{_EARLIER}{digest(head.name)}/"))
        earlier = [_opened(each) for each in stored if each["revision"] < head.number]
        return [head.revision(), *reversed(earlier)]

    async def append(
        self, head: Head | None, revision: Revision, key: Key | None, loaded: str | None
    ) -> bool:
        """False if `head` is no longer the pipeline's. With `key`, the text is encrypted."""
        if head:
            await self.store.put(_key(head, head.number), _written(head.latest), 0)
        new = Head(revision.name, _closed(revision, key), loaded)
        return await self.put(replace(new, version=head.version if head else 0))

    async def put(self, head: Head) -> bool:
        data = _written({"latest": head.latest, "loaded": head.loaded, "deleted": head.deleted})
        return await self.store.put(_HEADS + digest(head.name), data, head.version)


def digest(text: str) -> str:
    """A name may be any text, and a key may not."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _key(head: Head, number: int) -> str:
    return f"{_EARLIER}{digest(head.name)}/{number:010}"


def _head(entry: Entry) -> Head:
    data = _read(entry)
    latest = data["latest"]
    return Head(latest["name"], latest, data["loaded"], data["deleted"], entry.version)


def _written(data: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT} | data).encode()


def _read(entry: Entry) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(entry.data)
    if data["format"] > FORMAT:
        raise StoreError("A later release has saved a pipeline in this store. Upgrade this one.")
    return data


_FIELDS = ("name", "revision", "author", "time", "origin", "file", "restores")


def _closed(revision: Revision, key: Key | None) -> dict[str, Any]:
    data = {name: getattr(revision, name) for name in _FIELDS}
    if not key:
        return data | {"text": revision.text}
    encrypted = key.encrypt(revision.text.encode(errors="surrogatepass"))
    return data | {"encrypted": b64encode(encrypted).decode()}


def _opened(data: dict[str, Any]) -> Revision:
    if (text := data.get("text")) is None:
        what = f'Revision {data["revision"]} of "{data["name"]}"'
        text = decrypted(b64decode(data["encrypted"]), what).decode(errors="surrogatepass")
    return Revision(text=text, **{name: data[name] for name in _FIELDS})
