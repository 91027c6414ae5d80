"""One call of a model, at any server that speaks OpenAI's chat completions."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from agentsandbox.errors import PermanentError, TemporaryError
from agentsandbox.modules.builtin.llm.config import Message, ModelConfig
from agentsandbox.modules.builtin.llm.endpoints import Endpoint, endpoint_of
from agentsandbox.modules.builtin.llm.faults import Throttled, check_whole, refusal_of
from agentsandbox.modules.builtin.llm.replies import Assembly, Garbled, Reply
from agentsandbox.modules.builtin.llm.schemas import schema_of
from agentsandbox.modules.builtin.web.client import excerpt, send
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.values import to_json

_SAMPLING = ("temperature", "top_p", "seed", "stop", "reasoning_effort")
# Each token comes in an event of a few hundred bytes.
_MAX_BYTES = 256 * 1024 * 1024
# English has about four, and Chinese three. An estimate for a budget had better be high.
_BYTES_PER_TOKEN = 3
# An image costs tokens by its area, and far fewer than its Base64 would as text.
_IMAGE = re.compile(rb"data:image/[\w.+-]+;base64,[\w+/=]+")
_TOKENS_PER_IMAGE = 1500

_encode = json.JSONEncoder(separators=(",", ":"), default=to_json, check_circular=False).encode


async def complete(
    config: ModelConfig,
    messages: Sequence[Message],
    step: Step,
    *,
    tools: Sequence[Mapping[str, Any]] = (),
    schema: Mapping[str, Any] | None = None,
) -> Reply:
    """Emits the text as it comes, and spends the usage, also of a reply that then fails.

    Each of `tools` is in OpenAI's form, `{"type": "function", "function": {...}}`. The server is
    asked to keep to `schema`, but the reply is not checked: see `schema_of`.
    """
    endpoint = endpoint_of(config, step)
    body = _encode(_request(config, endpoint, messages, tools, schema)).encode()
    headers = _headers(config, endpoint)
    # A gateway that honours the key would replay a bad reply, if it were the step's own.
    headers["idempotency-key"] = f"{step.key}-{step.attempt}-{len(messages)}"
    reply = Assembly(step.emit)
    step.check_budget(endpoint.model, priced=config.prices is not None)
    try:
        await _exchange(endpoint, headers, body, reply, step)
    except Throttled as error:
        raise error.paced(step.attempt, config.throttle_retries) from None
    except asyncio.CancelledError:
        # The server has the prompt, and may charge for it.
        reply.began = True
        raise
    finally:
        if reply.began:
            step.spend(usage := _usage(config, endpoint, reply, body, step))
    message = reply.message()
    if not tools and "tool_calls" in message:
        raise PermanentError("the model called a tool, but it was offered none.")
    if not (message["content"] or tools or schema):
        raise TemporaryError("the model's reply is empty.")
    return Reply(message, usage)


async def _exchange(
    endpoint: Endpoint, headers: dict[str, str], body: bytes, reply: Assembly, step: Step
) -> None:
    label = f"the model server at {endpoint.origin}"
    try:
        response = await send(
            step,
            "POST",
            endpoint.url,
            headers=headers,
            content=body,
            idempotent=True,
            max_bytes=_MAX_BYTES,
            label=label,
            on_events=reply.feed,
        )
        if not response.ok:
            raise refusal_of(response, endpoint)
        if response.content.lstrip().startswith(b"{"):
            reply.began = True
            reply.take(response.content, "message")
        elif reply.began or not response.content or b"data:" in response.content[:1000]:
            # The last event may lack its empty line.
            reply.feed(response.content + b"\n\n")
        else:
            raise PermanentError(
                f"{label} answered with no chat completion: "
                f'{excerpt(response.text, response.request)}. Check "base_url".'
            )
    except Garbled:
        raise TemporaryError(f"{label} sent what is not a chat completion.") from None
    check_whole(reply, response)


def _request(
    config: ModelConfig,
    endpoint: Endpoint,
    messages: Sequence[Message],
    tools: Sequence[Mapping[str, Any]],
    schema: Mapping[str, Any] | None,
) -> dict[str, Any]:
    fields = {"model": endpoint.model, "messages": messages, "tools": tools or None}
    fields |= {name: getattr(config, name) for name in _SAMPLING}
    # Reasoning models there refuse the older name, and some other servers ignore the newer.
    usual = "max_completion_tokens" if endpoint.provider else "max_tokens"
    more: dict[str, Any] = {config.max_tokens_field or usual: config.max_tokens}
    if config.stream:
        more |= {"stream": True, "stream_options": {"include_usage": True}}
    if schema is not None:
        more["response_format"] = _response_format(config.schema_mode, schema)
    everything = fields | more | (config.extra_body or {})
    return {name: value for name, value in everything.items() if value is not None}


def _response_format(mode: str, written: Mapping[str, Any]) -> dict[str, Any] | None:
    # OpenAI takes a format only for an object.
    if mode == "prompt" or not (schema := schema_of(written)).is_object:
        return None
    if mode == "json_object":
        return {"type": mode}
    return {
        "type": mode,
        mode: {"name": "result", "schema": schema.json, "strict": schema.is_strict},
    }


def _headers(config: ModelConfig, endpoint: Endpoint) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if endpoint.key:
        headers["authorization"] = f"Bearer {endpoint.key}"
    return headers | {name.lower(): value for name, value in (config.headers or {}).items()}


def _usage(
    config: ModelConfig, endpoint: Endpoint, reply: Assembly, sent: bytes, step: Step
) -> Usage:
    told = reply.usage
    asked, answered = _tokens(told, "prompt_tokens"), _tokens(told, "completion_tokens")
    if estimated := not asked or (not answered and reply.size > 0):
        step.log.warning("The model server did not count the tokens, so they are estimated.")
    asked = asked or _estimate(sent)
    # Some servers count reasoning only in the total.
    answered = max(answered, _tokens(told, "total_tokens") - asked)
    answered = answered or -(-reply.size // _BYTES_PER_TOKEN)
    cached = min(_tokens(told.get("prompt_tokens_details"), "cached_tokens"), asked)
    return Usage(
        endpoint.model,
        asked,
        answered,
        config.prices.cost(asked, cached, answered) if config.prices else None,
        response_model=reply.model or "",
        finish_reason=reply.finish_reason or "",
        provider=endpoint.provider or "",
        cached_tokens=cached,
        estimated=estimated,
    )


def _estimate(body: bytes) -> int:
    text, images = _IMAGE.subn(b"", body)
    return len(text) // _BYTES_PER_TOKEN + images * _TOKENS_PER_IMAGE


def _tokens(counts: Any, name: str) -> int:
    count = counts.get(name) if isinstance(counts, dict) else None
    return count if type(count) is int and 0 < count < 2**40 else 0
