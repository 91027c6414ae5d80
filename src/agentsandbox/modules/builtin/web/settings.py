"""The config that `http` and `data_fetcher` share."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, PositiveInt, SecretStr, model_validator

from agentsandbox.errors import ConfigError
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.web.client import MAX_BYTES, basic
from agentsandbox.modules.builtin.web.urls import as_text, parse
from agentsandbox.observe.redaction import remember_secret
from agentsandbox.templates import Template


def _written_out(url: Template) -> Template:
    """A URL with no values in it can be checked on loading."""
    if not url.values:
        try:
            parse(url.parts[0])
        except ConfigError as error:
            raise ValueError(str(error)) from None
    return url


Url = Annotated[Template, AfterValidator(_written_out)]


class Auth(ModuleConfig):
    bearer: SecretStr | None = None
    """A token, such as `{{ secrets.API_TOKEN }}`."""
    username: str | None = None
    """For basic authentication, with `password`."""
    password: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _mask(cls, given: Any) -> Any:
        # First of all, since an error about this field would quote it.
        fields = given if isinstance(given, dict) else {"bearer": given}
        for name, value in fields.items():
            if name != "username" and isinstance(value, str):
                remember_secret(value, passing=True)
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.bearer) == (self.username is not None or self.password is not None):
            raise ValueError("it takes either a `bearer` token, or a `username` and a `password`")
        if ":" in (self.username or ""):
            raise ValueError("a username for basic authentication cannot hold a colon")
        return self

    def header(self) -> str:
        if self.bearer:
            return f"Bearer {self.bearer.get_secret_value().strip()}"
        return basic(self.username or "", self.password.get_secret_value() if self.password else "")


class RequestConfig(ModuleConfig):
    params: dict[str, Any] | None = None
    """The query. A list repeats its name, and a null is left out."""
    headers: dict[str, Any] | None = None
    """One with a null value is left out."""
    auth: Auth | None = None
    """`{bearer: TOKEN}`, or `{username: NAME, password: PASSWORD}`."""
    max_bytes: PositiveInt = MAX_BYTES
    """The most that a reply may hold, once decompressed."""

    def all_headers(self) -> dict[str, str]:
        headers = {
            name.lower(): as_text(value, f'the header "{name}"')
            for name, value in (self.headers or {}).items()
            if value is not None
        }
        if self.auth:
            headers["authorization"] = self.auth.header()
        return headers
