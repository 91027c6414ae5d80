"""Keeps `1.200` from being read as 1.2 in a table that writes its decimals after commas."""

from collections.abc import Mapping
from typing import Any

from agentsandbox.definition import PipelineSpec
from agentsandbox.definition.scalars import show
from agentsandbox.errors import InputError, Problem
from agentsandbox.values.numerals import read_with, readings


class DecimalMarks:
    def __init__(self, spec: PipelineSpec) -> None:
        kinds = {name: each.type.removesuffix("?") for name, each in spec.inputs.items()}
        self._names = [name for name, kind in kinds.items() if kind in ("float", "decimal")]
        self._with_comma = self._doubtful = ""

    def note(self, row: Mapping[str, Any]) -> None:
        """Raises `InputError` at a row that, with those before it, has shown both."""
        for name in self._names:
            if type(cell := row.get(name)) is not str:
                continue
            if "," in cell and not read_with(".", cell):
                self._with_comma = cell
            elif cell.rstrip()[-4:-3] == "." and len(readings(cell)) > 1:
                self._doubtful = cell
        if self._with_comma and self._doubtful:
            doubtful, self._doubtful = show(self._doubtful), ""
            cause = f"{doubtful} is ambiguous, since {show(self._with_comma)} has a decimal comma."
            raise InputError(Problem(cause, "Write numbers with no mark between thousands."))
