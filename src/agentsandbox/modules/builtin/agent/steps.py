"""The modules that an agent is made of. No pipeline can name them, apart from a generated one.

A run stores its generated pipelines, so the names in `TYPES` and what each module
returns are a stored format: every later release must finish a run that has them.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from agentsandbox.errors import ConfigError, did_you_mean
from agentsandbox.modules.builtin.agent.calls import Offer, arguments_in, for_model
from agentsandbox.modules.builtin.agent.config import AgentConfig, OpeningConfig
from agentsandbox.modules.builtin.agent.conversations import Conversation
from agentsandbox.modules.builtin.agent.keys import (
    CALL,
    EDITED,
    MESSAGES,
    OBJECTION,
    OFFERS,
    PLACE,
    REFUSAL,
)
from agentsandbox.modules.builtin.llm import Message, Misfit, complete, opening_messages
from agentsandbox.modules.builtin.mcp import ToolConfig, list_tools
from agentsandbox.modules.registry import ModuleType
from agentsandbox.modules.step import Step
from agentsandbox.modules.waits import Wait
from agentsandbox.values import to_json
from agentsandbox.values.copying import unwrap

LONGEST_NAME = 64

_FIELDS = {
    "approved": {"type": "bool", "description": "Whether the call may be made"},
    "reason": {"type": "str?", "description": "If you reject the call, tell the model why"},
    "arguments": {"type": "dict?", "description": "Arguments to change, by name"},
}
_EXPIRED = {"approved": False, "reason": "Nobody answered in time."}


async def begin(config: OpeningConfig, input_data: Any, step: Step) -> dict[str, Any]:
    messages = to_json(opening_messages(config, input_data))
    if not config.conversation:
        return {MESSAGES: messages, PLACE: None}
    conversation = _conversation(step, config.conversation)
    earlier, number = await conversation.recent(config.max_history, config.max_history_chars)
    rules = 0
    while rules < len(messages) and messages[rules]["role"] in ("system", "developer"):
        rules += 1
    messages[rules:rules] = earlier
    return {MESSAGES: messages, PLACE: [config.conversation, number, rules + len(earlier)]}


async def offer(
    config: ToolConfig, node: str, only: list[str] | None, taken: list[str], step: Step
) -> dict[str, list[Offer]]:
    """The tools of an MCP server, less the arguments that the pipeline has fixed."""
    listed = {tool["name"]: tool for tool in await list_tools(config, step)}
    offers: list[Offer] = []
    for remote in listed if only is None else only:
        if remote not in listed:
            remedy = did_you_mean(remote, listed, f"It has {', '.join(listed) or 'none'}.")
            raise ConfigError(f'the MCP server has no tool "{remote}". {remedy}')
        name = tool_name(remote)
        while name in taken:
            name = tool_name(
                f"{node}_{name}" if len(name) < LONGEST_NAME else f"{len(taken)}{name}"
            )
        taken.append(name)
        schema, about = _without(listed[remote]["input_schema"], config.arguments), listed[remote]
        offers.append(
            Offer(
                name=name,
                description=about["description"],
                parameters=schema,
                node=node,
                remote=remote,
                fixed=list(config.arguments),
            )
        )
    return {OFFERS: offers}


async def describe(outline: Any) -> None:
    """A worker that has the tool takes this step, and adds to `OFFERS`. A test has no worker."""


async def model(
    config: AgentConfig, history: Sequence[Message], offers: Sequence[Offer], step: Step
) -> Message:
    """As a `Sequence`, the history is neither copied nor checked."""
    tools = for_model(unwrap(offers))
    # Many servers hold a reply to `response_format` so strictly that it cannot call a tool.
    schema = None if tools else config.schema_
    return (await complete(config, unwrap(history), step, tools=tools, schema=schema)).message


async def approval(ask: str, call: dict[str, Any], objection: str, expires: float | None) -> Wait:
    arguments = json.dumps(call["arguments"], ensure_ascii=False)
    question = f"{objection} {ask} Call {call['name']} with {arguments}?".strip()
    return Wait(question, fields=_FIELDS, seconds=expires, default=_EXPIRED if expires else None)


async def review(input_data: Any, call: Any, tool: Any) -> Any:
    """Routes to the tool, back to the approver if an edit does not fit, or nowhere."""
    if not input_data["approved"]:
        reason = f" The reason: {input_data['reason']}" if input_data.get("reason") else ""
        return {REFUSAL: f"The call was not approved, and was not made.{reason}"}
    if not (changes := input_data.get("arguments")):
        return {"routed_to": tool["node"]}
    try:
        arguments = arguments_in(json.dumps(call["arguments"] | to_json(changes)), tool)
    except Misfit as misfit:
        return {"routed_to": "approval", OBJECTION: f"Your changes do not fit: {misfit}."}
    return {"routed_to": tool["node"], CALL: call | {"arguments": arguments}, EDITED: arguments}


async def failed(error: str, in_doubt: bool) -> dict[str, str]:
    text = f"Error: {error}"
    if in_doubt:
        text += "\nThe outcome is unknown: it may have taken effect. Check before you repeat it."
    return {REFUSAL: text}


async def save(said: Sequence[Message], name: str | None, number: int, step: Step) -> None:
    if name:
        await _conversation(step, name).add(unwrap(said), number, step.key)


async def inline() -> None:
    """Stands for the steps that the runner takes itself, as it does for `router` and `set`."""


def tool_name(text: str) -> str:
    """OpenAI takes only these characters."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:LONGEST_NAME]


def _conversation(step: Step, name: str) -> Conversation:
    assert step._store
    return Conversation(step._store, step._pipeline, name, step._cipher)


def _without(schema: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, Any]:
    properties = {
        name: it for name, it in schema.get("properties", {}).items() if name not in fixed
    }
    required = [name for name in schema.get("required", ()) if name not in fixed]
    return {**schema, "type": "object", "properties": properties, "required": required}


_TARGETS: dict[str, Any] = {
    "agent.begin": begin,
    "agent.offer": offer,
    "agent.describe": describe,
    "agent.model": model,
    "agent.approval": approval,
    "agent.review": review,
    "agent.failed": failed,
    "agent.save": save,
    **dict.fromkeys(["agent.next", "agent.route", "agent.results", "agent.correct"], inline),
}
TYPES = {name: ModuleType(name, target, True) for name, target in _TARGETS.items()}
