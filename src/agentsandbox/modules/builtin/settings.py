"""Addresses and credentials, which come from a node's config or else from a variable."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import SecretStr

from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.step import Step
from agentsandbox.observe.redaction import remember_secret
from agentsandbox.templates import Template


@dataclass(frozen=True, slots=True)
class Setting:
    key: str
    variable: str
    what: str = ""
    """How an error names it. A setting with no such name may be left out."""
    secret: bool = False

    def is_given(self, written: Collection[str], env: Mapping[str, str]) -> bool:
        return self.key in written or bool(env.get(self.variable, "").strip())

    def read(self, config: ModuleConfig, step: Step) -> str:
        """A key that is written and empty stays empty: the variable may lead somewhere else."""
        if written := self.key in config.model_fields_set:
            value = getattr(config, self.key) or ""
        else:
            value = (step.secrets if self.secret else step.env).get(self.variable, "")
        if isinstance(value, SecretStr):
            value = value.get_secret_value()
        elif isinstance(value, Template):
            from agentsandbox.modules.builtin.web.filling import fill_url

            value = fill_url(value)
            if self.secret:
                remember_secret(value, passing=True)
        if not isinstance(value, str):
            raise ConfigError(f'in its config, "{self.key}" must be one text.')
        if self.what and not value.strip():
            missing = self.missing()
            empty = f'in its config, "{self.key}" is empty, but it needs {self.what}.'
            raise ConfigError(empty if written else f"{missing.cause} {missing.remedy}")
        return value.strip()

    def missing(self) -> Problem:
        return Problem(
            f"it needs {self.what}, and {self.variable} is not set.",
            f'Set it in the environment or in a ".env" file, or give "{self.key}" in the config.',
        )


def unset(
    settings: Iterable[Setting], written: Mapping[str, Any], env: Mapping[str, str]
) -> Iterator[Problem]:
    return (each.missing() for each in settings if each.what and not each.is_given(written, env))


def unused(keys: Iterable[str], choice: str, key: str) -> Iterator[Problem]:
    """Such a key most often means that the choice was forgotten, and nothing would go out."""
    for each in sorted(keys):
        yield Problem(f'"{each}" means nothing to {choice}.', f'Remove it, or change "{key}".')
