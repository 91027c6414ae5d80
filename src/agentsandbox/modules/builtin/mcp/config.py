"""Which MCP server to talk to."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, model_validator

from agentsandbox.errors import Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.builtin.web.messages import HEADER_NAME
from agentsandbox.modules.builtin.web.settings import Url


class ServerConfig(ModuleConfig):
    reserved = ("command", "args", "env", "cwd", "url", "headers")

    command: str | None = Field(None, min_length=1)
    """The program that is the server, over stdio. No shell reads it."""
    args: tuple[str, ...] = ()
    """Its arguments."""
    env: dict[str, SecretStr] = Field(default_factory=dict)
    """Its environment, besides a few basics such as PATH and HOME. The values are masked."""
    cwd: Path | None = None
    """Where it starts. By default, the pipeline's folder."""
    url: Url | None = None
    """In place of `command`: the address of a server, over streamable HTTP."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Sent with each request. The values are masked."""
    idempotent: bool | None = None
    """Whether a call may be sent again after an unknown outcome. By default, the server says."""

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('it takes either a "command" or a "url"')
        if self.url is not None and (self.args or self.env or self.cwd):
            raise ValueError('"args", "env" and "cwd" go with "command", and not with "url"')
        if self.command and self.headers:
            raise ValueError('"headers" go with "url". Give a command its secrets in "env"')
        for name, secret in self.headers.items():
            value = secret.get_secret_value().strip()
            if not (HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError(f'the header "{name}" has a character that HTTP does not allow')
        return self

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterable[Problem]:
        return lacking_extra("An MCP server", "mcp")
