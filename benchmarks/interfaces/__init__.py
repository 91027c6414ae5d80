"""Whole jobs through Python, the command line and a server, at a usual size and ten times that."""
