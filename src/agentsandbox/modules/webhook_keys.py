"""The keys of Standard Webhooks, for signing and for checking."""

from base64 import b64decode

from agentsandbox.errors import ConfigError


def signing_key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        if key := b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise ConfigError(
        'a webhook\'s secret is "whsec_" and then Base64, as from: openssl rand -base64 32'
    )
