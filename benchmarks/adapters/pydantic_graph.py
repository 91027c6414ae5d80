"""pydantic-graph. The count goes along the edges, and the texts are the run's state."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import pairwise
from typing import Any

from pydantic_graph import GraphBuilder, reduce_sum

from benchmarks.adapters import Place
from benchmarks.workloads import BLOB_SIZE, MESSAGE_SIZE, Run, random_text


def plus(amount: int) -> Callable[[Any], Any]:
    async def add(ctx: Any) -> int:
        return ctx.inputs + amount

    return add


async def say(ctx: Any) -> int:
    ctx.state.append(random_text(MESSAGE_SIZE))
    return len(ctx.state)


class Line:
    """A graph that begins with steps in a line. Each method finishes it in its own way."""

    def __init__(self, calls: Sequence[Any]) -> None:
        self.graph = graph = GraphBuilder(state_type=list, input_type=int, output_type=int)
        steps = [graph.step(call, node_id=f"n{position}") for position, call in enumerate(calls)]
        for edge in pairwise([graph.start_node, *steps]):
            graph.add_edge(*edge)
        self.first, self.last = steps[0], steps[-1]

    def ended(self) -> Any:
        self.graph.add_edge(self.last, self.graph.end_node)
        return self.graph.build()

    def repeated_below(self, limit: int) -> Any:
        graph = self.graph
        again = graph.match(int, matches=lambda count: count < limit).to(self.first)
        decision = graph.decision().branch(again).branch(graph.match(int).to(graph.end_node))
        graph.add(graph.edge_from(self.last).to(decision))
        return graph.build()

    def summed(self, calls: Sequence[Any], mapped: bool = False) -> Any:
        graph = self.graph
        steps = [graph.step(call, node_id=f"b{number}") for number, call in enumerate(calls)]
        fork, join = graph.edge_from(self.last), graph.join(reduce_sum, initial=0)
        graph.add((fork.map() if mapped else fork).to(*steps), graph.edge_from(*steps).to(join))
        graph.add_edge(join, graph.end_node)
        return graph.build()


def ready(graph: Any, texts: Sequence[str] = (), uncounted: int = 0) -> Run:
    async def run() -> int:
        state = list(texts)
        count = await graph.run(state=state, inputs=0, infer_name=False)
        return count - uncounted + sum(map(len, state))

    return run


class PydanticGraph:
    def chain(self, size: int) -> Run:
        return ready(Line([plus(1)] * size).ended())

    def loop(self, size: int) -> Run:
        return ready(Line([plus(1)] * 2).repeated_below(2 * size))

    def branches(self, size: int) -> Run:
        return ready(Line([plus(1)]).summed([plus(number) for number in range(size)]))

    def for_each(self, size: int) -> Run:
        async def count_up(ctx: Any) -> list[int]:
            return list(range(size))

        return ready(Line([count_up]).summed([plus(1)], mapped=True))

    def holding(self, size: int) -> Run:
        return ready(Line([plus(1)] * size).ended(), [random_text(BLOB_SIZE)])

    def appends(self, size: int) -> Run:
        return ready(Line([say]).repeated_below(size), uncounted=size)


@asynccontextmanager
async def connect(place: Place, variant: str) -> AsyncIterator[PydanticGraph]:
    yield PydanticGraph()
