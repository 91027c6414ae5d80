"""Short ways to write the pipelines and modules that the runtime's tests share."""

import asyncio
from textwrap import dedent

import pytest

from agentsandbox import BaseModule, ModuleRegistry, Orchestrator, RunFailed, Step, module
from agentsandbox.definition import parse_document


def build(text, store="memory://"):
    """From YAML text: a whole pipeline, or only its list of nodes."""
    data = parse_document(dedent(text), "pipeline")
    return Orchestrator(data if isinstance(data, dict) else {"modules": data}, store)


async def run(text, /, **given):
    return await build(text).run(given)


async def failure(text, /, **given):
    with pytest.raises(RunFailed) as raised:
        await run(text, **given)
    return raised.value


def as_class(body):
    """Registers `body(self, input_data)` as the `execute` of a class, under its own name."""
    ModuleRegistry.register(body.__name__)(type(body.__name__, (BaseModule,), {"execute": body}))


def register_basics():
    """Registers `echo`, `nap` and `boom`, and returns the list of the paths that they start at."""
    started = []

    @module
    async def echo(input_data, step: Step):
        started.append(step.path)
        return input_data

    @module
    async def nap(input_data, step: Step, seconds: float = 1):
        started.append(step.path)
        await asyncio.sleep(seconds)
        return input_data

    @module
    async def boom(step: Step):
        started.append(step.path)
        raise ValueError("no luck")

    return started


async def timeline(runs, run_id="r"):
    """For each step, the seconds from ready to ended, and its status unless it succeeded."""
    steps = (await runs.show(run_id)).steps
    zero = min(step.ready_at for step in steps)
    return {
        step.path: f"{step.ready_at - zero:.0f}-{step.ended_at - zero:.0f}"
        + ("" if step.status == "succeeded" else f" {step.status}")
        for step in steps
    }
