"""The keys of the context inside an agent. Runs hold them, so they are a stored format."""

from typing import Any

MESSAGES = "_agent_messages"
OFFERS = "_agent_offers"
"""The tools that MCP servers have listed, and those that workers have described."""
PLACE = "_agent_place"
"""Of a conversation: its id, the number of its next entry, and where this run's messages begin."""
REPAIRS = "_agent_repairs"
CALL = "_agent_call"
OUTCOMES = "_agent_outcomes"
ANSWER = "_agent_answer"
RESULT = "_agent_result"
REFUSAL = "_agent_refusal"
"""What the model is told in place of a result."""
EDITED = "_agent_edited"
OBJECTION = "_agent_objection"
"""Why an approver's edit does not fit."""


def said_by(module_type: str | None, result: Any) -> list[Any]:
    """The messages that one of an agent's own steps has added."""
    if module_type == "agent.model":
        return [result]
    return result.get(MESSAGES, []) if isinstance(result, dict) else []
