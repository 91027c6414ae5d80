"""What is measured: each workload's size, its right answer and its goal."""

import asyncio
import secrets
from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

BLOB_SIZE = 1_000_000
MESSAGE_SIZE = 1_000
SHORT_CHAIN = 4

Answer = int | Callable[[], int]
"""One that takes time to find out is a function, which is called after the clock has stopped."""

Run = Callable[[], Awaitable[Answer]]
"""Starts a fresh run of a graph that is already built, and gives its answer."""


def random_text(size: int) -> str:
    """Random, so that a store cannot compress it away."""
    return b64encode(secrets.token_bytes(size * 3 // 4 + 1))[:size].decode()


def unique_name() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True, slots=True)
class Workload:
    """An adapter builds it in a method of the same name, which takes the size."""

    title: str
    """With a place for the size."""
    size: int
    steps: Callable[[int], int] = lambda n: n
    """Steps that do the work. A router or a gate costs time, but is not counted."""
    answer: Callable[[int], int] = lambda n: n
    memory_goal: float = 0
    durable_goal: float = 0

    def goal(self, store: str) -> float:
        """How many times faster than the fastest peer AgentSandbox is meant to be."""
        return self.memory_goal if store == "memory" else self.durable_goal


def _sum_to(n: int) -> int:
    return n * (n + 1) // 2


# Those that write the most come last, so that the others do not find a swollen store.
COMPARED = {
    # Steps in a line, each adding 1.
    "chain": Workload("chain of {:,}", 1000, memory_goal=2.5, durable_goal=1.5),
    # A cycle of two steps, each adding 1.
    "loop": Workload("loop of {:,} passes", 500, lambda n: 2 * n, lambda n: 2 * n, 2, 1.5),
    # A source, branches that give 1 to n, and a join that sums them.
    "branches": Workload("{:,} declared branches", 1000, lambda n: n + 2, _sum_to, 4, 10),
    # The same, with one step mapped over a list that is made during the run.
    "for_each": Workload("`for_each` over {:,}", 1000, lambda n: n + 2, _sum_to, 6, 10),
    # Short chains, all started together.
    "runs": Workload(
        "{:,} runs at once", 500, lambda n: SHORT_CHAIN * n, lambda n: SHORT_CHAIN * n, 2.5, 4
    ),
    # A chain whose state holds a text that no step touches.
    "holding": Workload("chain of {:,} holding 1 MB", 200, int, lambda n: n + BLOB_SIZE, 2.5, 5),
    # A cycle of one step, which appends a message.
    "appends": Workload("{:,} appends of 1 kB", 500, int, lambda n: n * MESSAGE_SIZE, 2, 4),
}

FEATURES = {
    "templated": Workload("templated config", 1000),
    "validated": Workload("validated model parameter", 1000),
    "threaded": Workload("sync function", 1000),
    "routed": Workload("a router after each step", 1000),
    "nested": Workload("a nested record, read and changed", 1000),
    "secret": Workload("a secret in the config", 1000),
    "logged": Workload("JSON logs to a file", 1000),
    "metered": Workload("Prometheus metrics", 1000),
    "traced": Workload("traces over OTLP/HTTP", 1000),
}
"""Chains that differ from `chain` in one feature."""

# In each turn the model calls a tool that adds 1. Then it is asked once more, and gives the sum.
AGENT = Workload("{:,} turns", 200, durable_goal=2)

WORKLOADS = COMPARED | FEATURES | {"agent": AGENT}

LANGGRAPH_GOALS = {"memory": 10, "sqlite": 10, "postgresql": 5}
"""For the geometric mean, over `COMPARED`, of LangGraph's time divided by ours."""


def build(adapter: object, name: str, size: int) -> Run:
    if name != "runs":
        return getattr(adapter, name)(size)
    short = build(adapter, "chain", SHORT_CHAIN)

    async def together() -> int:
        return sum(await asyncio.gather(*(short() for _ in range(size))))

    return together


def check(name: str, size: int, answer: Answer) -> None:
    answer = answer() if callable(answer) else answer
    expected = WORKLOADS[name].answer(size)
    if answer != expected:
        raise ValueError(f"{name} of size {size} gave {answer!r}, and should give {expected}")
