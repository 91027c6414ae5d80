"""Long use of one orchestrator, with a count of what the process holds as it goes."""

import asyncio
import gc
import os
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import psutil

from agentsandbox import Orchestrator, Step, module

RUNS_AT_ONCE = 8
ITEMS, PASSES = 40, 25
STEPS_OF_A_RUN = ITEMS + 2 * PASSES + 10


class Held(NamedTuple):
    steps: int
    resident: int
    """Bytes."""
    blocks: int
    """Python's live allocations, which show a leak long before `resident` does."""
    tasks: int
    threads: int
    descriptors: int


def held(steps: int) -> Held:
    # One loop waits for the disk at each pass, and so takes minutes to a million steps.
    print(f"{steps:,} steps done", file=sys.stderr, flush=True)
    gc.collect()
    process = psutil.Process()
    memory = process.memory_info().rss, sys.getallocatedblocks()
    return Held(
        steps, *memory, len(asyncio.all_tasks()), threading.active_count(), process.num_fds()
    )


@module("soak.double")
async def double(input_data: int) -> int:
    return 2 * input_data


@module("soak.count")
async def count(n: int) -> dict:
    return {"n": n + 1}


@module("soak.threaded")
def threaded(text: str) -> dict:
    return {"length": len(text)}


@module("soak.flaky")
async def flaky(step: Step) -> dict:
    if step.attempt == 1:
        raise ConnectionError(f"no answer for {step.run_id}")
    return {"attempts": step.attempt}


@module("soak.hang")
async def hang() -> None:
    await asyncio.Event().wait()


def loop(passes: int, body: str = "soak.count", then: str = "done") -> list[dict]:
    rules = [{"condition": f"n < {passes}", "target": "count"}, {"default": then}]
    return [
        {"id": "count", "type": body, "next": "again"},
        {"id": "again", "type": "router", "config": {"rules": rules}},
    ]


def mixed() -> dict:
    def setting(name, **config):
        return {"id": name, "type": "set", "config": config}

    inside = [setting("sign", signed="{{ secrets.SOAK_TOKEN }} {{ text }}")]
    nodes = [
        {"id": "items", "type": "soak.double", "for_each": "{{ numbers }}", "next": "done"},
        *loop(PASSES),
        {"id": "thread", "type": "soak.threaded", "next": "done"},
        {"id": "flaky", "type": "soak.flaky", "retry": {"times": 1, "delay": "1ms"}},
        {"id": "hang", "type": "soak.hang", "timeout": "2ms", "on_error": "continue"},
        {"id": "nap", "type": "sleep", "config": {"for": "2ms"}, "next": "race"},
        {"id": "slow", "type": "soak.hang", "next": "race"},
        setting("race", raced=True) | {"join": "any", "cancel_rest": True},
        {"id": "paid", "type": "wait", "config": {"signal": "paid"}, "next": "done"},
        {"id": "nest", "modules": inside, "next": "done"},
        setting("done", total="{{ items_output | sum }}"),
    ]
    context = {"n": 0, "numbers": list(range(ITEMS))}
    return {"name": "soak", "inputs": {"text": "str"}, "context": context, "modules": nodes}


async def many_runs(steps: int, samples: int) -> list[Held]:
    """The first sample is from before any run, and the last from after closing."""
    os.environ["SOAK_TOKEN"] = "not-a-real-token-0123456789"
    runs = steps // samples // STEPS_OF_A_RUN
    seen = [held(0)]
    async with Orchestrator(mixed(), _store()) as orchestrator:
        for sample in range(1, samples + 1):
            numbers = iter(range(sample * runs, (sample + 1) * runs))
            await asyncio.gather(*(_run_each(orchestrator, numbers) for _ in range(RUNS_AT_ONCE)))
            await _others_ended()
            seen.append(held(sample * runs * STEPS_OF_A_RUN))
    return [*seen, await _after_closing(seen[-1].steps)]


async def _run_each(orchestrator: Orchestrator, numbers) -> None:
    for number in numbers:
        handle = await orchestrator.start({"text": f"order {number}"})
        await handle.signal("paid", {"order": number})
        result = await handle.result()
        assert (result["n"], result["total"]) == (PASSES, ITEMS * (ITEMS - 1))
        assert (result["attempts"], result["raced"], len(result["errors"])) == (2, True, 1)


async def _others_ended() -> None:
    """A cancelled task needs a few turns to end. One that has leaked is left to be counted."""
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(others, timeout=5)


async def _after_closing(steps: int) -> Held:
    await _others_ended()
    for thread in threading.enumerate():
        if thread.name.startswith("agentsandbox-store"):
            thread.join(5)
    return held(steps)


async def one_loop(steps: int, samples: int) -> list[Held]:
    """As `many_runs`, but the samples in between are taken by a step of the one run."""
    passes, seen = steps // 2, [held(0)]

    @module("soak.count_and_look")
    async def count_and_look(n: int) -> dict:
        if (n + 1) % (passes // samples) == 0:
            seen.append(held(2 * (n + 1)))
        return {"n": n + 1, "note": f"pass {n}"}

    nodes = [*loop(passes, "soak.count_and_look"), {"id": "done", "type": "set", "config": {}}]
    pipeline = {"context": {"n": 0}, "max_passes": passes, "modules": nodes}
    async with Orchestrator(pipeline, _store()) as orchestrator:
        assert (await orchestrator.run())["n"] == passes
    return [*seen, await _after_closing(steps)]


def _store() -> str:
    return f"sqlite:///{Path.cwd() / 'soak.db'}"


def leaks(seen: list[Held]) -> list[str]:
    """What grew in the second half, when caches are full, or was still held after closing."""
    before, middle, last, closed = seen[0], seen[len(seen) // 2], seen[-2], seen[-1]
    allowed = {
        # Less than one allocation for each run of the mix.
        "blocks": (middle, last, 200 + (last.steps - middle.steps) // (2 * STEPS_OF_A_RUN)),
        "resident": (middle, last, 4 * 2**20),
        "tasks": (before, closed, 0),
        # A step's thread stays 30 seconds for the next, so there are as many as ran at once.
        "threads": (before, closed, RUNS_AT_ONCE),
        "descriptors": (before, closed, 0),
    }
    return [
        f"{name} grew from {getattr(old, name):,} to {getattr(new, name):,}"
        for name, (old, new, slack) in allowed.items()
        if getattr(new, name) > getattr(old, name) + slack
    ]
