"""The bearer token that a server asks of its callers."""

import hashlib
import hmac
from pathlib import Path

from agentsandbox.errors import InputError, Problem
from agentsandbox.modules.builtin.remote.protocol import is_usable_token
from agentsandbox.modules.environment import Variables
from agentsandbox.runtime.keys import HOW_TO_MAKE

_SHORTEST = 16


def read_token(variable: str, if_unset: str) -> str:
    """Raises `InputError` unless the variable holds a token that is fit for use."""
    token = Variables(Path.cwd(), secret=True).get(variable)
    if not token:
        raise InputError(Problem(f"{variable} is not set. {if_unset}", HOW_TO_MAKE))
    return usable_token(token, variable)


def usable_token(token: str, name: str) -> str:
    if len(token) < _SHORTEST or not is_usable_token(token):
        cause = f"{name} must be {_SHORTEST} or more printable ASCII characters."
        raise InputError(Problem(cause, HOW_TO_MAKE))
    return token


def bears(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    # Digests, so that the time taken does not tell the token's length either.
    return hmac.compare_digest(_digest(given), _digest(token)) and scheme.lower() == "bearer"


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="backslashreplace")).digest()
