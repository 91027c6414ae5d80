import asyncio
import signal
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentsandbox import Orchestrator, PipelineError, RunFailed, Step, module
from agentsandbox.runtime import clock as wall_clock
from agentsandbox.runtime.sharing import desks
from agentsandbox.runtime.sharing.sweeping import PREFIX
from agentsandbox.stores import open_store
from tests.durability.children import Child
from tests.runtime.kit import build


class Neighbour:
    """The same store as another process has it: with desks of its own."""

    def __init__(self, store):
        self._store, self.calls = store, Counter()

    def __getattr__(self, name):
        self.calls[name] += 1
        return getattr(self._store, name)


@pytest.fixture
def store():
    return open_store("memory://")


@pytest.fixture
def gauge(clock):
    """Registers `work`, and notes its starts and how many run at once, by tag and in all."""
    seen = SimpleNamespace(now=Counter(), peak=Counter(), starts=[], tags=[])

    @module
    async def work(step: Step, seconds: float = 1, tag: str = "", failures: int = 0):
        seen.starts.append(clock.now)
        seen.tags.append(tag)
        seen.now.update([tag, "all"])
        seen.peak |= seen.now
        try:
            await asyncio.sleep(seconds)
        finally:
            seen.now.subtract([tag, "all"])
        if step.attempt <= failures:
            raise OSError

    return seen


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


async def test_a_name_is_shared_by_pipelines_and_each_key_has_its_own(gauge, store, clock):
    node = "[{id: %s, type: work, concurrency: {limit: 2, name: crm, key: '{{ tag }}'}}]"
    both = [build(node % "a", store), build(node % "b", Neighbour(store))]
    await asyncio.gather(*(it.run({"tag": tag}) for it in both for tag in "xy" * 5))
    assert gauge.peak == {"x": 2, "y": 2, "all": 4}
    assert clock.now < 7
    assert not await store.entries(PREFIX)


async def test_without_a_name_each_node_has_its_own_limit(gauge, store):
    pipeline = build(
        """
        defaults: {concurrency: {limit: 1}}
        modules: [{id: a, type: work}, {id: g, modules: [{id: a, type: work}]}]
        """,
        store,
    )
    await asyncio.gather(*(pipeline.run() for _ in range(4)))
    assert gauge.peak["all"] == 2


async def test_items_have_keys_of_their_own(gauge, store):
    text = """
        - id: each
          for_each: [x, x, x, y, y]
          as: tag
          concurrency: {limit: 1, key: "{{ tag }}"}
          modules: [{id: a, type: work, next: b}, {id: b, type: work}]
    """
    await build(text, store).run()
    assert gauge.peak == {"x": 1, "y": 1, "all": 2}


async def test_waiting_uses_no_timeout_and_none_of_the_runs_slots(gauge, store):
    holder = build(
        "[{id: a, type: work, config: {seconds: 100}, concurrency: {limit: 1, name: crm}}]", store
    )
    waiter = build(
        """
        concurrency: 1
        modules:
          - {id: a, type: work, config: {tag: held}, timeout: 2, concurrency: {limit: 1, name: crm}}
          - {id: b, type: work, config: {tag: free}}
        """,
        watched := Neighbour(store),
    )
    first = await holder.start()
    await asyncio.sleep(1)
    await waiter.run()
    await first.result()
    assert gauge.tags == ["", "free", "held"]
    assert 100 < gauge.starts[2] < 101.1
    assert watched.calls["entry"] < 150


async def test_processes_take_turns_and_a_crowd_costs_no_more_polls(gauge, store):
    node = "[{id: a, type: work, for_each: %s, concurrency: {limit: 1, name: crm}}]"
    crowd = await build(node % list(range(60)), watched := Neighbour(store)).start({"tag": "many"})
    await asyncio.sleep(0.5)
    await build(node % [1, 2], store).run({"tag": "few"})
    await crowd.result()
    assert gauge.tags[:6].count("few") == 2
    assert gauge.peak["all"] == 1
    assert watched.calls["entry"] < 200


