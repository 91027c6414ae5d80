"""What an `agent` node may be given."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from agentsandbox.errors import Problem
from agentsandbox.modules.builtin.llm import ModelConfig

Id = Annotated[str | None, BeforeValidator(lambda it: str(it) if type(it) is int else it)]


class AgentConfig(ModelConfig):
    reserved = (*ModelConfig.reserved, "conversation")  # type: ignore[assignment]

    tools: list[Any] = Field(default_factory=list)
    """What the model may call: each a module type, or {type, name, config, approve, ...}."""
    max_turns: PositiveInt = 25
    """The most calls of the model. Needing more fails the step."""
    each_turn: dict[str, Any] = Field(default_factory=dict)
    """Settings for each call of the model: retry, timeout, rate_limit, concurrency, priority."""
    max_result_chars: int = Field(default=20_000, ge=200)
    """How much of a tool's result the model is told. The middle of a longer one is left out."""
    conversation: Id = None
    """An id. The runs of this pipeline that give the same one share their messages."""
    max_history: NonNegativeInt = 100
    """The most messages of earlier runs that are sent."""
    max_history_chars: NonNegativeInt = 200_000
    """The most characters in those messages."""


class OpeningConfig(AgentConfig):
    """The part of it that makes the first messages, for which no server is needed."""

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
        return iter(())
