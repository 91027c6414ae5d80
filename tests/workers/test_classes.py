"""A scheduler carries the objects whose classes only its workers have."""

import json
import sqlite3
from pathlib import Path
from typing import Literal

import pytest

from agentsandbox import Orchestrator, Runs, RunWaiting, module
from agentsandbox.values import to_json
from tests.workers.conftest import TOKEN, on_workers
from tests.workers.fleet import COMMAND, Fleet, broker_url

CLASSES = str(Path(__file__).with_name("classes.py"))
AS_DATA = {
    "mood": "glad",
    "level": 1,
    "point": [1, 2],
    "verdict": {"score": 0.5, "entries": [{"mood": "glad"}]},
    "words": ["a", "b"],
    "page": {"first": 1},
    "row": {"a": 1},
    "name": "ann",
    "third": "1/3",
    "cursor": {"at": 7},
    "tally": [1, 1],
    "keyed": {"glad": [[{"mood": "glad"}]], "glad (2)": None},
}


@pytest.fixture(scope="module")
def url(redis_server):
    with Fleet(broker_url("redis", redis_server, 1)) as fleet:
        command = [*COMMAND, "worker", "--broker", fleet.url, "--import", CLASSES]
        fleet.spawn(command, WORKER_TOKEN=TOKEN).ready()
        yield fleet.url


def chain(*nodes, **top):
    linked = [node | {"next": f"n{index + 1}"} for index, node in enumerate(nodes[:-1])]
    return on_workers(*linked, nodes[-1], **top)


async def run(url, *nodes, store="memory://", **options):
    async with Orchestrator(chain(*nodes), store, url) as orchestrator:
        return await orchestrator.run(**options)


async def test_every_kind_reaches_a_later_step_exactly_also_after_a_resume(url, tmp_path):
    store = f"sqlite:///{tmp_path}/runs.db"
    with pytest.raises(RunWaiting):
        await run(
            url,
            {"type": "make_all"},
            {"type": "set", "config": {"copy": "{{ all }}"}},
            {"type": "human", "config": {"ask": "Go", "fields": {"go": "bool"}}},
            {"type": "compare", "input_from_context": "copy"},
            store=store,
            run_id="r",
        )
    async with Runs(store, url) as runs:
        [question] = await runs.inbox()
        await runs.answer(question.id, {"go": True})
        result = (await (await runs.resume("r")).wait()).unwrap()
        shown = await runs.show("r")
    assert result["differ"] == []
    assert to_json(result["all"]) == AS_DATA
    assert to_json(shown.steps[0].output) == {"all": AS_DATA}


async def test_the_schedulers_templates_read_them_as_data(url):
    read = "{{ all.point.y }} {{ all.point[0] }} {{ all.verdict.entries[0].mood }} {{ all.third }}"
    result = await run(
        url,
        {"type": "make_all"},
        {"type": "set", "when": "all.mood == 'glad' and all.level < 2", "config": {"read": read}},
    )
    assert result["read"] == "2 1 glad 1/3"


@pytest.mark.parametrize(
    ("which", "keys"),
    [("verdict", ["score", "entries"]), ("row", ["a"])]
    + [(which, ["n0_output"]) for which in ("cursor", "point", "words", "mood")],
)
async def test_a_result_is_merged_only_if_it_would_be_inline(url, which, keys):
    assert list(await run(url, {"type": "make_one", "config": {"which": which}})) == keys


async def test_a_class_edits_an_object_in_its_context(url):
    result = await run(
        url,
        {"type": "make_all"},
        {"type": "raise_score"},
        {"type": "compare", "input_from_context": "all"},
        {"type": "annotated", "input_from_context": "all.verdict"},
    )
    assert (result["differ"], result["note"]) == (["verdict"], "kept")
    assert result["all"]["verdict"]["score"] == 1.5


async def test_a_class_is_given_a_models_field_and_not_the_whole_model(url):
    result = await run(
        url,
        {"type": "make_all"},
        {"type": "make_one", "config": {"which": "verdict"}},
        {"type": "raise_score", "input_from_context": "score"},
    )
    assert result["given"] == "float"


@pytest.mark.parametrize(
    ("added", "expected"), [(0, (["GLAD"], "kept")), (1, (["GLAD", "GLAD"], ""))]
)
async def test_what_code_without_the_class_changes_is_plain_data(url, added, expected):
    @module
    def extend(input_data: dict, entries: list[dict[str, Literal["glad"]]]):
        assert entries == [{"mood": "glad"}]

    @module
    def edit(input_data):
        input_data["entries"] += [{"mood": "glad"}] * added
        return input_data

    result = await run(
        url,
        {"type": "make_one", "config": {"which": "verdict"}},
        {"type": "extend", "run_in": "thread"},
        {"type": "edit", "run_in": "thread", "input_from_context": "n0_output"},
        {"type": "annotated"},
    )
    assert (result["moods"], result["note"]) == expected


async def test_an_object_is_streamed(url):
    async with Orchestrator(chain({"type": "make_all"}), "memory://", url) as orchestrator:
        handle = await orchestrator.start()
        assert [it.data async for it in handle.events() if it.kind == "emitted"] == [(3, 4)]


async def test_a_secret_inside_an_object_goes_by_its_name(url, tmp_path, traffic, monkeypatch):
    monkeypatch.setenv("WORKER_TOKEN", TOKEN)
    config = {"which": "", "note": "{{ secrets.WORKER_TOKEN }}"}
    nodes = {"type": "make_one", "config": config}, {"type": "cursor_at"}
    result = await run(url, *nodes, store=f"sqlite:///{tmp_path}/runs.db")
    stored = "".join(sqlite3.connect(tmp_path / "runs.db").iterdump())
    assert result["length"] == len(TOKEN)
    assert TOKEN.encode() not in b"".join(traffic) and TOKEN.encode().hex().upper() not in stored


async def test_their_data_fits_typed_inputs_and_tables(url, tmp_path):
    types = {"mood": "str", "level": "int", "verdict": "dict", "words": "list[str]"}
    inner = {
        "inputs": types,
        "modules": [{"id": "s", "type": "set", "config": {"m": "{{ mood }}"}}],
    }
    nested = {
        "type": "pipeline",
        "input": "{{ all }}",
        "config": {"definition": inner, "allow": ["set"]},
    }
    async with Orchestrator(chain({"type": "make_all"}, nested), "memory://", url) as orchestrator:
        for suffix in ("csv", "xlsx", "jsonl"):
            [row] = await orchestrator.run_each([{"id": 1}], out=tmp_path / f"out.{suffix}")
    assert row["m"] == json.loads((tmp_path / "out.jsonl").read_text())["m"] == "glad"
    assert "1/3" in (tmp_path / "out.csv").read_text()