async def test_priority_goes_first(gauge, store):
    node = "[{id: a, type: work, priority: %d, concurrency: {limit: 1, name: crm}}]"
    low, high = build(node % 0, store), build(node % 5, store)
    going = [await low.start({"tag": "low"}) for _ in range(3)]
    await asyncio.sleep(0.5)
    await high.run({"tag": "high"})
    await asyncio.gather(*(it.result() for it in going))
    assert gauge.tags == ["low", "high", "low", "low"]


@pytest.mark.parametrize("names", [["aa"], ["ab", "ba"], ["ab", "bc", "ca"]])
async def test_nested_holders_do_not_wait_for_each_other(names, gauge, store):
    text = """
        - id: outer
          concurrency: {limit: 1, name: %s}
          modules:
            - {id: first, type: work, next: [left, right]}
            - {id: left, type: work, config: {tag: %s}, concurrency: &inner {limit: 1, name: %s}}
            - {id: right, type: work, config: {tag: %s}, concurrency: *inner}
    """
    pipelines = [build(text % (one, two, two, two), Neighbour(store)) for one, two in names]
    async with asyncio.timeout(100):
        await asyncio.gather(*(it.run() for it in pipelines * 3))
    assert {gauge.peak[inner] for _, inner in names} == {1}


async def test_a_nested_graph_keeps_its_place_from_step_to_step(gauge, store):
    text = """
        - id: outer
          concurrency: {limit: 1}
          modules: [{id: a, type: work, next: b}, {id: b, type: work, for_each: [1, 2]}]
    """
    pipeline = build(text, store)
    await asyncio.gather(*(pipeline.run({"tag": tag}) for tag in "xy"))
    assert "".join(gauge.tags) == "xxxyyy"


async def test_a_cancelled_run_gives_up_its_place_and_its_turn(gauge, store):
    pipeline = build("[{id: a, type: work, concurrency: {limit: 1}}]", store)
    holder, waiter, last = [await pipeline.start({"seconds": each}) for each in (100, 100, 1)]
    await asyncio.sleep(1)
    await waiter.cancel()
    await holder.cancel()
    await last.result()
    assert gauge.starts == pytest.approx([0, 1], abs=0.1)
    assert not await store.entries(PREFIX)


@pytest.mark.parametrize(("rate", "interval"), [("2/min", 30), ("200/s", 0.005)])
async def test_a_rate_holds_across_processes_and_retries(rate, interval, gauge, store):
    text = f"""
        - {{id: a, type: work, for_each: {list(range(10))}, rate_limit: {{limit: {rate}}},
            config: {{seconds: 0, failures: 1}}, retry: {{delay: 0}}}}
    """
    await asyncio.gather(*(build(text, Neighbour(store)).run() for _ in range(3)))
    assert len(gauge.starts) == 60
    assert min(gaps(gauge.starts)) > interval * 0.9
    assert gauge.starts[-1] < 61 * interval


async def test_starts_that_queue_for_a_slot_keep_the_rate(gauge, store):
    text = """
        concurrency: 1
        modules:
          - {id: slow, type: work, config: {seconds: 10}}
          - {id: a, type: work, for_each: [1, 2, 3], config: {seconds: 0}, rate_limit: {limit: 1/s}}
    """
    await build(text, store).run()
    assert min(gaps(gauge.starts[1:])) > 0.99


async def test_a_rate_counts_a_nested_graph_once(gauge, store):
    text = """
        - id: outer
          rate_limit: {limit: 1/min}
          modules:
            - {id: a, type: work, next: b, config: {failures: 1}}
            - {id: b, type: work, concurrency: {limit: 1}}
    """
    pipeline = build(text, store)
    await asyncio.gather(pipeline.run(), pipeline.run())
    assert [round(start / 60) for start in gauge.starts] == [0, 0, 0, 1, 1, 1]


