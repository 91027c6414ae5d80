"""Why a step has failed, in the words of the run's errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, eq=False)
class Failure:
    type: str
    messages: Sequence[str]
    """One for each error of the run that it stands for."""
    traceback: str = ""
    origins: Sequence[tuple[str, float]] = ()
    """The path and time of each `Failed` event behind it."""

    @property
    def message(self) -> str:
        more = len(self.messages) - 1
        return f"{self.messages[0]} (and {more} more)" if more else self.messages[0]

    def under(self, name: str) -> Failure:
        messages = [f"{name}: {text}" for text in self.messages]
        return Failure(self.type, messages, self.traceback, self.origins)

    @staticmethod
    def of(error: Exception) -> Failure:
        return Failure(type(error).__name__, [str(error)])

    @staticmethod
    def together(failures: Sequence[Failure]) -> Failure:
        # One failure on a racing branch, or one collision, can reach several joins.
        messages = list({text: None for failure in failures for text in failure.messages})
        origins = list({origin: None for failure in failures for origin in failure.origins})
        return Failure(failures[0].type, messages, failures[0].traceback, origins)
