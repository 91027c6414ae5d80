"""The side of a worker."""
