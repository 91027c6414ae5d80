"""The server: an HTTP API over a catalog of pipelines, and the keeper of their runs."""
