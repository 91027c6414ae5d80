"""Holds a definition that is not the operator's to what the operator has granted."""
