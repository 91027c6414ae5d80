"""Names from OpenTelemetry's GenAI conventions, which may yet change. None holds a message."""

from typing import TYPE_CHECKING, Any

from agentsandbox.observe.events import RunEvent

if TYPE_CHECKING:
    from agentsandbox.modules.usage import Usage

Naming = tuple[str, dict[str, Any]]
"""A span's name and its attributes."""

COST, ESTIMATED = "agentsandbox.cost", "agentsandbox.tokens_estimated"
"""The conventions have no names for them."""

_OPERATION = "gen_ai.operation.name"


def chat(usage: "Usage") -> Naming:
    attributes = {
        _OPERATION: "chat",
        "gen_ai.provider.name": usage.provider,
        "gen_ai.request.model": usage.model,
        "gen_ai.response.model": usage.response_model,
        "gen_ai.response.finish_reasons": usage.finish_reason and [usage.finish_reason],
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
        COST: usage.cost,
        ESTIMATED: usage.estimated or None,
    }
    known = {key: value for key, value in attributes.items() if value not in ("", None)}
    return f"chat {usage.model}".rstrip(), known


def of_step(event: RunEvent) -> Naming | None:
    """None for a step that is neither an agent nor a tool call."""
    attributes = {}
    if event.tool:
        attributes["gen_ai.tool.name"], attributes["gen_ai.tool.call.id"] = event.tool
    if event.agent:
        attributes |= {_OPERATION: "invoke_agent", "gen_ai.agent.name": event.agent}
        return f"invoke_agent {event.agent}", attributes
    if event.tool:
        return f"execute_tool {event.tool[0]}", attributes | {_OPERATION: "execute_tool"}
    return None
