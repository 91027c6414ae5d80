"""Handing mail to an SMTP server, over a few connections that are kept open."""

import asyncio
import hashlib
import ipaddress
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from aiosmtplib import SMTP, SMTPException, SMTPResponseException

from agentsandbox.errors import ConfigError, PermanentError, TemporaryError
from agentsandbox.modules.builtin.web.failures import UNKNOWN, OutcomeUnknown
from agentsandbox.modules.step import Step

_PORTS = {"smtp": 587, "smtps": 465}
# Microsoft 365 allows no more to one account.
_CONNECTIONS = 3
_CHECK_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Server:
    host: str
    port: int
    tls: bool
    """From the first byte, rather than after STARTTLS."""
    user: str
    password: str = field(repr=False)
    ca_file: Path | None

    @classmethod
    def at(cls, url: str, user: str, password: str, ca_file: Path | None) -> Self:
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS.get(parts.scheme, 0)
        except ValueError:
            port = 0
        if not port or parts.scheme not in _PORTS or not parts.hostname or parts.path.strip("/"):
            raise ConfigError(
                'the address of the mail server must be like "smtp://host:587" or "smtps://host".'
            )
        user = unquote(parts.username or "") or user
        password = unquote(parts.password or "") or password
        if bool(user) != bool(password):
            raise ConfigError("to log in for mail, set both SMTP_USER and SMTP_PASSWORD.")
        return cls(parts.hostname, port, parts.scheme == "smtps", user, password, ca_file)

    @property
    def identity(self) -> str:
        return hashlib.sha256(repr(astuple(self)).encode()).hexdigest()


class Mailer:
    def __init__(self, server: Server) -> None:
        self._server, self._name = server, f"the mail server {server.host}:{server.port}"
        self._places = asyncio.Semaphore(_CONNECTIONS)
        self._idle: list[SMTP] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._idle:
            self._idle.pop().close()

    async def send(
        self, sender: str, recipients: Sequence[str], mail: bytes, step: Step, idempotent: bool
    ) -> None:
        """To all of the recipients or to none, so that a retry gives nobody a second copy."""
        async with self._places:
            client = await self._kept() or self._new()
            at_stake = False
            try:
                if not client.is_connected:
                    await self._open(client)
                await client.mail(sender)
                for recipient in recipients:
                    await client.rcpt(recipient)
                if at_stake := not idempotent:
                    await step.point_of_no_return()
                await client.data(mail)
            except BaseException as error:
                client.close()
                if isinstance(error, SMTPException | OSError):
                    raise self._failure(error, at_stake) from None
                raise
            self._idle.append(client)

    async def _kept(self) -> SMTP | None:
        while self._idle:
            client, alive = self._idle.pop(), False
            try:
                with suppress(SMTPException, OSError):
                    alive = bool(await client.rset(timeout=_CHECK_SECONDS))
                    return client
            finally:
                if not alive:
                    client.close()
        return None

    def _new(self) -> SMTP:
        server = self._server
        # STARTTLS is used wherever it is offered, and the step's own timeout is the only one.
        return SMTP(
            hostname=server.host,
            port=server.port,
            use_tls=server.tls,
            tls_context=self._trust,
            timeout=None,
        )

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._server.ca_file)
        except OSError as error:
            raise ConfigError(f'"ca_file" cannot be read as certificates: {error}') from None

    async def _open(self, client: SMTP) -> None:
        await client.connect()
        if not self._server.user:
            return
        peer = client.get_transport_info("peername")[0]
        if not (client.get_transport_info("ssl_object") or is_this_machine(peer)):
            raise PermanentError(
                f"{self._name} offers no STARTTLS, so the password was not sent. "
                'If it takes TLS on a port of its own, write "smtps://".'
            )
        if client.is_ehlo_or_helo_needed:
            await client.ehlo()
        if not client.supports_extension("auth"):
            raise PermanentError(f"{self._name} takes no login. Leave out the user and password.")
        await client.login(self._server.user, self._server.password)

    def _failure(self, error: Exception, at_stake: bool) -> Exception:
        if isinstance(error, SMTPResponseException) and error.code >= 400:
            whom = f" for {error.recipient}" if hasattr(error, "recipient") else ""
            said = f"{self._name} answered {error.code}{whom}: {' '.join(error.message.split())}"
            return PermanentError(said) if error.code >= 500 else TemporaryError(said)
        if at_stake:
            return OutcomeUnknown(
                f"{self._name} did not confirm the mail, which may have been sent: {error}. "
                + UNKNOWN
            )
        for cause in (error, error.__cause__):
            if isinstance(cause, ssl.SSLCertVerificationError):
                return PermanentError(
                    f"the certificate of {self._name} is not trusted: {cause.verify_message}. "
                    'For an authority of your own, give "ca_file".'
                )
        return TemporaryError(f"{self._name} cannot be reached: {error}")


def is_this_machine(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
