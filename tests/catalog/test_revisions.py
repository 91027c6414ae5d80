import asyncio
import json
from pathlib import Path

import pytest

from agentsandbox import InputError, PipelineError
from agentsandbox.server.catalog import Conflict, NotFound

SAVED = Path(__file__).with_name("saved")
KEY = "a-key-for-tests-that-is-long-enough-0123"
WITH_SECRET = """modules:
  - {id: a, type: sql_executor, config: {url: "sqlite://", query: select 1}}  # was: %s
"""


def giving(value):
    return f"modules: [{{id: a, type: set, config: {{x: {value}}}}}]\n"


async def result(catalog, name, revision=None):
    return (await (await catalog.orchestrator(name, revision)).run())["x"]


async def test_save_diff_and_roll_back(site, store_url):
    site.url, first = store_url, "\ufeff# 说明\r\n" + giving(1) + "\n  # end"
    catalog = await site.serve()
    await catalog.save("p", first, None, "ann")
    await catalog.save("p", giving(2), 1, "bo")
    assert (await catalog.save("p", giving(2), 2, "bo")).revision == 2
    assert f"+{giving(2)}" in await catalog.diff("p", 1, 2)
    await catalog.rollback("p", 1, "cy")
    history = [(it.revision, it.author, it.restores) for it in await catalog.revisions("p")]
    assert history == [(3, "cy", 1), (2, "bo", None), (1, "ann", None)]
    assert (await catalog.get("p")).text == first
    assert [await result(catalog, "p", number) for number in (None, 2)] == [1, 2]
    with pytest.raises(NotFound, match="It has 1 to 3"):
        await catalog.get("p", 4)


async def test_of_saves_at_once_one_wins(site, store_url):
    site.url = store_url
    servers = [await site.serve() for _ in range(4)]
    await servers[0].save("p", giving(0), None, "ann")
    saves = [each.save("p", giving(at + 1), 1, "bo") for at, each in enumerate(servers)]
    ended = await asyncio.gather(*saves, return_exceptions=True)
    [won] = [it for it in ended if not isinstance(it, Conflict)]
    assert [it.text for it in await servers[1].revisions("p")] == [won.text, giving(0)]
    assert {await result(each, "p") for each in servers} == {ended.index(won) + 1}


async def test_servers_that_start_together_load_a_file_once(site, store_url):
    site.url = store_url
    site.write("p.yaml", giving(1))
    servers = await asyncio.gather(*(site.serve() for _ in range(4)))
    assert [(it.revision, it.origin) for it in await servers[0].revisions("p")] == [(1, "folder")]


async def test_only_a_changed_file_replaces_an_edit(site):
    site.write("p.yaml", giving(1))
    await (await site.serve()).save("p", giving(2), 1, "ann")
    await site.stop()
    assert await result(await site.serve(), "p") == 2
    await site.stop()
    site.write("p.yaml", giving(3))
    catalog = await site.serve()
    assert (await result(catalog, "p"), (await catalog.get("p")).revision) == (3, 3)


async def test_a_deleted_pipeline_stays_so_until_it_is_rolled_back(site):
    site.write("p.yaml", giving(1))
    await (await site.serve()).delete("p")
    await site.stop()
    catalog = await site.serve()
    assert await catalog.list() == []
    with pytest.raises(NotFound):
        await catalog.orchestrator("p")
    await catalog.rollback("p", 1, "ann")
    assert await result(catalog, "p") == 1


async def test_other_files_are_ignored(site):
    site.write("compose.yaml", "services:\n  web:\n    ports: !reset []\n---\nmore: 1\n")
    site.write("p.test.yaml", "modules: 3\n")
    site.write("package.json", '{"build": {"modules": true}}')
    site.write("p.json", json.dumps({"name": "j", "modules": [{"id": "a", "type": "logger"}]}))
    catalog = await site.serve()
    assert ([it.name for it in await catalog.list()], catalog.problems) == (["j"], [])


async def test_a_file_is_loaded_or_reported_however_it_is_laid_out(site):
    site.write("flow.yaml", "{description: x, modules: [{id: a, type: logger}]}")
    site.write("indented.yaml", "# a comment\n  version: '1'\n  modules: [{id: a, type: logger}]")
    site.write("unclosed.yaml", "{modules: [{id: a, type: logger}]")
    (site.folder / "wide.json").write_text('{"modules": []}', encoding="utf-16")
    catalog = await site.serve()
    assert [it.name for it in await catalog.list()] == ["flow", "indented"]
    assert [Path(it.file).name for it in catalog.problems] == ["unclosed.yaml", "wide.json"]


