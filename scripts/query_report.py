"""Times what a server asks of each store, over 100,000 runs of which 10,000 wait."""

import asyncio
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from agentsandbox.stores import Commit, Lease, Letter, open_store
from tests.servers import DURABLE, empty_store

RUNS, BATCH = 100_000, 500


def new_run(n):
    lease, identity = Lease(f"run-{n:06}"), (f"pipeline-{n % 7}", f"{n * 7919 % RUNS:032}")
    if n % 10:
        return Commit(lease, [bytes(100)], identity, "succeeded")
    return Commit(lease, [bytes(100)], identity, "waiting", 4e9, [(f"q{n}", bytes(100))])


async def fill(store):
    for first in range(0, RUNS, BATCH):
        await store.commit([new_run(n) for n in range(first, first + BATCH)])
    # A thousand of the waiting runs have seen an early signal.
    for n in range(0, RUNS, 100):
        await store.post([Letter(f"run-{n:06}", "early", b"")])
        lease = await store.claim(f"run-{n:06}")
        await store.commit([Commit(lease, release="waiting", wake_at=4e9, seen=1)])
    lease = await store.claim("run-000001")
    for _ in range(2000):
        await store.commit([Commit(lease, [bytes(100)])])


async def measure(url):
    store = open_store(url)
    # PostgreSQL keeps the plans that it makes while the tables are empty.
    await asyncio.gather(store.due(100), store.counts(0), store.questions(limit=1))
    await fill(store)
    [middle] = await store.runs(run_id="run-050000")
    [recent] = await store.runs(run_id="run-090000")
    queries = {
        "Find the runs that are due": lambda: store.due(100),
        "List a page of 50 runs": lambda: store.runs(before=middle.cursor, limit=50),
        "Filter by a status that none has": lambda: store.runs(statuses=["failed"], limit=50),
        "Search, and find none": lambda: store.runs(search="absent", limit=50),
        "Count the unfinished": store.counts,
        "Count those and the last 10,000": lambda: store.counts(recent.created_at),
        "Count all": lambda: store.counts(0),
        "Read the end of a long journal": lambda: store.read("run-000001", 1995),
        "List a page of 50 questions": lambda: store.questions(after=5000, limit=50),
        "Count 10,000 questions": store.count_questions,
    }
    times = {name: min([await timed(query) for _ in range(5)]) for name, query in queries.items()}
    await store.close()
    return times


async def timed(query):
    start = time.perf_counter()
    await query()
    return (time.perf_counter() - start) * 1000


def main():
    columns = [asyncio.run(measure("memory://"))]
    for kind in DURABLE:
        with empty_store(kind) as url:
            columns.append(asyncio.run(measure(url)))
    print("| Milliseconds to | Memory | SQLite | PostgreSQL | Redis |\n|---|---|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.1f}' for column in columns)} |")


if __name__ == "__main__":
    main()
