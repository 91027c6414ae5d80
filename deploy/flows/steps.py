"""The workers import this file. Put your own modules in it, or import them here."""

import socket

from agentsandbox import module


@module
async def greet(name: str) -> dict[str, str]:
    return {"greeting": f"Hello, {name}", "worker": socket.gethostname()}
