"""The MCP client, and `mcp_tool`."""

from typing import Any

from pydantic import Field

from agentsandbox.modules.builtin.mcp.client import call_tool, list_tools
from agentsandbox.modules.builtin.mcp.config import ServerConfig
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step

__all__ = ["ServerConfig", "call_tool", "list_tools"]


class ToolConfig(ServerConfig):
    tool: str = Field(min_length=1)
    """The tool's name on the server."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """What the tool is given."""


@module("mcp_tool", merge=False)
async def mcp_tool(config: ToolConfig, step: Step) -> Any:
    """Call one tool of an MCP server, and give its structured content, or else its text."""
    return await call_tool(config, config.tool, config.arguments, step)
