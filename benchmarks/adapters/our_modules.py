"""The steps of AgentSandbox's workloads, as functions and as classes."""

from typing import Any

from pydantic import BaseModel, SecretStr

from agentsandbox import BaseModule
from benchmarks.workloads import MESSAGE_SIZE, random_text

KEY = random_text(40)


async def increment(count: int) -> dict[str, int]:
    return {"count": count + 1}


async def count_up(size: int) -> dict[str, list[int]]:
    return {"numbers": list(range(size))}


async def contribute(number: int) -> dict[str, list[int]]:
    return {"parts": [number]}


async def successor(item: int) -> int:
    return item + 1


async def add_up(parts: list[int]) -> dict[str, int]:
    return {"count": sum(parts)}


async def say() -> dict[str, list[str]]:
    return {"messages": [random_text(MESSAGE_SIZE)]}


class Increment(BaseModule):
    async def execute(self, input_data: Any = None) -> dict[str, int]:
        return {"count": self.context["count"] + 1}


class CountUp(BaseModule):
    async def execute(self, input_data: Any = None) -> dict[str, list[int]]:
        return {"numbers": list(range(self.config["size"]))}


class Contribute(BaseModule):
    async def execute(self, input_data: Any = None) -> dict[str, list[int]]:
        return {"parts": [self.config["number"]]}


class Successor(BaseModule):
    async def execute(self, input_data: Any = None) -> int:
        return self.context["item"] + 1


class AddUp(BaseModule):
    async def execute(self, input_data: Any = None) -> dict[str, int]:
        return {"count": sum(self.context["parts"])}


class Say(BaseModule):
    async def execute(self, input_data: Any = None) -> dict[str, list[str]]:
        return {"messages": [random_text(MESSAGE_SIZE)]}


AS_CLASS = {
    increment: Increment,
    count_up: CountUp,
    contribute: Contribute,
    successor: Successor,
    add_up: AddUp,
    say: Say,
}


class Order(BaseModel):
    customer: str
    quantity: int
    price: float


async def increment_by_order(count: int, order: Order) -> dict[str, int]:
    return {"count": count + order.quantity}


async def increment_with_note(count: int, note: str) -> dict[str, int]:
    # A note that was not rendered spoils the answer.
    return {"count": count + ("{" not in note)}


async def increment_with_key(count: int, key: SecretStr) -> dict[str, int]:
    return {"count": count + (key.get_secret_value() == KEY)}


async def increment_in_record(order: dict[str, Any]) -> dict[str, Any]:
    order["lines"][-1]["quantity"] += 1
    return {"order": order}


async def add_one(count: int) -> int:
    """Add one."""
    return count + 1


def increment_in_thread(count: int) -> dict[str, int]:
    return {"count": count + 1}
