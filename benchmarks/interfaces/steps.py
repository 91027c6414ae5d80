"""The modules of the pipelines in `shapes.py`. It is copied beside them."""

from pathlib import Path

from pydantic import BaseModel

from agentsandbox import PermanentError, module


class Line(BaseModel):
    name: str
    tags: dict[str, list[int]]


class Order(BaseModel):
    lines: list[Line]


@module
async def total(numbers: list[int]) -> int:
    return (sum(numbers) + 1) % 1009


@module
async def amend(order: Order, count: int) -> dict[str, object]:
    order.lines[count % len(order.lines)].tags["seen"][0] += 1
    return {"order": order.model_dump(), "count": count + 1}


@module
async def measure(text: str, fragile: bool = False) -> dict[str, object]:
    if fragile and not Path("mended").exists():
        raise PermanentError("not mended yet")
    return {"length": len(text), "parts": {"ends": [{"first": text[0]}, {"last": text[-1]}]}}
