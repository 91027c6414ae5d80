"""Steps that make and use secrets which no variable holds."""

import os
import signal
from hashlib import sha256
from pathlib import Path

from pydantic import SecretStr

from agentsandbox import PermanentError, module


@module
async def login(user: str):
    return {"session": f"planted-session-{user}"}


@module
async def use(token: SecretStr):
    return sha256(token.get_secret_value().encode()).hexdigest()


@module
async def use_session(session: SecretStr):
    if Path("kill").exists():
        Path("kill").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    if Path("broken").exists():
        raise PermanentError(f"refused {session.get_secret_value()}")
    return {"echoed": session.get_secret_value()}
