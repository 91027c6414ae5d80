"""Offers pipelines as tools to MCP clients."""