async def test_a_start_that_was_booked_and_not_used_is_given_back(gauge, store):
    pipeline = build("[{id: a, type: work, rate_limit: {limit: 1/h}}]", store)
    await pipeline.run()
    waiter = await pipeline.start()
    await asyncio.sleep(1)
    await waiter.cancel()
    await pipeline.run()
    assert gauge.starts[1] == pytest.approx(3600, rel=0.01)


async def test_keys_do_not_pile_up(gauge, store):
    pipeline = build("[{id: a, type: work, rate_limit: {limit: 2/s, key: '{{ n }}'}}]", store)
    for number in range(6 * desks._SWEEP_EVERY):
        await pipeline.run({"n": number})
    assert len(await store.entries(PREFIX)) <= desks._SWEEP_EVERY


@pytest.mark.parametrize("customer", [None, {"id": 1}])
async def test_a_key_that_is_no_name_fails_its_step(customer, gauge, store):
    node = "[{id: a, type: work, %s concurrency: {limit: 1, key: '{{ customer }}'}}]"
    with pytest.raises(RunFailed, match='the "key" of its limit is'):
        await build(node % "", store).run({"customer": customer})
    assert (await build(node % "on_error: continue,", store).run({"customer": customer}))["errors"]


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"name": "crm"}, 'has no "limit" in "concurrency"'),
        ({"limit": 0}, "concurrency.limit"),
        ({"limit": 1, "name": "{{ customer }}"}, 'under "key"'),
        ({"limit": 1, "key": "{{ custmer }}"}, 'Did you mean "customer"'),
        ({"limit": 1, "key": "{{ customer"}, 'node "a"'),
    ],
)
async def test_mistakes_are_found_before_a_run(limit, words):
    node = {"id": "a", "type": "logger", "concurrency": limit}
    with pytest.raises(PipelineError, match=words):
        pipeline = Orchestrator({"inputs": {"customer": "str"}, "modules": [node]}, "memory://")
        await pipeline.run({"customer": "acme"})


HOLDER = """
import asyncio, sys
from agentsandbox import Orchestrator, module

@module
async def hold():
    print("holding", flush=True)
    await asyncio.sleep(600)

node = {"id": "a", "type": "hold", "concurrency": {"limit": 1, "name": "crm"}}
Orchestrator({"modules": [node]}, sys.argv[1]).run_sync()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
async def test_a_dead_holders_place_is_freed(fate, store_url, started, monkeypatch):
    node = "[{id: a, type: echo, run_in: thread, concurrency: {limit: 1, name: crm}}]"
    with subprocess.Popen([sys.executable, "-c", HOLDER, store_url], stdout=subprocess.PIPE) as it:
        try:
            assert it.stdout.readline().strip() == b"holding"
            async with build(node, store_url) as pipeline:
                waiter = await pipeline.start()
                await asyncio.sleep(0.3)
                assert not started
                it.send_signal(getattr(signal, fate))
                if fate == "SIGSTOP":
                    monkeypatch.setattr(wall_clock, "now", lambda now=wall_clock.now: now() + 31)
                await waiter.result()
                assert not await pipeline.runs.store.entries(PREFIX)
        finally:
            it.kill()


async def take_turns(url):
    """Each attempt makes a folder, which fails while another has it."""

    @module
    async def alone():
        Path("place").mkdir()
        await asyncio.sleep(0.002)
        Path("place").rmdir()

    node = "[{id: a, type: alone, retry: 0, concurrency: {limit: 1}}]"
    async with build(node, url) as pipeline:
        return len(await asyncio.gather(*(pipeline.run() for _ in range(15))))


def test_a_limit_holds_between_real_processes(store_url, tmp_path):
    children = [Child(tmp_path, take_turns, store_url) for _ in range(3)]
    assert [child.outcome() for child in children] == [15] * 3
