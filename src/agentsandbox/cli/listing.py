"""What the commands that only look at a store share."""

import asyncio
from collections.abc import Container, Coroutine, Sequence
from typing import Any, TypeVar

from agentsandbox.cli.describing import columns, moment
from agentsandbox.cli.places import Place
from agentsandbox.stores import RunInfo

T = TypeVar("T")


def using(runs: Place, work: Coroutine[Any, Any, T]) -> T:
    """Does the work, and lets go of the store."""

    async def main() -> T:
        async with runs:
            return await work

    return asyncio.run(main())


def run_table(found: Sequence[RunInfo], over_budget: Container[str] = ()) -> list[str]:
    rows = [["RUN", "PIPELINE", "STATUS", "STARTED", "UPDATED"]]
    for info in found:
        status = f"{info.status} until {moment(info.wake_at)}" if info.wake_at else info.status
        status += " (over budget)" if info.id in over_budget else ""
        rows.append([info.id, info.name, status, moment(info.created_at), moment(info.updated_at)])
    return columns(rows)
