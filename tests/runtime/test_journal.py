import asyncio
from contextlib import suppress

import pytest

from agentsandbox import (
    RunBusy,
    StoreError,
    module,
)
from agentsandbox.runtime import journal
from agentsandbox.runtime.records import EVENTS, pack_events
from agentsandbox.stores.memory import MemoryStore
from tests.runtime.kit import build

CHAIN = "[{id: a, type: nap, next: b}, {id: b, type: nap, input: '{{ text }}'}]"


class SlowStore(MemoryStore):
    """Each call takes time both before and after it has its effect."""

    durable = True

    def __init__(self):
        super().__init__()
        self.in_flight, self.most_shared = set(), 0

    async def commit(self, commits):
        leases = {commit.lease for commit in commits}
        assert len(leases) == len(commits) and not leases & self.in_flight
        self.in_flight |= leases
        self.most_shared = max(self.most_shared, len(commits))
        try:
            await asyncio.sleep(0.1)
            if any(len(record) > 50_000 for commit in commits for record in commit.records):
                raise StoreError("too large")
            landed = await super().commit(commits)
            await asyncio.sleep(0.1)
            return landed
        finally:
            self.in_flight -= leases

    async def renew(self, leases):
        await asyncio.sleep(0.5)
        released = {info.id for info in await self.runs() if info.status != "running"}
        return [*await super().renew(leases), *(each for each in leases if each.run_id in released)]


async def test_an_oversized_commit_breaks_only_its_own_run(clock):
    module("large")(lambda size: "x" * size)
    pipeline = build("[{id: a, type: large, run_in: inline}]", store := SlowStore())
    runs = [pipeline.run({"size": size}, run_id=str(size)) for size in (1, 60_000, 2)]
    first, large, last = await asyncio.gather(*runs, return_exceptions=True)
    assert (first["a_output"], str(large), last["a_output"]) == ("x", "too large", "xx")
    assert store.most_shared > 1
    assert (await store.runs(run_id="60000"))[0].status == "interrupted"


@pytest.mark.parametrize(("count", "most"), [(100, 100), (400, 201), (2500, 1000)])
async def test_many_runs_take_turns_to_commit(count, most, clock):
    pipeline = build("[{id: a, type: echo, input: '{{ n }}'}]", store := SlowStore())
    results = await asyncio.gather(*(pipeline.run({"n": n}) for n in range(count)))
    assert [result["a_output"] for result in results] == list(range(count))
    assert store.most_shared == most
    assert [info.status for info in await store.runs()] == ["succeeded"] * count


async def test_many_runs_that_are_cancelled_together_are_all_let_go_with_the_first(clock):
    pipeline = build("[{id: a, type: nap, config: {seconds: 60}}]", store := SlowStore())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*(pipeline.run() for _ in range(600))), 5)
    assert [info.status for info in await store.runs()] == ["interrupted"] * 600


async def test_a_long_run_of_inline_steps_is_saved_as_it_goes():
    pipeline = build("[{id: a, type: set, config: {x: 1}}]", store := MemoryStore())
    rows = await pipeline.run_each([{"n": n} for n in range(6000)], run_id="rows")
    assert [row["x"] for row in rows] == [1] * 6000
    assert sum(record.startswith(EVENTS) for record in await store.read("rows")) > 1


async def test_an_event_that_cannot_be_encoded_breaks_only_its_own_run(clock, monkeypatch):
    def pack(events):
        if any(getattr(event, "result", None) == "bad" for event in events):
            raise TypeError("no encoding")
        return pack_events(events)

    monkeypatch.setattr(journal, "pack_events", pack)
    pipeline = build(CHAIN, SlowStore())
    runs = [pipeline.run({"text": text}) for text in ("good", "bad", "good")]
    outcomes = await asyncio.gather(*runs, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [dict, StoreError, dict]


@pytest.mark.parametrize("way", ["run", "start"])
async def test_a_call_cancelled_at_any_moment_leaves_a_run_that_resumes_at_once(way, clock):
    pipeline = build(CHAIN, SlowStore())
    for moment in range(56 if way == "run" else 4):
        with suppress(TimeoutError):
            async with asyncio.timeout(moment * 0.05 + 0.01):
                await getattr(pipeline, way)({"text": "x"}, run_id=str(moment))
        assert (await pipeline.run({"text": "x"}, run_id=str(moment)))["b_output"] == "x"


async def test_a_lease_released_during_its_renewal_is_not_taken_for_lost(clock):
    for tick in range(30):
        pipeline = build("[{id: a, type: nap}]", SlowStore())
        await pipeline.run({"seconds": 4.5 + tick * 0.04})


async def test_a_run_that_is_taken_over_stops_without_waiting_for_its_step(clock):
    (store := MemoryStore()).lease_seconds = -1
    handle = await build("[{id: a, type: nap}]", store).start({"seconds": 200}, run_id="r")
    await asyncio.sleep(1)
    await store.claim("r")
    with pytest.raises(RunBusy):
        await handle.wait()
    assert clock.now < 10


async def test_two_calls_with_one_new_id_run_it_once(clock, started):
    pipeline = build(CHAIN, SlowStore())
    runs = [pipeline.run({"text": "x"}, run_id="r") for _ in range(2)]
    outcomes = await asyncio.gather(*runs, return_exceptions=True)
    assert ({type(outcome) for outcome in outcomes}, started) == ({dict, RunBusy}, ["a", "b"])


@pytest.mark.parametrize("turns", range(8))
def test_a_loop_that_shuts_down_leaves_its_runs_interrupted(turns):
    pipeline = build("[{id: a, type: echo, next: b}, {id: b, type: nap}]")

    async def abandon():
        for name in "xy":
            await pipeline.start({"seconds": 60}, run_id=name)
        for _ in range(turns):
            await asyncio.sleep(0)

    asyncio.run(abandon())
    assert [info.status for info in asyncio.run(pipeline.runs.store.runs())] == ["interrupted"] * 2
