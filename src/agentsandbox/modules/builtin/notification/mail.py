"""`channel: email`: one plain-text message, whose headers no value can add to."""

import re
from datetime import UTC, datetime
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.notification import config as settings
from agentsandbox.modules.builtin.notification.config import NotificationConfig
from agentsandbox.modules.builtin.notification.smtp import Mailer, Server
from agentsandbox.modules.builtin.wording import (
    fitted,
    headline,
    quoted,
    single_line,
    utf8_size,
    wording,
)
from agentsandbox.modules.step import Step
from agentsandbox.templates import Template

_LONGEST_SUBJECT = 200
# Servers commonly take 10 MB, and Base64 adds a third.
_LARGEST_BODY = 5_000_000
_POLICY = SMTP.clone(cte_type="7bit")
_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"
_MAILBOX = re.compile(rf'"?([^<>@"\r\n]*?)"? *<({_ADDRESS})>|({_ADDRESS})')


async def send(config: NotificationConfig, message: Template, step: Step) -> None:
    sender = _mailbox(settings.SMTP_FROM.read(config, step), "sender")
    recipients = [_mailbox(each, "to") for each in _recipients(config, step)]
    text = fitted(message, _LARGEST_BODY, utf8_size)
    subject = headline(text) if config.subject is None else str(wording(config.subject))

    mail = EmailMessage(_POLICY)
    mail["From"], mail["To"] = sender, recipients
    mail["Subject"] = fitted(quoted(_header_text(subject)), _LONGEST_SUBJECT, len)
    mail["Date"] = format_datetime(datetime.now(UTC))
    # The same in every attempt, by which many mailboxes drop a second copy.
    mail["Message-ID"] = f"<{step.key}@{sender.domain}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(text)

    server = Server.at(
        settings.SMTP_URL.read(config, step),
        settings.SMTP_USER.read(config, step),
        settings.SMTP_PASSWORD.read(config, step),
        config.ca_file and step.folder / config.ca_file,
    )
    mailer = step.resource(f"smtp {server.identity}", lambda: Mailer(server))
    envelope = [each.addr_spec for each in recipients]
    await mailer.send(sender.addr_spec, envelope, bytes(mail), step, config.idempotent)


def _recipients(config: NotificationConfig, step: Step) -> list[str]:
    if isinstance(config.to, list) and config.to:
        return config.to
    # Only the variable is split. In the config, a comma may have come in with a value.
    written = settings.SMTP_TO.read(config, step)
    return [written] if config.to else written.split(",")


def _mailbox(text: str, key: str) -> Address:
    found = _MAILBOX.fullmatch(text.strip())
    user, _, domain = (found[2] or found[3] if found else "").partition("@")
    try:
        if found and user.isascii() and "=?" not in user:
            address = f"{user}@{domain.encode('idna').decode()}"
            return Address(_header_text(found[1] or ""), addr_spec=address)
    except (ValueError, MessageError):
        pass
    several = " For several, write a list." if key == "to" else ""
    raise ConfigError(f'"{key}" is {text!r}, which is not one e-mail address.{several}')


def _header_text(text: str) -> str:
    """The library decodes what looks like an encoded word, and that may hold a line break."""
    return single_line(text).replace("=?", "= ?")
