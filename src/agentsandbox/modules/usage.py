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
    cached_tokens: int = 0
    """Of `input_tokens`, those that the server had cached."""
    estimated: bool = False
    """Whether the tokens are a guess, since the server did not count them."""

    def __post_init__(self) -> None:
        # A negative amount would refill the budget, and a NaN would keep it from ever running out.
        for name in ("input_tokens", "output_tokens", "cached_tokens"):
            if type(count := getattr(self, name)) is not int or not 0 <= count < 2**53:
                raise DataError(f"Usage: {name} must be a whole number from 0, not {count!r}.")
        cost = self.cost
        if cost is not None and (type(cost) not in (int, float) or not 0 <= cost < math.inf):
            raise DataError(f"Usage: cost must be None or a float from 0, not {cost!r}.")
        for name in ("model", "provider", "response_model", "finish_reason"):
            if type(text := getattr(self, name)) is not str:
                raise DataError(f"Usage: {name} must be text, not {text!r}.")


@dataclass(frozen=True, slots=True)
class Spending:
    """The sum of some calls. It is false if there were none."""

    calls: int = 0
    tokens: int = 0
    """Input and output together, as a budget counts them."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    """Of the calls that had a price."""
    unpriced: int = 0
    """How many calls used tokens and had no price."""

    @classmethod
    def of(cls, input_tokens: int, output_tokens: int, cost: float | None) -> "Spending":
        """One call."""
        tokens = input_tokens + output_tokens
        unpriced = int(cost is None and tokens > 0)
        return cls(1, tokens, input_tokens, output_tokens, cost or 0, unpriced)

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(
            self.calls + other.calls,
            self.tokens + other.tokens,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            # Or ten calls of 0.1 would leave room in a budget of 1 for an eleventh.
            round(self.cost + other.cost, 12),
            self.unpriced + other.unpriced,
        )

    def __bool__(self) -> bool:
        return self.calls > 0


NOTHING = Spending()


def spell_cost(cost: float) -> str:
    """With no exponent, and with enough digits that a small cost is not shown as none."""
    whole, _, rest = f"{cost:.{6 if cost >= 1e-4 else 12}f}".partition(".")
    return f"{whole}.{rest.rstrip('0'):0<2}"
