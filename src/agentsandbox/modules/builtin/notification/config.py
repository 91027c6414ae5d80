"""The config of `notification`, and what each channel needs."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import SecretStr

from agentsandbox.errors import Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.builtin.settings import Setting, unset, unused
from agentsandbox.templates import Template

SLACK_URL = Setting("url", "SLACK_WEBHOOK_URL", "a Slack webhook's address", secret=True)
SLACK_TOKEN = Setting("token", "SLACK_BOT_TOKEN", "a Slack bot token", secret=True)
SLACK_CHANNEL = Setting("to", "SLACK_CHANNEL", "a Slack channel")
SLACK_API = Setting("api_url", "SLACK_API_URL")
FEISHU_URL = Setting("url", "FEISHU_WEBHOOK_URL", "a Feishu bot's address", secret=True)
FEISHU_SECRET = Setting("secret", "FEISHU_WEBHOOK_SECRET", secret=True)
DINGTALK_URL = Setting("url", "DINGTALK_WEBHOOK_URL", "a DingTalk bot's address", secret=True)
DINGTALK_SECRET = Setting("secret", "DINGTALK_WEBHOOK_SECRET", secret=True)
WECOM_URL = Setting("url", "WECOM_WEBHOOK_URL", "a WeCom bot's address", secret=True)
WEBHOOK_URL = Setting("url", "WEBHOOK_URL", "the webhook's address", secret=True)
WEBHOOK_SECRET = Setting("secret", "WEBHOOK_SECRET", "a secret to sign with", secret=True)
SMTP_URL = Setting("url", "SMTP_URL", "a mail server's address", secret=True)
SMTP_USER = Setting("user", "SMTP_USER")
SMTP_PASSWORD = Setting("password", "SMTP_PASSWORD", secret=True)
SMTP_FROM = Setting("sender", "SMTP_FROM", "the sender's address")
SMTP_TO = Setting("to", "SMTP_TO", "a recipient")

_SLACK_BOT = (SLACK_TOKEN, SLACK_CHANNEL, SLACK_API)
_SETTINGS: dict[str, tuple[Setting, ...]] = {
    "console": (),
    "file": (),
    "slack": (SLACK_URL,),
    "feishu": (FEISHU_URL, FEISHU_SECRET),
    "dingtalk": (DINGTALK_URL, DINGTALK_SECRET),
    "wecom": (WECOM_URL,),
    "webhook": (WEBHOOK_URL, WEBHOOK_SECRET),
    "email": (SMTP_URL, SMTP_USER, SMTP_PASSWORD, SMTP_FROM, SMTP_TO),
}
_OTHER_KEYS = {
    "console": ("path",),
    "file": ("path",),
    "webhook": ("event",),
    "email": ("subject", "ca_file"),
}


class NotificationConfig(ModuleConfig):
    reserved = ("url", "api_url", "ca_file", "path")

    channel: Literal[
        "console", "file", "slack", "feishu", "dingtalk", "wecom", "email", "webhook"
    ] = "console"
    """Where it goes."""
    message: Template | Any = None
    """What to say. By default the step's input."""
    url: Template | SecretStr | None = None
    """The bot, webhook or mail server. By default a variable, such as SLACK_WEBHOOK_URL."""
    secret: SecretStr | None = None
    """What Feishu, DingTalk and webhook messages are signed with."""
    token: SecretStr | None = None
    """A Slack bot token, in place of a webhook. By default SLACK_BOT_TOKEN."""
    api_url: Template | None = None
    """Where Slack's Web API is, for a bot token."""
    to: str | list[str] | None = None
    """A bot token's Slack channel, or the recipients of a mail."""
    sender: str | None = None
    """Whom a mail is from. By default SMTP_FROM."""
    subject: Template | None = None
    """Of a mail. By default the message's first line."""
    user: str | None = None
    """To log in to the mail server. By default SMTP_USER."""
    password: SecretStr | None = None
    """To log in to the mail server. By default SMTP_PASSWORD."""
    ca_file: Path | None = None
    """The authorities to trust for the mail server, in place of the system's."""
    event: str = "notification"
    """The `type` of a webhook's payload."""
    idempotent: bool = False
    """Whether to send it again when it is not known to have arrived."""
    path: Path | None = None
    """The file for `channel: file`. By default `notifications.log` in the working directory."""

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
        channel = written.get("channel", "console")
        if (settings := _SETTINGS.get(channel)) is None:
            return
        choice = f'the channel "{channel}"'
        if channel == "slack" and is_slack_bot(written, env):
            settings = _SLACK_BOT
        elif channel == "slack":
            choice = "a Slack webhook"
        taken = {"channel", "message", "idempotent", *_OTHER_KEYS.get(channel, ())}
        taken.update(each.key for each in settings)
        yield from unused((written.keys() & cls.model_fields.keys()) - taken, choice, "channel")
        yield from unset(settings, written, env)
        if settings:
            yield from lacking_library(channel)


def is_slack_bot(written: Collection[str], env: Mapping[str, str]) -> bool:
    """The config decides. If it names neither, a webhook's variable goes before a token's."""
    if "url" in written:
        return False
    if any(each.key in written for each in _SLACK_BOT):
        return True
    return SLACK_TOKEN.is_given((), env) and not SLACK_URL.is_given((), env)


def lacking_library(channel: str) -> list[Problem]:
    return lacking_extra(f'the channel "{channel}"', "mail" if channel == "email" else "http")
