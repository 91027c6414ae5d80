"""Where a call goes, and with which key."""

from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.builtin.settings import Setting, unset
from agentsandbox.modules.builtin.web import urls
from agentsandbox.modules.step import Step

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.llm.config import ModelConfig

OPENAI = "https://api.openai.com"

_MODEL = Setting("model", "OPENAI_MODEL", "a model's name")
_ADDRESS = Setting("base_url", "OPENAI_BASE_URL", "the address of a model server")
_KEY = Setting("api_key", "OPENAI_API_KEY", secret=True)
_PATH = "/chat/completions"
_NOWHERE = Problem(
    "it needs a model server, and neither OPENAI_BASE_URL nor OPENAI_API_KEY is set.",
    'For OpenAI, set OPENAI_API_KEY in the environment or in a ".env" file. For another server, '
    'give "base_url" in the config, such as http://localhost:8080/v1.',
)


class Endpoint(NamedTuple):
    url: str
    origin: str
    model: str
    key: str = ""

    @classmethod
    def at(cls, base: str, model: str) -> "Endpoint":
        path, mark, query = base.partition("?")
        url = f"{path.rstrip('/').removesuffix(_PATH)}{_PATH}{mark}{query}"
        return cls(url, urls.parse(base).origin, model)

    @property
    def provider(self) -> str | None:
        """OpenTelemetry's name for it, where the address tells."""
        if self.origin.endswith((".openai.azure.com", ".cognitiveservices.azure.com")):
            return "azure.ai.openai"
        return "openai" if self.origin == OPENAI else None


stand_in: ContextVar[Callable[[Step], str | None] | None] = ContextVar("stand_in", default=None)
"""In a test case, it gives the address of the scripted model for a step that has one."""


def endpoint_of(config: "ModelConfig", step: Step) -> Endpoint:
    """OPENAI_API_KEY goes only to the address that the environment gives with it."""
    if (find := stand_in.get()) and (scripted := find(step)):
        return Endpoint.at(scripted, config.model or "scripted")
    written, model = config.model_fields_set, _MODEL.read(config, step)
    if "api_key" in written and "base_url" in written:
        endpoint = Endpoint.at(_ADDRESS.read(config, step), model)
        return endpoint._replace(key=_KEY.read(config, step))
    usual = step.env.get(_ADDRESS.variable, "").strip() or f"{OPENAI}/v1"
    endpoint = Endpoint.at(_ADDRESS.read(config, step) if "base_url" in written else usual, model)
    if "api_key" in written or endpoint.url == Endpoint.at(usual, model).url:
        endpoint = endpoint._replace(key=_KEY.read(config, step))
    if endpoint.origin == OPENAI and not endpoint.key and not config.headers:
        raise ConfigError(
            'OpenAI needs a key. Set OPENAI_API_KEY, or give "api_key" in the config.'
        )
    return endpoint


def lacking_settings(written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
    yield from unset([_MODEL], written, env)
    if not _ADDRESS.is_given(written, env) and not _KEY.is_given(written, env):
        yield _NOWHERE
