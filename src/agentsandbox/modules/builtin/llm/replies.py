"""Puts a reply together, from a stream of events or from one body."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from pydantic_core import from_json

from agentsandbox.modules.builtin.llm.config import Message
from agentsandbox.modules.usage import Usage
from agentsandbox.observe.pieces import paired


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    """The assistant's. In its `tool_calls`, each has an id of its own, and `arguments` is text."""
    usage: Usage

    @property
    def text(self) -> str:
        return self.message["content"] or ""


class Garbled(Exception):
    """What came is not a chat completion. Its argument is what came."""


class Assembly:
    """All that has arrived of one reply."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.began = False
        self.model: str | None = None
        self.finish_reason: str | None = None
        self.usage: dict[str, Any] = {}
        self.error: Any = None
        self.refusal = ""
        self.size = 0
        """The bytes that the model has written, its reasoning included."""
        self._on_text = on_text
        self._text: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[int | None, dict[str, Any]] = {}
        self._rest = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        """Takes the next bytes of a stream of server-sent events."""
        self.began = True
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif self._data and not line.strip():
                data, self._data = b"\n".join(self._data).strip(), []
                if data and data != b"[DONE]":
                    self.take(data, "delta")

    def take(self, data: bytes, part: str) -> None:
        """Takes an event, whose choice has a `delta`, or a body, whose choice has a `message`."""
        try:
            event = _parsed(data)
            self.error = self.error or event.get("error")
            self.model = str(event.get("model") or "") or self.model
            self.usage = dict(event.get("usage") or self.usage)
            for choice in (event.get("choices") or ())[:1]:
                self._add(choice.get(part) or {})
                self.finish_reason = str(choice.get("finish_reason") or "") or self.finish_reason
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise Garbled(data.decode(errors="replace")) from None

    def message(self) -> Message:
        text = paired("".join(self._text))
        if not self._calls:
            return {"role": "assistant", "content": text}
        ids = set()
        for call in self._calls:
            if not call["id"] or call["id"] in ids:
                call["id"] = f"call_{uuid4().hex[:24]}"
            ids.add(call["id"])
        return {"role": "assistant", "content": text or None, "tool_calls": self._calls}

    def _add(self, delta: dict[str, Any]) -> None:
        if isinstance(text := delta.get("content"), list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if text:
            self._count(text)
            self._text.append(text)
            self._on_text(text)
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._count(str(thought))
        self.refusal += delta.get("refusal") or ""
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece)

    def _add_call(self, piece: dict[str, Any]) -> None:
        index, named, given = piece.get("index"), piece.get("id"), piece.get("function") or {}
        call = self._by_index.get(index)
        # Some servers give no index, or the same one to every call.
        another = index is None or (named and call and named != call["id"])
        if not call or (another and given.get("name") and call["function"]["name"]):
            call = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            self._calls.append(call)
            self._by_index[index] = call
        arguments = given.get("arguments")
        arguments = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        self._count(arguments)
        call["id"] = call["id"] or str(named or "")
        call["function"]["name"] = call["function"]["name"] or str(given.get("name") or "")
        call["function"]["arguments"] += arguments
        # Gemini refuses a history in which a call has lost the signature that it keeps here.
        if extra := piece.get("extra_content"):
            call["extra_content"] = extra

    def _count(self, text: str) -> None:
        self.size += len(text.encode(errors="replace"))


def _parsed(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:
        # The slower parser takes half a surrogate pair.
        return json.loads(data)
