"""Listing and calling a server's tools. The SDK is imported when the first server is needed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agentsandbox.modules.builtin.extras import loaded
from agentsandbox.modules.builtin.mcp.config import ServerConfig
from agentsandbox.modules.builtin.mcp.endpoints import endpoint_of
from agentsandbox.modules.step import Step
from agentsandbox.values import to_json

if TYPE_CHECKING:
    from agentsandbox.modules.builtin.mcp.pool import Pool


async def list_tools(server: ServerConfig, step: Step) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `input_schema`."""
    async with (await _pool(step)).checked(endpoint_of(server, step.folder)) as connection:
        return [
            {"name": it.name, "description": it.description or "", "input_schema": it.input_schema}
            for it in connection.tools.values()
        ]


async def call_tool(
    server: ServerConfig, name: str, arguments: Mapping[str, Any], step: Step
) -> Any:
    """The structured content, else the text, else the blocks of content as dicts.

    A call that may write passes the step's point of no return. A tool's own error is a
    `PermanentError`.
    """
    pool, endpoint = await _pool(step), endpoint_of(server, step.folder)
    plain = to_json(dict(arguments))
    # A write must not be the request that finds a connection dead: its outcome would be unknown.
    harmless = pool.is_repeatable(endpoint, name, server.idempotent)
    async with (pool.lent if harmless else pool.checked)(endpoint) as connection:
        connection.require(name)
        repeatable = connection.is_repeatable(name, server.idempotent)
        if not repeatable:
            await step.point_of_no_return()
        return await connection.call(name, plain, repeatable, step.emit)


async def _pool(step: Step) -> "Pool":
    pools = await loaded(f"{__package__}.pool", "An MCP server", "mcp")
    pool: Pool = step.resource("agentsandbox.mcp", pools.Pool)
    return pool
