"""An agent's tools. A scheduler may have them too, but need not."""

import os
from pathlib import Path

from pydantic import BaseModel, SecretStr

from agentsandbox import Template, module


@module
def refund(order: str, token: SecretStr, note: str, limit: int = 5) -> str:
    """Refund an order."""
    return f"{order} {len(token.get_secret_value())} {note} {limit}"


@module
def read_note(file: Path) -> str:
    """Read a note."""
    return file.read_text()


class Address(BaseModel):
    city: str


@module("v2.ship" if os.environ.get("WITH_V2") else "v1.ship")
def ship(to: Address, input_data: int, query: Template) -> dict:
    """Send a parcel.

    Args:
        to: Where it goes.
    """
    sent = f"{input_data} to {to.city}{' anew' * bool(os.environ.get('WITH_V2'))}"
    return {"sent": sent, "parts": query.parts, "routed_to": "nowhere"}
