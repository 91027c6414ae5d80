"""The last merge of a key's parallel writes, from which the next one may go on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from agentsandbox.engine.history import History, Slices, writes_in
from agentsandbox.engine.writes import Write

_Source = Sequence[tuple[Write, Write, int]]
"""The first write, the last write and the length of each slice. Positions shift, and these stay."""


@dataclass(slots=True)
class Merge:
    source: _Source = ()
    value: Any = None
    writes: list[Write] = field(default_factory=list)
    """For a key with no reducer, those that were merged, less some that were overwritten."""

    def note(self, history: History, slices: Slices) -> None:
        self.source = _source(history, slices)

    def is_of(self, history: History, slices: Slices) -> bool:
        return self.source == _source(history, slices)

    def added(self, history: History, slices: Slices) -> list[Write]:
        """The writes in the slices that it lacks, if they begin with all that it holds."""
        if len(self.source) != 1 or not self.begins(slices):
            return []
        first, last, known = self.source[0]
        if history[0] is not first or history[known - 1] is not last:
            return []
        return writes_in(history, [(known, slices[0][1]), *slices[1:]])

    def begins(self, slices: Slices) -> bool:
        """Whether the slices begin with as many writes as it holds."""
        return bool(slices) and slices[0][0] == 0 and slices[0][1] >= self.source[0][2]


def _source(history: History, slices: Slices) -> _Source:
    return [(history[start], history[stop - 1], stop - start) for start, stop in slices]
