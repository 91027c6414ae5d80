"""`llm`, and the chat client that `agent` shares with it."""

from agentsandbox.modules.builtin.llm.chat import complete
from agentsandbox.modules.builtin.llm.config import Message, ModelConfig
from agentsandbox.modules.builtin.llm.prompts import correction, opening_messages
from agentsandbox.modules.builtin.llm.replies import Reply
from agentsandbox.modules.builtin.llm.schemas import Misfit, Schema, schema_of

__all__ = [
    "Message",
    "Misfit",
    "ModelConfig",
    "Reply",
    "Schema",
    "complete",
    "correction",
    "opening_messages",
    "schema_of",
]
