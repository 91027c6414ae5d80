"""The server: an HTTP API over a catalog of pipelines, and the keeper of their runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentsandbox.server.app import Server
    from agentsandbox.server.catalog import Policy
    from agentsandbox.server.limits import Limits

__all__ = ["Limits", "Policy", "Server"]

_HOMES = {"Limits": "limits", "Policy": "catalog", "Server": "app"}


def __getattr__(name: str) -> Any:
    """On first use, since the tokens and the catalog need no web framework."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agentsandbox.errors import InputError
    from agentsandbox.modules.builtin.extras import lacking_extra

    if lacks := lacking_extra("The server", "server"):
        raise InputError(*lacks)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
