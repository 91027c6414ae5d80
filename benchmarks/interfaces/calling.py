"""Does one job through the Python API, in the working directory, and prints what it took."""

import asyncio
import json
import sys
import time

from agentsandbox import Runs
from agentsandbox.values import to_json
from benchmarks.interfaces.jobs import jobs_of
from benchmarks.interfaces.shapes import STORE, Sizes


async def main(number: int, factor: float) -> None:
    call = jobs_of(Sizes().times(factor))[number].call
    assert call
    started, used = time.perf_counter(), time.process_time()
    async with Runs(STORE) as runs:
        reply = await call(runs)
    took = [time.perf_counter() - started, time.process_time() - used]
    print(json.dumps([*took, to_json(reply)]))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), float(sys.argv[2])))
