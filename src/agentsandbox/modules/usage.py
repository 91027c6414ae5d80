"""What a paid call used, and what such calls add up to."""

import math
from dataclasses import dataclass

from agentsandbox.errors import DataError


@dataclass(frozen=True, slots=True)
class Usage:
    """One call to a model, for `step.spend`."""

    model: str
    """The model that was asked for."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In the currency of the budget. None if the price is not known, and 0 if it is free."""
    provider: str = ""
    response_model: str = ""
    """The model that replied, as it names itself."""
    finish_reason: str = ""

    def __post_init__(self) -> None:
        # A negative amount would refill the budget, and a NaN would keep it from ever running out.
        for name in ("input_tokens", "output_tokens"):
            if type(count := getattr(self, name)) is not int or not 0 <= count < 2**53:
                raise DataError(f"Usage: {name} must be a whole number from 0, not {count!r}.")
        cost = self.cost
        if cost is not None and (type(cost) not in (int, float) or not 0 <= cost < math.inf):
            raise DataError(f"Usage: cost must be None or a float from 0, not {cost!r}.")
        for name in ("model", "provider", "response_model", "finish_reason"):
            if type(text := getattr(self, name)) is not str:
                raise DataError(f"Usage: {name} must be text, not {text!r}.")
