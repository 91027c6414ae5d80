"""For a module that builds a credential of its own, or that quotes text which may hold one."""

from agentsandbox.observe import redaction
from agentsandbox.observe.redaction import MASK as MASK


def mark_secret(value: str) -> None:
    """From now on this process masks the value, as it does one from `step.secrets`."""
    redaction.mark(value)


def mask_secrets(text: str) -> str:
    """The text with `***` for each known secret. Call it before you cut or change the text."""
    masked: str = redaction.without_secrets(text)
    return masked