@pytest.mark.parametrize("name", ["007", "../x", "a/0000000001", "反馈 \0", "n" * 600, "x.json"])
async def test_a_name_is_only_text(site, name):
    catalog = await site.serve()
    await catalog.save(name, giving(1), None, "ann")
    assert [it.name for it in await catalog.list()] == [name]
    assert (await catalog.orchestrator(name)).definition.spec.name == name


async def test_a_wrong_text_is_placed_and_not_saved(site):
    catalog, text = await site.serve(), "modules:\n  - id: a\n    type: loger\n"
    [found] = await catalog.check(text)
    assert (found.severity, found.line, found.node, found.file) == ("error", 3, "a", None)
    for wrong in (text, "name: other\n" + giving(1), "", "[", "3"):
        with pytest.raises(PipelineError):
            await catalog.save("p", wrong, None, "ann")
    assert await catalog.list() == []


async def test_nesting_by_name_follows_the_store_and_a_run_keeps_its_revisions(site):
    site.write("inner.yaml", giving(1))
    site.write(
        "a.yaml",
        """
        modules:
          - {id: pause, type: wait, config: {signal: go}, next: [fixed]}
          - {id: fixed, type: pipeline, config: {name: inner}}
        """,
    )
    here, other = await site.serve(), await site.serve()
    before = await (await here.orchestrator("a")).start(run_id="before", wait=False)
    await before.wait()
    await other.save("inner", giving(2), 1, "ann")
    await here.refresh()
    await (await (await here.orchestrator("a")).start(run_id="after", wait=False)).wait()
    await other.save("a", giving(9), 1, "ann")
    for run_id, x in (("before", 1), ("after", 2)):
        await other.runs.signal(run_id, "go")
        assert (await (await other.runs.resume(run_id)).wait()).context["x"] == x
        assert (await other.runs.show(run_id)).revision == 1


async def test_a_secret_in_the_text_is_encrypted(site):
    catalog, text = await site.serve(), WITH_SECRET % "postgresql://app:hunter2222@db/app"
    await catalog.save("p", text, None, "ann")
    await catalog.save("p", giving(1), 1, "ann")
    assert not any(b"hunter2222" in it.data for it in await catalog.runs.store.entries())
    assert (await catalog.get("p", 1)).text == text


async def test_a_shared_store_takes_no_secret_without_a_key(site, redis_server):
    site.url = redis_server.new_store_url()
    text = "modules: [{id: a, type: notification, config: {channel: slack, token: sesame, to: x}}]"
    with pytest.raises(InputError, match="its text must be encrypted"):
        await (await site.serve()).save("p", text, None, "ann")


@pytest.mark.parametrize("file", sorted(SAVED.glob("*.json")), ids=lambda file: file.stem)
async def test_what_an_earlier_release_saved_opens(site, monkeypatch, file):
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    catalog = await site.serve()
    for key, data in json.loads(file.read_text()).items():
        await catalog.runs.store.put(key, data.encode(), 0)
    assert [(it.origin, it.restores, it.text) for it in await catalog.revisions("反馈")] == [
        ("folder", 1, "name: 反馈\n" + giving(1)),
        ("api", None, WITH_SECRET % "postgresql://app:hunter2222@db/app"),
        ("folder", None, "name: 反馈\n" + giving(1)),
    ]
    assert [it.name for it in await catalog.list()] == ["反馈"]
    assert (await catalog.get("gone", 1)).text == giving(2)
    site.write("p.yaml", "name: 反馈\n" + giving(1))
    await catalog.reload()
    assert ((await catalog.get("反馈")).revision, await result(catalog, "反馈")) == (3, 1)


async def test_a_missing_key_breaks_only_the_pipelines_that_nest_what_it_hides(site, monkeypatch):
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    nesting = "modules: [{id: a, type: pipeline, config: {name: hidden}}]"
    catalog = await site.serve()
    await catalog.save("hidden", WITH_SECRET % "postgresql://app:hunter2222@db/app", None, "ann")
    await catalog.save("saved", nesting, None, "ann")
    await site.stop()
    monkeypatch.delenv("AGENTSANDBOX_KEY")
    site.write("filed.yaml", nesting)
    site.write("plain.yaml", giving(1))
    catalog = await site.serve()
    assert await result(catalog, "plain") == 1
    assert any("filed.yaml" in str(it) and "AGENTSANDBOX_KEY" in str(it) for it in catalog.problems)
    with pytest.raises(PipelineError, match="AGENTSANDBOX_KEY"):
        await catalog.orchestrator("saved")
