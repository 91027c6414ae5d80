"""An agent's tools. Its scheduler imports them too, to describe them to the model."""

from pathlib import Path

from pydantic import SecretStr

from agentsandbox import module


@module
def refund(order: str, token: SecretStr, note: str, limit: int = 5) -> str:
    """Refund an order."""
    return f"{order} {len(token.get_secret_value())} {note} {limit}"


@module
def read_note(file: Path) -> str:
    """Read a note."""
    return file.read_text()
