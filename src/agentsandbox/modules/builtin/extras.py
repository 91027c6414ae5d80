"""Whether the optional libraries of a connector are installed."""

import asyncio
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from agentsandbox.errors import ConfigError, Problem, needs_extra

_LIBRARIES = {
    "grpc": ("grpc", "grpc_health"),
    "http": ("aiohttp",),
    "llm": ("aiohttp", "jsonschema", "regex"),
    "mail": ("aiosmtplib",),
    "mcp": ("mcp", "regex"),
    "server": ("fastapi", "prometheus_client", "uvicorn"),
    "sql": ("sqlalchemy",),
    "transformers": ("torch", "transformers"),
    "xlsx": ("openpyxl",),
}
_loaded: dict[str, Any] = {}


def lacking_extra(what: str, extra: str, *drivers: str) -> list[Problem]:
    """The problem to report if `what` lacks the extra, or one of these libraries in it."""
    complete = all(map(_is_installed, (*_LIBRARIES[extra], *drivers)))
    return [] if complete else [Problem(needs_extra(what, extra))]


async def loaded(module: str, what: str, extra: str) -> Any:
    """Imports in a thread, since other steps must go on while a large library loads."""
    if module not in _loaded:
        for problem in lacking_extra(what, extra):
            raise ConfigError(str(problem))
        _loaded[module] = await asyncio.to_thread(import_module, module)
    return _loaded[module]


@cache
def _is_installed(library: str) -> bool:
    return find_spec(library) is not None
