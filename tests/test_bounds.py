"""Each limit in docs/bounds.md is passed in a process that has little memory and processor time."""

import json
import os
import resource
import zipfile
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from agentsandbox import AgentSandboxError, Orchestrator, RunFailed, module
from agentsandbox.errors import DataError, InputError
from agentsandbox.runtime import runaway
from agentsandbox.tables import limits, read_table, write_table
from agentsandbox.values import NEW, sizes, snapshot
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


def huge_file(name="p.yaml"):
    os.truncate(file("", name), 8 * 2**30)
    return name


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


def growing(first, grow, reducer=None):
    """A loop that makes `x` from `x` for ever, by a function or by the templates of a `set`."""

    def pipeline():
        count, again = loop(1)
        if callable(grow):
            module("bounds.grow")(lambda x: {"x": grow(x)})
        count |= {"type": "bounds.grow"} if callable(grow) else setting("count", x=grow)
        reducers = {"x": reducer} if reducer else {}
        nodes = [count, again, setting("done")]
        return {"context": {"n": 0, "x": first}, "reducers": reducers, "modules": nodes}

    return pipeline


def reading(make):
    return lambda: {"modules": [{"id": "a", "type": "read_file", "config": {"path": make()}}]}


def bloated_workbook():
    """A few megabytes on disk."""
    with (
        zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(1025):
            member.write(b" " * 2**20)
    return "a.xlsx"


ITEMS = "more than 100,000,000 items"
DEEP = "more than 200,000 lists, mappings and objects below level 12"
WIDE = "more than 2,000,000 lists, mappings and objects"
LONG = "more than 10,000,000 items in one list"
TEXT = "more than 200,000,000 characters or bytes in one piece"
ALL_TEXT = "more than 1,000,000,000 characters or bytes"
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
    "value of lists": (returning(lambda: doubled(60)), DEEP),
    "value of tuples": (returning(lambda: doubled(60, lambda v: (v, v))), DEEP),
    "value of dicts": (returning(lambda: doubled(60, lambda v: {"a": v, "b": v})), DEEP),
    "value of rows": (returning(lambda: [[dict.fromkeys("abc", 0)] * 1000] * 100_000), ITEMS),
    "value of many rows": (returning(lambda: [{"a": 1}] * 2_000_000), WIDE),
    "value of one text": (returning(lambda: "x" * 200_000_001), TEXT),
    "value of texts": (returning(lambda: ["x" * 10**6] * 1001), ALL_TEXT),
    "value of texts and gaps": (returning(lambda: ["x" * 10**6, None] * 1001), ALL_TEXT),
    "value of cells": (returning(lambda: [{"a": "x" * 10**6}] * 1001), ALL_TEXT),
    "value of fields": (
        returning(lambda: dict.fromkeys(map(str, range(1001)), "x" * 10**6)),
        ALL_TEXT,
    ),
    "text doubled by a template": (growing("x", "{{ x }}{{ x }}"), "50,000,000 characters"),
    "text doubled by a module": (growing("x" * 100, lambda x: x + x), TEXT),
    "bytes doubled by a module": (growing(b"x" * 100, lambda x: x + x), TEXT),
    "list doubled by a template": (growing([0], "{{ x + x }}"), "2,000,000 items"),
    "list doubled by a module": (growing([0] * 5, lambda x: x + x), LONG),
    "list doubled by a reducer": (growing([0] * 5, lambda x: x, "append"), LONG),
    "nesting doubled by a template": (growing(0, ["{{ x }}", "{{ x }}"]), DEEP),
    "nesting doubled by a module": (growing(0, lambda x: [x, x]), DEEP),
    "nesting doubled by a reducer": (growing([doubled(12)], lambda x: [x], "append"), DEEP),
    "text file": (reading(lambda: huge_file("a.txt")), "a.txt: the file is larger than 1 GiB"),
    "JSON file": (reading(lambda: huge_file("a.json")), "a.json: the file is larger than 1 GiB"),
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


TABLES = {
    name: (lambda name=name: huge_file(name), f"{name}: the file is larger than 1 GiB")
    for name in ("a.csv", "a.tsv", "a.json", "a.jsonl", "a.xlsx")
} | {
    "zip": (bloated_workbook, "a.xlsx: unpacked, the workbook is larger than 1 GiB"),
    "lines": (lambda: file("1\n" * 20_000_001, "a.csv"), "more than 20,000,000 lines"),
}


async def batch_of(case):
    cap()
    await Orchestrator({"modules": [setting()]}, STORE).run_each(TABLES[case][0]())


@pytest.mark.parametrize("case", TABLES)
def test_too_large_a_table_is_refused_before_it_is_read(case, tmp_path):
    message = str(capped(tmp_path, batch_of, case))
    assert TABLES[case][1] in message
    assert "Split it" in message


def test_a_small_workbook_may_not_repeat_a_text_without_end(tmp_path, monkeypatch):
    write_table(path := tmp_path / "a.xlsx", ["a"], [{"a": "x" * 30_000}] * 10)
    monkeypatch.setattr("agentsandbox.tables.xlsx_reading._check_unpacked_size", lambda *_: None)
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="xlsx:5: by this row, the text of the cells is larger"):
        list(read_table(path))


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


def test_what_many_steps_have_added_to_may_be_larger_than_one_step_can_make():
    texts = ["x" * 10**6] * 1001
    with pytest.raises(DataError, match=ALL_TEXT):
        snapshot(texts, "result", NEW)
    assert snapshot(texts) == texts


def test_a_large_value_with_a_cycle_is_still_refused_for_that():
    cycle = []
    cycle.append(cycle)
    value = [[0] * sizes.UNMEASURED, cycle]
    with pytest.raises(AgentSandboxError, match=r"itself|cycle"):
        snapshot(value)
