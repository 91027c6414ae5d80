"""Checks who sent a webhook, and finds the id that its repeats have in common."""

import hashlib
import hmac
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence

from agentsandbox.errors import AgentSandboxError
from agentsandbox.modules.webhook_keys import signing_key
from agentsandbox.runtime import clock

_STANDARD = ("webhook-id", "webhook-timestamp", "webhook-signature")
_GITHUB = "x-hub-signature-256"


class BadSignature(AgentSandboxError):
    """A webhook's signature is missing, wrong or too old."""


def standard_id(
    secrets: Sequence[str], tolerance: float, headers: Mapping[str, str], body: bytes
) -> bytes:
    """As the Standard Webhooks specification says. `headers` have their names in lower case."""
    name, seconds, signatures = (_header(headers, each) for each in _STANDARD)
    if not re.fullmatch(rb"[0-9]{1,15}", seconds) or abs(clock.now() - int(seconds)) > tolerance:
        cause = f"is not within {tolerance:g} s of the server's time"
        raise BadSignature(f'"webhook-timestamp" {cause}. Sign each attempt anew, in seconds.')
    signed = b".".join([name, seconds, body])
    right = [b"v1," + b64encode(hmac.digest(signing_key(it), signed, "sha256")) for it in secrets]
    _compare(signatures.split(), right)
    return name


def github_id(secrets: Sequence[str], headers: Mapping[str, str], body: bytes) -> bytes:
    """GitHub signs only the body, so a delivery's own id could be changed to replay it."""
    digests = (hmac.digest(secret.encode(), body, "sha256") for secret in secrets)
    _compare([_header(headers, _GITHUB)], [f"sha256={it.hex()}".encode() for it in digests])
    return hashlib.sha256(body).digest()


def _header(headers: Mapping[str, str], name: str) -> bytes:
    if not (value := headers.get(name, "").strip()):
        raise BadSignature(f'The header "{name}" is missing. Sign the request.')
    # Servers decode headers as Latin-1, so this gives the bytes that were signed.
    return value.encode("latin-1", "replace")


def _compare(given: Sequence[bytes], right: Sequence[bytes]) -> None:
    if not any(hmac.compare_digest(one, other) for one in given for other in right):
        raise BadSignature("The signature is wrong. Sign the exact body, with the same secret.")
