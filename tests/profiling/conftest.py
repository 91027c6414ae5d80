import asyncio
from contextlib import suppress

import pytest

from agentsandbox import RunStopped, Step, module
from tests.runtime.kit import build, register_basics


@pytest.fixture(autouse=True)
def modules():
    register_basics()

    @module
    async def work(step: Step, s: float = 1, fails: int = 0, gives: object = None, uses=None):
        """Takes no input, so it uses only what its config names."""
        await asyncio.sleep(s)
        if step.attempt <= fails:
            raise ValueError("not yet")
        return gives


@pytest.fixture
def profiled(clock):
    """Runs a pipeline on the fake clock, however that ends, and gives its profile."""

    async def profile_of(text, **given):
        pipeline = build(text)
        with suppress(RunStopped):
            await pipeline.run(given, run_id="r")
        return await checked(pipeline)

    return profile_of


async def checked(pipeline, run_id="r"):
    profile = await pipeline.runs.profile(run_id)
    assert sum(profile.time.values()) == pytest.approx(profile.duration)
    starts = [phase.start for phase in profile.phases]
    assert [0, *(phase.end for phase in profile.phases)] == [*starts, profile.duration]
    return profile


def spent(profile):
    return {state: round(time, 1) for state, time in profile.time.items() if round(time, 1)}
