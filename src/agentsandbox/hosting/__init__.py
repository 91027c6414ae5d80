"""Serves modules to `remote` nodes, over HTTP and gRPC, and pipelines to MCP clients."""
