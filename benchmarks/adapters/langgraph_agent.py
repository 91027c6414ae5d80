"""LangGraph's prebuilt agent, with langchain-openai and `durability="sync"`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from langchain.agents import AgentState, create_agent
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel

from benchmarks.adapters import Place, langgraph
from benchmarks.workloads import Run, unique_name


class State(AgentState):
    # Faster than its default, which saves the whole history at every step.
    messages: Annotated[list[Any], DeltaChannel(langgraph.append_all)]


async def add_one(count: int) -> int:
    """Add one."""
    return count + 1


class LangGraphAgent:
    def __init__(self, saver: Any, url: str) -> None:
        model = ChatOpenAI(base_url=url, model="scripted", api_key="none")
        self.compiled = create_agent(model, [add_one], state_schema=State, checkpointer=saver)

    def agent(self, size: int) -> Run:
        async def run() -> int:
            given = {"messages": [HumanMessage(f"Count to {size}")]}
            config = {"configurable": {"thread_id": unique_name()}, "recursion_limit": 10**6}
            state = await self.compiled.ainvoke(given, config, durability="sync")
            return int(state["messages"][-1].content)

        return run


@asynccontextmanager
async def connect(place: Place, variant: str) -> AsyncIterator[LangGraphAgent]:
    async with langgraph.connect(place, variant) as graphs:
        yield LangGraphAgent(graphs.saver, place.service)
