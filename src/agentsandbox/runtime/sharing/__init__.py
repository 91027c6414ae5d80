"""Limits that hold across runs and processes, kept in the store's entries."""
