"""Where a server is, and whether a token may go there."""

import ipaddress
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from agentsandbox.errors import InputError, Problem
from agentsandbox.modules.environment import Variables

TOKEN, ALLOW_HTTP = "AGENTSANDBOX_TOKEN", "AGENTSANDBOX_ALLOW_HTTP"
HOW_TO_GET = "An admin makes one with: agentsandbox token create NAME --role run"

_VISIBLE = re.compile(r"[!-~]+")


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    tls: bool
    host: str
    port: int
    prefix: str
    """The path that the server is mounted under."""
    durable: bool = True
    """A run outlives the command, whatever the server's store."""

    @classmethod
    def parse(cls, given: str) -> "Address":
        """Raises `InputError`, which does not repeat the address, since a token may be in it."""
        if re.search("[@?#]", given):
            cause = "a server's address cannot have a user, a password, a query or a fragment."
            raise InputError(Problem(cause, f"Leave it out. The token goes in {TOKEN}."))
        try:
            parts = urlsplit(url := given.rstrip("/"))
            tls, host = parts.scheme == "https", parts.hostname or ""
            port = parts.port or (443 if tls else 80)
            if not (parts.scheme in ("http", "https") and host.encode("idna")):
                raise ValueError
            if not _VISIBLE.fullmatch(url):
                raise ValueError
        except ValueError:
            remedy = "Write it like http://127.0.0.1:8000 or https://example.com/flows."
            raise InputError(Problem("the server's address is not a valid URL.", remedy)) from None
        if not (tls or _is_loopback(host) or host in _allowed_hosts()):
            cause = f"the token would travel unencrypted to {host}, so nothing was sent."
            remedy = f"Use https://. If you trust the network, set {ALLOW_HTTP}={host}"
            raise InputError(Problem(cause, remedy))
        return cls(url, tls, host, port, parts.path)


def read_token() -> str:
    """From then on it is masked, as any secret is."""
    token = Variables(Path.cwd(), secret=True).get(TOKEN, "").strip()
    if not token:
        raise InputError(Problem(f"a server needs a token, and {TOKEN} is not set.", HOW_TO_GET))
    if not (token.isascii() and token.isprintable()):
        raise InputError(Problem(f"{TOKEN} has a character that no token has.", "Copy it again."))
    return token


def _allowed_hosts() -> list[str]:
    return [host.strip().lower() for host in os.environ.get(ALLOW_HTTP, "").split(",")]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
