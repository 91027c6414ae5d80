import pytest

from agentsandbox import RunWaiting
from tests.runtime.kit import build


async def test_the_count_of_steps_goes_on_after_a_resume():
    flow = build("""
        - {id: a, type: echo, for_each: [1, 2, 3], next: b}
        - {id: b, type: set, config: {x: 1}, next: c}
        - {id: c, type: router, config: {default: ask, rules: []}}
        - {id: ask, type: human, config: {ask: ok}}
    """)
    first = await flow.start(run_id="r", wait=False)
    with pytest.raises(RunWaiting):
        await first.result()
    again = await flow.runs.resume("r", wait=False)
    assert again.progress().steps_done == first.progress().steps_done == 5
    await again.wait()
