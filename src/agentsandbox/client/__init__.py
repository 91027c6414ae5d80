"""A client of the HTTP API, on the standard library. It needs no extra."""
