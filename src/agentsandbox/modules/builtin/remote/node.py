"""The `remote` module type."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.remote.addresses import Shares, parse_address, split_file
from agentsandbox.modules.builtin.remote.delivery import deliver
from agentsandbox.modules.builtin.remote.protocol import (
    TOKEN_VARIABLE,
    Call,
    Caller,
    is_usable_token,
)
from agentsandbox.modules.environment import Variables
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step
from agentsandbox.templates import Template, is_template

URL_VARIABLE = "AGENTSANDBOX_REMOTE_URL"
SPLIT_VARIABLE = "AGENTSANDBOX_REMOTE_SPLIT"


class RemoteConfig(ModuleConfig):
    reserved = ("url", "split")

    module: str = Field(min_length=1)
    """The module's name in the service."""
    url: Template | None = None
    """http://, https://, grpc:// or grpcs://. By default $AGENTSANDBOX_REMOTE_URL."""
    split: Path | None = None
    """In place of `url`: a file of addresses and percentages, which may be edited at any time.
    By default $AGENTSANDBOX_REMOTE_SPLIT."""
    config: dict[str, Any] = Field(default_factory=dict)
    """The served module's own config."""
    values: dict[str, Any] = Field(default_factory=dict)
    """All that the served module sees as its context."""
    token: SecretStr | None = None
    """By default $AGENTSANDBOX_REMOTE_TOKEN. Empty for a service that has none."""
    idempotent: bool = False
    """Whether a call may be sent again when its outcome is unknown."""

    @field_validator("url")
    @classmethod
    def _whole(cls, url: Template | None) -> Template | None:
        if url and url.values and url.parts != ("", ""):
            raise ValueError("it must be all text or one {{ value }}, so that data adds no host")
        return url

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.url and self.split:
            raise ValueError('give "url" or "split", and not both')
        return self

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
        url, split = written.get("url"), written.get("split")
        folder = env.folder if isinstance(env, Variables) else Path.cwd()
        try:
            if not is_template(str(url or split)):
                _shares(url and str(url), split and folder / str(split), env)()
        except ConfigError as error:
            yield Problem(str(error))
        try:
            if written.get("token") is None:
                _headers(None, env)
        except ConfigError as error:
            yield Problem(str(error))


@module("remote", merge=False)
async def remote(config: RemoteConfig, step: Step, input_data: Any = None) -> Any:
    """Calls a module that runs as an HTTP or gRPC service."""
    caller = Caller(
        key=step.key, attempt=step.attempt, run_id=step.run_id, path=step.path, node_id=step.node_id
    )
    call = Call(
        module=config.module,
        config=config.config,
        input=input_data,
        values=config.values,
        step=caller,
        idempotent=config.idempotent,
    )
    shares = _shares(str(config.url) if config.url else None, config.split, step.env)
    return await deliver(step, call, _headers(config.token, step.secrets), shares)


def _shares(url: str | None, split: Path | None, env: Mapping[str, str]) -> Callable[[], Shares]:
    if url is None and split is None:
        if named := env.get(SPLIT_VARIABLE):
            split = Path(named).absolute()
        elif not (url := env.get(URL_VARIABLE)):
            raise ConfigError(f'it has no address. Give "url" or "split", or set {URL_VARIABLE}.')
    if split:
        return split_file(split).shares
    only = {parse_address(url or ""): 100.0}
    return lambda: only


def _headers(given: SecretStr | None, secrets: Mapping[str, str]) -> dict[str, str]:
    token = secrets.get(TOKEN_VARIABLE) if given is None else given.get_secret_value()
    if not token and given is None:
        raise ConfigError(
            f'it has no token. Set {TOKEN_VARIABLE}, or write token: "" if the service has none.'
        )
    if token and not is_usable_token(token):
        raise ConfigError("its token must be printable ASCII, with no space at either end.")
    return {"authorization": f"Bearer {token}"} if token else {}
