"""`llm`: one question to a model."""

from typing import Any

from agentsandbox.errors import PermanentError
from agentsandbox.modules.builtin.llm.chat import complete
from agentsandbox.modules.builtin.llm.config import ModelConfig
from agentsandbox.modules.builtin.llm.prompts import correction, opening_messages
from agentsandbox.modules.builtin.llm.schemas import Misfit, schema_of
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step


@module("llm", merge=False)
async def llm(config: ModelConfig, input_data: Any, step: Step) -> Any:
    """Ask a language model, and give its text or, with `schema`, validated data."""
    messages, repairs = opening_messages(config, input_data), 0
    while True:
        reply = await complete(config, messages, step, schema=config.schema_)
        if config.schema_ is None:
            return reply.text
        try:
            return schema_of(config.schema_).read(reply.text)
        except Misfit as misfit:
            if repairs == config.max_repairs:
                raise PermanentError(
                    f"the model's reply does not fit the schema, after {repairs + 1} "
                    f"{'tries' if repairs else 'try'}: {misfit}. "
                    'Make the prompt clearer, use a stronger model, or raise "max_repairs".'
                ) from None
            messages += (reply.message, correction(misfit))
            repairs += 1
            step.emit("\n\n")
