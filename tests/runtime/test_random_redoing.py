"""Retry and fork over seeded random pipelines. REDO_SEEDS=2000 looks harder."""

import asyncio
import os
from collections import Counter
from random import Random

import pytest

from agentsandbox import BaseModule, ModuleRegistry, Orchestrator, PermanentError
from tests.engine.graphs import CONTEXT, REDUCERS, Structured

SEEDS = range(int(os.environ.get("REDO_SEEDS", "50")))


class World:
    """A random pipeline whose steps depend on all that they see, and fail when told to."""

    def __init__(self, seed):
        self.shape, self.random = Structured(seed), Random(seed)
        self.done, self.failing = [], 0
        world = self

        class Work(BaseModule):
            async def execute(self, input_data=None):
                return await world.act(self)

        for name in ("work", "router"):
            ModuleRegistry.register(name)(Work)
        self.handled = set(_strip(self.shape.modules))
        pipeline = {"modules": self.shape.modules, "reducers": REDUCERS, "context": CONTEXT}
        self.orchestrator = Orchestrator(pipeline, "memory://")
        self.runs = self.orchestrator.runs

    async def act(self, module):
        path, node = module.step.path, module.step.node_id
        script = self.shape.script(node, path)
        await asyncio.sleep(self.random.random())
        if node not in self.handled and self.random.random() < self.failing:
            raise PermanentError("for now")
        if node in self.handled and script.fails:
            raise PermanentError("for good")
        self.done.append(path)
        if self.shape.by_id[node].kind == "router":
            return {"routed_to": script.routes}
        return {"log": [f"{path} saw {len(module.context['log'])}"], node: path}

    async def finish(self, moving):
        self.done = []
        return await (await moving).wait()


def _strip(modules):
    """Yields the nodes that handle errors. Groups do not, as timing decides what they give."""
    for node in modules:
        node.pop("output_to_context", None)
        if "modules" in node:
            handler = node.pop("on_error", None)
            if isinstance(handler, dict):
                node["next"] = list(dict.fromkeys([*node["next"], handler["goto"]]))
            yield from _strip(node["modules"])
        elif node.get("on_error", "abort") != "abort":
            yield node["id"]


@pytest.mark.parametrize("seed", SEEDS)
async def test_retries_and_forks_give_the_result_of_an_undisturbed_run(seed, clock):
    world = World(seed)
    calm = await world.finish(world.orchestrator.start(run_id="calm"))
    steps = Counter(world.done)
    assert calm.status == "succeeded", calm.errors

    world.failing, done = 0.3, Counter()
    result = await world.finish(world.orchestrator.start(run_id="r"))
    for _ in range(30):
        done.update(world.done)
        if result.status == "succeeded":
            break
        world.failing *= 0.8
        result = await world.finish(world.runs.retry("r"))
    assert (result.context, done) == (calm.context, steps)

    world.failing, source = 0, "r"
    for path in world.random.sample(sorted(steps), min(3, len(steps))):
        result = await world.finish(world.runs.fork(source, path, new_run_id=f"{source}+"))
        source += "+"
        assert result.context == calm.context
        assert world.done[0] == path, "a step that does not depend on it has run again"
        assert not Counter(world.done) - steps


@pytest.mark.parametrize("seed", SEEDS[::2])
async def test_retries_and_forks_of_a_batch_redo_only_what_they_must(seed, clock):
    world, rows = World(seed), [{"n": n} for n in range(5)]
    calm = await world.finish(world.orchestrator.start_each(rows, run_id="calm"))
    steps = Counter(world.done)

    world.failing = 2 / max(len(steps), 10)
    await world.finish(world.orchestrator.start_each(rows, run_id="r"))
    done, world.failing = Counter(world.done), 0
    fork = await world.finish(world.runs.fork("r", world.done[0], new_run_id="f"))
    stored = await world.finish(world.runs.resume("f"))
    assert list(fork.rows) == list(stored.rows) == list(calm.rows)

    result = await world.finish(world.runs.retry("r"))
    assert (list(result.rows), done + Counter(world.done)) == (list(calm.rows), steps)
