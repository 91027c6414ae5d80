"""`four_steps.yaml` as a LangGraph script, which imports no more than it needs."""

import asyncio
import json
import sys
from typing import TypedDict

# Other peers bring these, and httpx would then spend time on importing them.
sys.modules.update(click=None, pygments=None, rich=None)

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver  # noqa: E402
from langgraph.graph import START, StateGraph  # noqa: E402


class Count(TypedDict):
    count: int


async def count_one(state: Count) -> Count:
    return {"count": state["count"] + 1}


async def main() -> None:
    steps = [(name, count_one) for name in ("first", "second", "third", "fourth")]
    graph = StateGraph(Count).add_sequence(steps).add_edge(START, "first")
    async with AsyncSqliteSaver.from_conn_string("runs.db") as saver:
        compiled = graph.compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "only"}}
        print(json.dumps(await compiled.ainvoke({"count": 0}, config, durability="sync")))


if __name__ == "__main__":
    asyncio.run(main())
