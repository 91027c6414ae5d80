from typing import Literal

from agentsandbox import module

NIGHTLY = {"Oslo": 160, "Rome": 110, "Porto": 85}


@module
def hotel_price(city: Literal["Oslo", "Rome", "Porto"], nights: int) -> int:
    """The price of a stay, in euros."""
    return NIGHTLY[city] * nights


@module
def total(amounts: list[float]) -> float:
    """The sum of some amounts."""
    return sum(amounts)
