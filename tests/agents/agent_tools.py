"""The tools of the tests. `made` lists the calls of this process."""

import asyncio
import os
from dataclasses import dataclass
from typing import Literal

from pydantic import SecretStr

from agentsandbox import BaseModule, ModuleConfig, ModuleRegistry, PermanentError, Step, module
from agentsandbox.templates import Template

NOT_GIVEN = object()


def note(step, *call):
    step.resource("made", list).append(call)


@dataclass
class Address:
    city: str


@module
async def add(a: int, b: int, step: Step) -> int:
    """Add two numbers."""
    note(step, "add", a, b)
    return a + b


@module
async def refund(order: str, amount: float, step: Step, account: str = "main") -> dict:
    """Pay money back.

    Args:
        order: The order's id,
            as on the receipt.
        amount (float): In euros.
        account: Where it comes from.
    """
    note(step, "refund", order, amount, account)
    return {"refunded": amount, "routed_to": "nowhere"}


@module
def ship(
    to: Address, speed: Literal["slow", "fast"] = "slow", token: SecretStr | None = None
) -> str:
    """Send {{ a parcel }}.

    :param to: Where it goes.
    """
    return f"{to.city} {speed}"


@module
def defaults(customer: str = "nobody", index: int = -1, errors=NOT_GIVEN) -> list:
    return [customer, index, errors is NOT_GIVEN, os.getpid()]


@module
async def echo(input_data: str) -> str:
    return input_data


@module
async def marked(text: Template) -> list:
    return [text.parts, text.values]


@module
async def broken(kind: str, step: Step) -> None:
    note(step, "broken", kind)
    if kind in ("write", "refused"):
        await step.point_of_no_return()
    if kind == "slow":
        await asyncio.sleep(60)
    raise (PermanentError if kind == "refused" else OSError)(f"it is {kind}")


@module
async def meet(step: Step) -> str:
    """Ends only when two calls are under way."""
    await step.resource(f"barrier {step.run_id}", lambda: asyncio.Barrier(2)).wait()
    return "met"


@module
async def leak(step: Step, padding: int = 0) -> str:
    return "x" * padding + step.secrets["TOOL_KEY"] + "y" * padding


class CountConfig(ModuleConfig):
    times: int = 1
    """How often."""


@ModuleRegistry.register("count")
class Count(BaseModule):
    """Repeat a text."""

    config_model = CountConfig

    async def execute(self, input_data=None):
        self.context["log"] = ["from a tool"]
        return f"{self.context['customer']}: {input_data * self.config['times']}"
