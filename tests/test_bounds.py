"""Each limit in docs/bounds.md is passed in a process that has little memory and processor time."""

import json
import os
import resource
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from agentsandbox import AgentSandboxError, Orchestrator, RunFailed, module
from agentsandbox.runtime import runaway
from agentsandbox.values import sizes, snapshot
from tests.durability.children import Child
from tests.durability.soak import loop

SPARE_MEMORY, SECONDS = 768 * 2**20, 10
STORE = "sqlite:///runs.db"


def cap():
    # Threads reserve address space that they never use, which RLIMIT_AS would count.
    memory = psutil.Process().memory_info().data + SPARE_MEMORY
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def setting(name="a", **config):
    return {"id": name, "type": "set", "config": config}


def file(text, name="p.yaml"):
    Path(name).write_text(text)
    return name


def huge_file():
    os.truncate(file(""), 8 * 2**30)
    return "p.yaml"


def doubled(times, pair=lambda value: [value, value]):
    value = 0
    for _ in range(times):
        value = pair(value)
    return value


def aliases():
    lines = [f"  k{n + 1}: &k{n + 1} [*k{n}, *k{n}]" for n in range(60)]
    return file("\n".join(["context:", "  k0: &k0 x", *lines]))


def loops_in_loops(depth=70):
    heads = [setting(f"h{n}") | {"next": f"h{n + 1}"} for n in range(depth)]
    ends = [
        {
            "id": f"h{depth + n}",
            "type": "router",
            "config": {
                "rules": [{"condition": "false", "target": f"h{depth - n - 1}"}],
                "default": f"h{depth + n + 1}",
            },
        }
        for n in range(depth)
    ]
    return {"start": "h0", "modules": [*heads, *ends, setting(f"h{2 * depth}")]}


def nests_itself(times):
    nodes = [
        {"id": f"n{n}", "type": "pipeline", "config": {"file": "p.json"}} for n in range(times)
    ]
    return file(json.dumps({"modules": nodes}), "p.json")


def rendering(template):
    return lambda: {"modules": [setting(x=template)]}


def returning(make):
    def pipeline():
        module("bounds.make")(lambda: make())
        return {"modules": [{"id": "a", "type": "bounds.make"}]}

    return pipeline


ITEMS = "more than 100,000,000 items"
LONG_LOOPS = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"
CASES = {
    "file size": (huge_file, "larger than 16 MiB"),
    "YAML depth": (lambda: file("a: " + "[" * 1_000_000), "nested more than 100 deep"),
    "JSON depth": (lambda: file("[" * 1_000_000, "p.json"), "nested more than 100 deep"),
    "dict depth": (lambda: {"context": doubled(10_000, lambda v: [v])}, "more than 100 deep"),
    "aliases": (aliases, "more than 2,000,000 values"),
    "shared parts of a dict": (lambda: {"context": {"k": doubled(60)}}, ITEMS),
    "nodes": (lambda: {"modules": [{"id": "a"}] * 1_000_001}, "more than 1,000,000 nodes"),
    "nested nodes": (
        lambda: {"modules": [{"modules": [None] * 1000}] * 1000},
        "more than 1,000,000 nodes",
    ),
    "loops in loops": (loops_in_loops, "nested more than 64 deep"),
    "pipelines in pipelines": (lambda: nests_itself(1), "nested more than 50 deep"),
    "template list": (rendering("{{ range(10 ** 12) | list }}"), "2,000,000 items"),
    "template text": (rendering("{{ 'x' * 10 ** 12 }}"), "50,000,000 characters"),
    "template width": (rendering("{{ '%9999999999d' % 1 }}"), "1,000,000 characters"),
    "template power": (rendering("{{ 9 ** (9 ** 9) }}"), "20,000 digits"),
    "template loops": (rendering(LONG_LOOPS), "3,000,000 turns"),
    "template depth": (rendering("{{" + "(" * 9999 + "1" + ")" * 9999 + "}}"), "too deeply"),
    "value depth": (returning(lambda: doubled(10_000, lambda v: [v])), "200 levels"),
    "value of lists": (returning(lambda: doubled(60)), ITEMS),
    "value of tuples": (returning(lambda: doubled(60, lambda v: (v, v))), ITEMS),
    "value of dicts": (returning(lambda: doubled(60, lambda v: {"a": v, "b": v})), ITEMS),
    "value of rows": (returning(lambda: [[dict.fromkeys("abc", 0)] * 1000] * 100_000), ITEMS),
}


async def refusal(case):
    cap()
    try:
        await Orchestrator(CASES[case][0](), STORE).run()
    except AgentSandboxError as error:
        return str(error)
    return "It ran."


def capped(folder, work, *arguments):
    outcome = Child(folder, work, *arguments).outcome(patience=110)
    assert outcome is not None, "the process passed its cap, or raised something unexpected"
    return outcome


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit_comes_a_refusal_that_names_it(case, tmp_path):
    assert CASES[case][1] in capped(tmp_path, refusal, case)


async def failure_then_retry(limit, pipeline):
    """The real limits take an hour or gigabytes to reach, so this lowers one for the first try."""
    cap()
    async with Orchestrator(pipeline, STORE) as orchestrator:
        with patch.object(runaway, limit, 100), pytest.raises(RunFailed) as failed:
            await orchestrator.run(run_id="long")
        retried = await (await orchestrator.runs.retry("long")).result()
    return str(failed.value), failed.value.context, retried


@pytest.mark.parametrize("run_in", ["inline", "thread"])
def test_a_run_of_too_many_steps_fails_and_a_retry_goes_on_from_there(run_in, tmp_path):
    count, again = loop(1000)
    nodes = [count | {"run_in": run_in, "on_error": "continue"}, again, setting("done")]
    pipeline = {"context": {"n": 0}, "max_passes": 1000, "modules": nodes}
    message, so_far, result = capped(tmp_path, failure_then_retry, "MAX_STEPS", pipeline)
    assert "more than 100 steps without a stop" in message
    assert 50 <= so_far["n"] < 1000
    assert result["n"] == 1000


async def multiplying():
    cap()
    with patch.object(runaway, "MAX_OPEN_STEPS", 5000):
        await Orchestrator(nests_itself(2), STORE).run()


def test_a_pipeline_that_nests_itself_twice_is_stopped_long_before_its_depth_counts(tmp_path):
    assert "more than 5,000 steps open at once" in str(capped(tmp_path, multiplying))


def test_a_value_that_is_measured_and_fits_is_copied_whole():
    row = list(range(1000))
    value = {"rows": [row] * (sizes.UNMEASURED // 1000), "more": ({"k": row},)}
    copy = snapshot(value)
    assert copy == value
    assert copy["rows"][0] is not copy["rows"][1]


def test_a_large_value_with_a_cycle_is_still_refused_for_that():
    cycle = []
    cycle.append(cycle)
    value = [[0] * sizes.UNMEASURED, cycle]
    with pytest.raises(AgentSandboxError, match=r"itself|cycle"):
        snapshot(value)
