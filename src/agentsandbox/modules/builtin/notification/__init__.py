"""`notification`: tell a person, or another system, that something happened."""

from typing import Any, TypedDict

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.notification import local
from agentsandbox.modules.builtin.notification.config import NotificationConfig, lacking_library
from agentsandbox.modules.builtin.wording import rendered, wording
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step


class Notified(TypedDict):
    notified: str
    """The channel."""


@module("notification")
async def notification(config: NotificationConfig, input_data: Any, step: Step) -> Notified:
    """Send a message to a chat, a mailbox, a webhook, the console or a file."""
    if config.channel in ("console", "file"):
        await local.write(config, input_data, step)
    else:
        given = "message" in config.model_fields_set
        await _send(config, config.message if given else input_data, step)
    return {"notified": config.channel}


async def _send(config: NotificationConfig, message: Any, step: Step) -> None:
    """Each channel is imported when it is used, so that the local ones start quickly."""
    # A channel that comes from a template could not be checked before the run.
    if lacks := lacking_library(config.channel):
        raise ConfigError(str(lacks[0]))
    if config.channel == "webhook":
        from agentsandbox.modules.builtin.notification import webhook

        return await webhook.send(config, rendered(message), step)
    text = wording(message)
    if not str(text).strip():
        raise ConfigError('there is nothing to send. Give the node a "message", or an input.')
    if config.channel == "email":
        from agentsandbox.modules.builtin.notification import mail

        return await mail.send(config, text, step)
    from agentsandbox.modules.builtin.notification import chat

    return await chat.send(config, text, step)
