"""What the model is told."""

import json
from typing import Any

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.llm.config import Message, ModelConfig
from agentsandbox.modules.builtin.llm.schemas import Misfit, schema_of
from agentsandbox.values import to_json


def opening_messages(config: ModelConfig, given: Any) -> list[Message]:
    """The system message, if there is one, and then `messages`, `prompt` or the step's input."""
    written = config.model_fields_set
    if "messages" in written:
        source, messages = '"messages"', list(config.messages or ())
    else:
        source, said = ('"prompt"', config.prompt) if "prompt" in written else ("its input", given)
        messages = [] if said is None or said == "" else [_user(said)]
    if not messages:
        raise ConfigError(f'it has nothing to ask, since {source} is empty. Give it a "prompt".')
    rules = [config.system] if config.system else []
    if config.schema_ is not None:
        # Some servers only hold the model to `response_format`, and never show it the schema.
        rules.append(f"Answer with only JSON that fits this schema: {schema_of(config.schema_)}")
    if not rules:
        return messages
    # Many chat templates take only one system message.
    if messages[0]["role"] == "system" and isinstance(messages[0].get("content"), str):
        rules.append(messages.pop(0)["content"])
    return [{"role": "system", "content": "\n\n".join(rules)}, *messages]


def correction(misfit: Misfit) -> Message:
    """The message that follows a reply which does not fit its schema."""
    return _user(f"That does not fit the schema: {misfit}. Answer again, with only the JSON.")


def _user(said: Any) -> Message:
    text = said if isinstance(said, str) else json.dumps(to_json(said), ensure_ascii=False)
    return {"role": "user", "content": text}
