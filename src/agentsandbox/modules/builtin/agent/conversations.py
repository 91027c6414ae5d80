"""The messages that runs hand on to each other, as entries in the store.

Each run adds one entry, under the next free number, and never changes it. So two runs cannot
overwrite each other, and storage grows only by what is said. The keys and the entries are a stored
format: an entry has `by`, the key of the step that saved it, `pipeline`, the time `at`, and
`messages`. Those are a list, or its encoding, which is encrypted if the run is.
"""

import hashlib
import json
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agentsandbox.modules.builtin.llm import Message
from agentsandbox.modules.step import Cipher
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.values import decode, encode, to_json

if TYPE_CHECKING:
    from agentsandbox.stores import Store

# Numbers count down in the keys, so that a store lists the newest first.
_TOP = 10**12 - 1
_PAGE = 16
_ALL = "conversation/"


@dataclass(frozen=True, slots=True)
class Forgotten:
    """A conversation that has been pruned. The store never had its id."""

    pipeline: str
    updated_at: float


class Conversation:
    def __init__(
        self, store: "Store", pipeline: str, name: str, cipher: Cipher | None = None
    ) -> None:
        self._store, self._pipeline, self._cipher = store, pipeline, cipher
        self._prefix = _prefix(pipeline, name)

    async def recent(self, most: int, most_chars: int) -> tuple[list[Message], int]:
        """The last messages that fit, and the number of the next entry."""
        page = await self._store.entries(self._prefix, limit=_PAGE)
        following = _TOP - int(page[0].key.removeprefix(self._prefix)) + 1 if page else 0
        kept: list[Message] = []
        while page:
            for entry in page:
                for part in reversed(_parts(self._messages(entry.data))):
                    most, most_chars = most - len(part), most_chars - _size(part)
                    if most < 0 or most_chars < 0:
                        return _from_a_question(kept[::-1]), following
                    kept += reversed(part)
            page = await self._store.entries(self._prefix, after=page[-1].key, limit=_PAGE)
        return kept[::-1], following

    async def add(self, messages: list[Message], number: int, by: str) -> None:
        """Tries each number from `number` on, so a second try meets the entry of the first."""
        said = encode(without_secrets(to_json(messages)))
        said = self._cipher.protect(said) if self._cipher else said
        data = encode({"by": by, "pipeline": self._pipeline, "at": time.time(), "messages": said})
        while not await self._store.put(key := f"{self._prefix}{_TOP - number:012}", data, 0):
            if (taken := await self._store.entry(key)) and decode(taken.data)["by"] == by:
                return
            number += 1

    def _messages(self, data: bytes) -> Any:
        if not isinstance(said := decode(data)["messages"], bytes):
            return said
        return decode(self._cipher.reveal(said, "The conversation") if self._cipher else said)


async def prune(
    store: "Store", older_than: float, pipeline: str | None, name: str | None, dry_run: bool
) -> list[Forgotten]:
    """Deletes those to which nothing has been added in that time. It needs no key."""
    within = _ALL if pipeline is None or name is None else _prefix(pipeline, name)
    now, after, gone = time.time(), "", []
    while newest := await store.entries(within, after=after, limit=1):
        prefix, saved = f"{newest[0].key.rpartition('/')[0]}/", decode(newest[0].data)
        after = f"{prefix}{_TOP}"
        found = Forgotten(saved.get("pipeline", pipeline if name else ""), saved.get("at", now))
        if pipeline in (None, found.pipeline) and now - found.updated_at >= older_than:
            gone.append(found)
            if not dry_run:
                # The newest goes last, so that a prune which is cut short leaves no gap.
                older = await store.entries(prefix, after=newest[0].key)
                for entry in (*reversed(older), *newest):
                    await store.put(entry.key, None, entry.version)
    return gone


def _prefix(pipeline: str, name: str) -> str:
    return f"{_ALL}{hashlib.sha256(encode([pipeline, name])).hexdigest()}/"


def _parts(messages: list[Message]) -> list[list[Message]]:
    """A server refuses a call without its results, and a result without its call."""
    parts: list[list[Message]] = []
    for message in messages:
        if message["role"] == "tool" and parts:
            parts[-1].append(message)
        else:
            parts.append([message])
    return parts


def _from_a_question(messages: list[Message]) -> list[Message]:
    """Many chat templates refuse a conversation that the user does not begin."""
    if not messages or messages[0]["role"] == "user":
        return messages
    for position, message in enumerate(messages):
        if message["role"] == "user":
            return messages[position:]
    return [{"role": "user", "content": "(Earlier messages are left out.)"}, *messages]


def _size(part: list[Any]) -> int:
    return len(json.dumps(part, ensure_ascii=False))
