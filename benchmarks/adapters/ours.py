"""AgentSandbox, through its public API, with the default retries, timeouts and limits."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import pairwise
from operator import itemgetter
from typing import Any

from agentsandbox import ModuleRegistry, Orchestrator
from benchmarks.adapters import Place, our_observers
from benchmarks.adapters import our_modules as modules
from benchmarks.workloads import BLOB_SIZE, Run, random_text

Node = dict[str, Any]
COUNT = itemgetter("count")


def in_line(nodes: list[Node]) -> list[Node]:
    named = [{"id": f"n{position}", **node} for position, node in enumerate(nodes)]
    for node, follower in pairwise(named):
        node["next"] = follower["id"]
    return named


def again_if(condition: str) -> Node:
    return {"type": "router", "config": {"rules": [{"condition": condition, "target": "n0"}]}}


class Ours:
    def __init__(self, place: Place, classes: bool, closing: AsyncExitStack) -> None:
        self.place = place
        self.classes = classes
        self.closing = closing

    def node(self, function: Callable[..., Any], **keys: Any) -> Node:
        target = modules.AS_CLASS[function] if self.classes else function
        return {"type": ModuleRegistry.name_of(target), **keys}

    def ready(
        self,
        nodes: list[Node],
        given: dict[str, Any],
        answer: Callable[[Any], int] = COUNT,
        **keys: Any,
    ) -> Run:
        orchestrator = Orchestrator({"name": "benchmark", "modules": nodes, **keys}, self.place.url)
        self.closing.push_async_callback(orchestrator.close)

        async def run() -> int:
            return answer(await orchestrator.run(given))

        return run

    def chain(self, size: int) -> Run:
        return self.ready(in_line([self.node(modules.increment)] * size), {"count": 0})

    def loop(self, size: int) -> Run:
        step = self.node(modules.increment)
        nodes = in_line([step, step, again_if(f"count < {2 * size}")])
        return self.ready(nodes, {"count": 0}, max_passes=size)

    def branches(self, size: int) -> Run:
        branches = [
            self.node(modules.contribute, id=f"b{number}", config={"number": number}, next="join")
            for number in range(1, size + 1)
        ]
        source = self.node(modules.increment, id="source", next=[each["id"] for each in branches])
        nodes = [source, *branches, self.node(modules.add_up, id="join")]
        return self.ready(nodes, {"count": 0}, reducers={"parts": "append"})

    def for_each(self, size: int) -> Run:
        nodes = [
            self.node(modules.count_up, config={"size": size}),
            self.node(modules.successor, for_each="{{ numbers }}", output_to_context="parts"),
            self.node(modules.add_up),
        ]
        return self.ready(in_line(nodes), {})

    def holding(self, size: int) -> Run:
        return self.ready(
            in_line([self.node(modules.increment)] * size),
            {"count": 0, "blob": random_text(BLOB_SIZE)},
            lambda context: context["count"] + len(context["blob"]),
        )

    def appends(self, size: int) -> Run:
        return self.ready(
            in_line([self.node(modules.say), again_if(f"messages | length < {size}")]),
            {"messages": []},
            lambda context: sum(map(len, context["messages"])),
            max_passes=size,
            reducers={"messages": "append"},
        )

    def templated(self, size: int) -> Run:
        step = self.node(modules.increment_with_note, config={"note": "Step {{ count }}"})
        return self.ready(in_line([step] * size), {"count": 0})

    def validated(self, size: int) -> Run:
        given = {"count": 0, "order": {"customer": "Ada", "quantity": 1, "price": 9.5}}
        return self.ready(in_line([self.node(modules.increment_by_order)] * size), given)

    def threaded(self, size: int) -> Run:
        return self.ready(in_line([self.node(modules.increment_in_thread)] * size), {"count": 0})

    def routed(self, size: int) -> Run:
        nodes = [self.node(modules.increment, id=f"n{size - 1}")]
        for position in reversed(range(size - 1)):
            rules = [
                {"condition": "count > 0 and status == 'open'", "target": f"n{position + 1}"},
                {"default": f"n{size - 1}"},
            ]
            nodes.append({"id": f"r{position}", "type": "router", "config": {"rules": rules}})
            nodes.append(self.node(modules.increment, id=f"n{position}", next=f"r{position}"))
        return self.ready(nodes[::-1], {"count": 0, "status": "open"})

    def nested(self, size: int) -> Run:
        customer = {"name": "Ada", "address": {"city": "London", "street": "12 Square"}}
        lines = [{"sku": f"A-{number}", "quantity": 0, "tags": ["new"]} for number in range(10)]
        return self.ready(
            in_line([self.node(modules.increment_in_record)] * size),
            {"order": {"customer": customer, "lines": lines}},
            lambda context: context["order"]["lines"][-1]["quantity"],
        )

    def secret(self, size: int) -> Run:
        os.environ["BENCHMARK_KEY"] = modules.KEY
        step = self.node(modules.increment_with_key, config={"key": "{{ secrets.BENCHMARK_KEY }}"})
        return self.ready(in_line([step] * size), {"count": 0})

    def logged(self, size: int) -> Run:
        return our_observers.logged(self.chain(size), self.closing)

    def metered(self, size: int) -> Run:
        return our_observers.metered(self.chain(size))

    def traced(self, size: int) -> Run:
        return our_observers.traced(self.chain(size), self.place.service)

    def agent(self, size: int) -> Run:
        config = {
            "base_url": self.place.service,
            "model": "scripted",
            "prompt": f"Count to {size}",
            "tools": [self.node(modules.add_one, name="add_one")],
            "max_turns": size + 1,
        }
        node = {"id": "agent", "type": "agent", "config": config}
        return self.ready([node], {}, lambda context: int(context["agent_output"]))


@asynccontextmanager
async def connect(place: Place, variant: str) -> AsyncIterator[Ours]:
    async with AsyncExitStack() as closing:
        yield Ours(place, variant == "classes", closing)
