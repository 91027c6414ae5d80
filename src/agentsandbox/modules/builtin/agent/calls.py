"""A model's tool calls as they are checked, and what it is told of them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NotRequired, TypedDict

from agentsandbox.errors import ConfigError, InputError, did_you_mean
from agentsandbox.modules.builtin.llm import Message, Misfit, Schema, schema_of
from agentsandbox.modules.waits import check_answer
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.values import to_json
from agentsandbox.values.display import json_text

_ANY_OBJECT = {"type": "object"}
_MOST_PARTS = 1000


class Offer(TypedDict):
    """A tool as the model is offered it. This is a stored format."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    node: str
    """The id of the node that does its work."""
    listed: NotRequired[dict[str, Any]]
    """Those of its parameters that are declared as a pipeline's `inputs` are."""
    remote: NotRequired[str]
    """Its name on its MCP server."""
    fixed: NotRequired[list[str]]
    """The arguments there that the pipeline gives, though the server's schema may admit them."""
    pending: NotRequired[bool]
    """Whether only workers have its code. One of them then offers it anew, with the keys below."""
    passed: NotRequired[list[str]]
    """The parameters that become keys of its node's config."""
    input: NotRequired[str | None]
    """The parameter that is its node's input."""


class Call(TypedDict):
    """This is a stored format."""

    id: str
    name: str
    arguments: NotRequired[dict[str, Any]]
    error: NotRequired[str]
    """In place of `arguments`: why it cannot be made."""


def calls_in(message: Message, offers: Mapping[str, Offer]) -> list[Call]:
    return [_call(each, offers) for each in message.get("tool_calls") or ()]


def _call(written: Mapping[str, Any], offers: Mapping[str, Offer]) -> Call:
    name, text = written["function"]["name"], written["function"]["arguments"]
    call = Call(id=written["id"], name=name)
    if name not in offers:
        remedy = did_you_mean(name, offers, f"The tools are: {', '.join(offers)}.")
        call["error"] = f'there is no tool "{name}". {remedy}'
        return call
    try:
        call["arguments"] = arguments_in(text, offers[name])
    except Misfit as misfit:
        call["error"] = f"the tool was not called, since its arguments do not fit: {misfit}"
    return call


def arguments_in(text: str, offer: Offer) -> dict[str, Any]:
    """Raises `Misfit`."""
    text = text.strip() or "{}"
    try:
        parameters, remote = offer["parameters"], "remote" in offer
        schema = _of_server(json.dumps(parameters)) if remote else schema_of(parameters)
        arguments: dict[str, Any] = schema.read(text, glance=remote)
    except Misfit:
        raise
    except (ValueError, ConfigError):
        # An MCP server's schema that we cannot follow. The server checks the call in any case.
        arguments = schema_of(_ANY_OBJECT).read(text)
    if not isinstance(arguments, dict):
        raise Misfit("they are not a JSON object")
    try:
        json.dumps(arguments, allow_nan=False)
        listed_values(arguments, offer)
    except InputError as error:
        raise Misfit(" ".join(str(error).split())) from None
    except ValueError:
        raise Misfit("a number is too large") from None
    return {name: it for name, it in arguments.items() if name not in offer.get("fixed", ())}


@lru_cache(256)
def _of_server(document: str) -> Schema:
    """Calls are checked on the event loop, which a stranger's schema must not hold up."""
    with suppress(ValueError):
        if document.count(",") + document.count("{") <= _MOST_PARTS:
            return schema_of(json.loads(document))
    return schema_of(_ANY_OBJECT)


def listed_values(arguments: Mapping[str, Any], offer: Offer) -> dict[str, Any]:
    """The listed parameters, in their types and with their defaults."""
    if not (listed := offer.get("listed")):
        return {}
    return check_answer(listed, {name: arguments[name] for name in listed if name in arguments})


def for_model(offers: Sequence[Offer]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": it["name"],
                "description": it["description"],
                "parameters": it["parameters"],
            },
        }
        for it in offers
    ]


def as_text(value: Any) -> str:
    return json_text(without_secrets(to_json(value)))


def told(call: Call, text: str, limit: int) -> Message:
    """The answer to a call. `text` must be masked already, since a cut could split a secret."""
    if len(text) > limit:
        gap = f"\n[… {len(text) - limit:,} of {len(text):,} characters are left out …]\n"
        text = text[: limit - limit // 4] + gap + text[-(limit // 4) :]
    return {"role": "tool", "tool_call_id": call["id"], "content": text}
