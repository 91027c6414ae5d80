"""The config that `llm` and `agent` share."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from agentsandbox.errors import Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.builtin.llm.endpoints import lacking_settings
from agentsandbox.modules.builtin.llm.schemas import usable
from agentsandbox.modules.builtin.web.settings import Url

Message = dict[str, Any]
"""In OpenAI's form: a `role`, and its `content`, `tool_calls` or `tool_call_id`."""

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_ROLES = ("system", "developer", "user", "assistant", "tool")
_OUR_FIELDS = ("model", "messages", "stream", "tools", "n")


def _with_roles(messages: list[Message]) -> list[Message]:
    for number, message in enumerate(messages, 1):
        if message.get("role") not in _ROLES:
            raise ValueError(f'message {number} needs a "role", one of {", ".join(_ROLES)}')
    return messages


def _not_ours(fields: dict[str, Any]) -> dict[str, Any]:
    for name in _OUR_FIELDS:
        if name in fields:
            raise ValueError(f'it cannot hold "{name}", which the module decides')
    return fields


class Prices(ModuleConfig):
    input: Price
    """Of a million tokens of the prompt."""
    output: Price
    """Of a million tokens of the reply, reasoning included."""
    cached: Price | None = None
    """Of a million tokens of the prompt that the server had cached. By default, as `input`."""

    def cost(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        cached = cached_tokens * (self.input if self.cached is None else self.cached)
        fresh = (input_tokens - cached_tokens) * self.input
        return (fresh + cached + output_tokens * self.output) / 1e6


class ModelConfig(ModuleConfig):
    reserved = ("base_url", "headers", "prices", "extra_body")

    base_url: Url | None = None
    """Such as `http://localhost:8080/v1`. By default OPENAI_BASE_URL, else OpenAI's own."""
    api_key: SecretStr | None = None
    """By default OPENAI_API_KEY, which goes only to the default address."""
    model: str | None = None
    """The model's name. By default OPENAI_MODEL."""
    system: str | None = None
    """Instructions that come before the conversation."""
    prompt: Any = None
    """What the user says. By default the step's input. Data is sent as JSON."""
    messages: Annotated[list[Message], AfterValidator(_with_roles)] | None = None
    """A whole conversation, in place of `prompt`: a list of `{role, content}`."""
    schema_: Annotated[dict[str, Any] | None, BeforeValidator(usable)] = Field(None, alias="schema")
    """The form of the result: `{name: type}` as in `inputs`, or a JSON Schema."""
    schema_mode: Literal["json_schema", "json_object", "prompt"] = "json_schema"
    """The `response_format` that the server supports. With `prompt`, none is sent."""
    max_repairs: NonNegativeInt = 2
    """How often a reply that does not fit `schema` goes back to the model, with the error."""
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """How random the reply is. Sent only if given."""
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of likeliest tokens to sample from. Sent only if given."""
    seed: int | None = None
    """For repeatable sampling, where the server has it. Sent only if given."""
    stop: str | list[str] | None = None
    """Texts at which the reply ends."""
    reasoning_effort: str | None = None
    """For a reasoning model, such as `low` or `high`."""
    max_tokens: PositiveInt | None = None
    """The longest reply. One that is cut off there fails the step."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The server's name for it. By default the newer one at OpenAI and Azure, else the older."""
    stream: bool = True
    """Whether to ask for the reply token by token."""
    extra_body: Annotated[dict[str, Any], AfterValidator(_not_ours)] | None = None
    """More fields of the request, sent as they are. A null removes one."""
    headers: dict[str, str] | None = None
    """More headers of the request."""
    prices: Prices | None = None
    """`{input, output, cached}`, each for a million tokens."""
    throttle_retries: NonNegativeInt = 8
    """In this many attempts, being throttled uses up none of the node's `retry`."""

    @model_validator(mode="after")
    def _one_opening(self, info: ValidationInfo) -> Self:
        if {"prompt", "messages"} <= {*self.model_fields_set, *(info.context or ())}:
            raise ValueError("it takes either `prompt` or `messages`")
        return self

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
        yield from lacking_settings(written, env)
        yield from lacking_extra("calling a model", "llm")
