"""Whether the optional libraries of a connector are installed."""

from functools import cache
from importlib.util import find_spec

from agentsandbox.errors import Problem, needs_extra

_LIBRARIES = {
    "grpc": ("grpc", "grpc_health"),
    "http": ("aiohttp",),
    "llm": ("aiohttp", "jsonschema"),
    "mail": ("aiosmtplib",),
    "mcp": ("mcp",),
    "server": ("fastapi", "prometheus_client", "uvicorn"),
    "sql": ("sqlalchemy",),
}


def lacking_extra(what: str, extra: str, *drivers: str) -> list[Problem]:
    """The problem to report if `what` lacks the extra, or one of these libraries in it."""
    complete = all(map(_is_installed, (*_LIBRARIES[extra], *drivers)))
    return [] if complete else [Problem(needs_extra(what, extra))]


@cache
def _is_installed(library: str) -> bool:
    return find_spec(library) is not None
