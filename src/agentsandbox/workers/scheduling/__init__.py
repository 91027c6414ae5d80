"""The side of the process that holds a run."""
