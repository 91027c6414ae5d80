"""What a scripted model is asked and what it says, and OpenAI's form for that."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agentsandbox.values import to_json

_TOKEN = re.compile(r"\s*\S{1,8}|\s+")
_BYTES_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class ModelRequest:
    body: dict[str, Any]
    headers: dict[str, str]
    """By lower-case name."""
    path: str
    size: int
    """Of the body, in bytes."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        return self.body.get("messages") or []

    def __getitem__(self, name: str) -> Any:
        """A field of the body."""
        return self.body[name]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    """A text is sent as it is, so it may be invalid JSON."""
    id: str = ""


@dataclass(frozen=True, slots=True)
class ModelReply:
    text: str | Sequence[str] = ""
    """A list gives the very pieces to stream."""
    _: KW_ONLY
    tool_calls: Sequence[ToolCall] = ()
    finish_reason: str | None = None
    """Such as `length` or `content_filter`. By default `stop`, or `tool_calls`."""
    refusal: str | None = None
    usage: Sequence[int] | bool = True
    """The input, output and perhaps cached tokens. True counts them, and False gives none."""
    status: int = 200
    error: str | None = None
    """The message of an error. With status 200 it follows the text, inside the stream."""
    code: str | None = None
    """The error's code, such as `insufficient_quota`."""
    headers: Mapping[str, Any] = field(default_factory=dict)
    broken: bool = False
    """Whether the connection is lost before the end of the reply."""
    pause: float = 0
    """Real seconds before each piece."""


def reply_of(said: Any) -> ModelReply:
    if isinstance(said, ModelReply):
        return said
    if isinstance(said, ToolCall):
        return ModelReply(tool_calls=[said])
    if isinstance(said, list | tuple) and said and all(isinstance(it, ToolCall) for it in said):
        return ModelReply(tool_calls=said)
    return ModelReply(_text(said))


def whole(reply: ModelReply, request: ModelRequest, turn: int) -> dict[str, Any]:
    """The body of a reply that is not streamed."""
    if reply.status != 200 or reply.error:
        return _error(reply)
    calls, text = _calls(reply, turn), "".join(reply.text)
    content = text or (None if calls or reply.refusal else "")
    message = {"role": "assistant", "content": content, "refusal": reply.refusal}
    choice = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {})}
    ending = {"choices": [choice | {"finish_reason": _reason(reply)}]}
    return _head("chat.completion", request, turn) | ending | _usage(reply, request)


def events(reply: ModelReply, request: ModelRequest, turn: int) -> list[str]:
    """The data of each event of a streamed reply."""
    head = _head("chat.completion.chunk", request, turn)

    def chunk(delta: dict[str, Any], reason: str | None = None) -> str:
        return json.dumps(
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        )

    found = list(map(chunk, _deltas(reply, turn)))
    if reply.broken:
        return found
    if reply.error:
        return [*found, json.dumps(_error(reply))]
    found.append(chunk({}, _reason(reply)))
    if reply.usage and (request.body.get("stream_options") or {}).get("include_usage"):
        found.append(json.dumps(head | {"choices": []} | _usage(reply, request)))
    return [*found, "[DONE]"]


def _deltas(reply: ModelReply, turn: int) -> Iterator[dict[str, Any]]:
    yield {"role": "assistant", "content": None if reply.tool_calls or reply.refusal else ""}
    yield from ({"content": piece} for piece in _pieces(reply))
    if reply.refusal:
        yield {"refusal": reply.refusal}
    for index, call in enumerate(_calls(reply, turn)):
        function, text = call["function"], call["function"]["arguments"]
        yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
        for half in (text[: len(text) // 2], text[len(text) // 2 :]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": half}}]}


def _pieces(reply: ModelReply) -> Sequence[str]:
    return _TOKEN.findall(reply.text) if isinstance(reply.text, str) else reply.text


def _calls(reply: ModelReply, turn: int) -> list[dict[str, Any]]:
    return [
        {
            "id": call.id or f"call_{turn}_{n}",
            "type": "function",
            "function": {"name": call.name, "arguments": _text(call.arguments)},
        }
        for n, call in enumerate(reply.tool_calls)
    ]


def _head(kind: str, request: ModelRequest, turn: int) -> dict[str, Any]:
    model = request.body.get("model", "scripted")
    return {"id": f"chatcmpl-{turn}", "object": kind, "created": int(time.time()), "model": model}


def _reason(reply: ModelReply) -> str:
    return reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")


def _usage(reply: ModelReply, request: ModelRequest) -> dict[str, Any]:
    if not (counts := reply.usage):
        return {}
    if counts is True:
        counts = (request.size // _BYTES_PER_TOKEN, len(list(_deltas(reply, 0))))
    asked, answered, cached = (*counts, 0)[:3]
    usage = {
        "prompt_tokens": asked,
        "completion_tokens": answered,
        "total_tokens": asked + answered,
    }
    return {"usage": {**usage, "prompt_tokens_details": {"cached_tokens": cached}}}


def _error(reply: ModelReply) -> dict[str, Any]:
    kind = "invalid_request_error" if 400 <= reply.status < 500 else "server_error"
    code = reply.code or ("rate_limit_exceeded" if reply.status == 429 else None)
    if reply.status == 429:
        kind = "insufficient_quota" if code == "insufficient_quota" else "requests"
    message = reply.error or "The script has an error here."
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _text(said: Any) -> str:
    return said if isinstance(said, str) else json.dumps(to_json(said), ensure_ascii=False)
