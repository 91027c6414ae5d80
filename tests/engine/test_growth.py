"""Long chains cost the same for each link. Calls are counted, so that no test is timed."""

import cProfile

import pytest

from agentsandbox.engine import events
from agentsandbox.engine.machine import Machine
from agentsandbox.engine.steps import READY
from tests.engine.driver import node, plan_of


def calls(size, left, right, join):
    modules = []
    for n in range(size):
        following = [f"a{n + 1}", f"b{n + 1}"] if n + 1 < size else []
        modules += [node(f"a{n}", f"j{n}", **left), node(f"b{n}", f"j{n}", **right)]
        modules.append(node(f"j{n}", *following, **join))
    machine = Machine(plan_of(*modules, reducers={"log": "append"}), {"k": {}, "log": []}, {})
    with cProfile.Profile() as profile:
        machine.apply(events.Entered("", 0))
        while not machine.ending:
            if (step := machine.commands.popleft()).state is READY:
                step.get("k"), step.get("log")
                machine.apply(events.Succeeded(step.path, 0, step.path))
    assert machine.ending.status == "succeeded"
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    "diamond",
    [
        ({}, {}, {"join": "any"}),
        ({"output_to_context": "k"}, {"output_to_context": "k"}, {"join": "any"}),
        ({"output_to_context": "log"}, {"output_to_context": "log"}, {"join": "any"}),
        ({"output_to_context": "k.a"}, {"output_to_context": "k.b"}, {}),
    ],
)
def test_twice_the_diamonds_take_twice_the_calls(diamond):
    assert calls(200, *diamond) < 2.1 * calls(100, *diamond)
