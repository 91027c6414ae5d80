from importlib import import_module
from pathlib import Path

import pytest

from agentsandbox.errors import StoreError
from agentsandbox.stores import Letter, formats, open_store
from tests.stores.dumps import restore
from tests.stores.steps import commit, create

SAVED = Path(__file__).with_name("saved")

LATER = {
    "sqlite": ("sqlite.schema", "CREATE TABLE later (a)"),
    "postgresql": ("postgres.schema", "CREATE TABLE {schema}.later (a int)"),
    "redis": ("redis.driver", "redis.call('SET', KEYS[1] .. 'later', 1)"),
}


async def test_an_older_format_is_migrated_and_a_newer_one_refused(store_url, monkeypatch):
    name, migration = LATER[store_url.partition(":")[0]]
    module = import_module(f"agentsandbox.stores.{name}")
    await create(open_store(store_url), records=[b"a"])
    with monkeypatch.context() as later_release:
        later_release.setattr(module, "MIGRATIONS", [*module.MIGRATIONS, migration])
        for _ in range(2):
            assert await open_store(store_url).read("run") == [b"a"]
    with pytest.raises(StoreError, match=r"has format 3.*up to 2.*Upgrade"):
        await open_store(store_url).read("run")


def test_a_journal_with_a_hole_is_corrupt():
    with pytest.raises(StoreError, match=r"corrupt.*past record 1"):
        formats.unpack([(1, b"first"), (3, b"the third record")], "url")


@pytest.mark.parametrize("saved", sorted(SAVED.iterdir()), ids=lambda path: path.stem)
async def test_a_store_saved_in_each_released_format_still_works(saved, request):
    store = open_store(await restore(saved, f"saved_{saved.stem[-1]}", request))
    [run] = await store.runs(fingerprint="f", statuses=["waiting"])
    assert (run.id, run.name, run.wake_at) == ("run", "triage", 1234.5)
    assert await store.questions() == [Letter("run", "q", b"?")]
    assert await store.mail({"run": 0}) == [Letter("run", "signal", b"!")]
    assert await store.due() == [run]
    assert await commit(store, await store.claim("run"), b"d", release="waiting")
    assert await store.counts() == {("triage", "waiting"): 1}
    assert len(await store.due()) == 1, "its signal has not been seen"
    kept = [(entry.key, entry.data) for entry in await store.entries()]
    assert kept == ([] if saved.stem.endswith("1") else [("kept", b"k")])
    assert await store.put("new", b"", 0)
    assert (await store.entries())[-1].version == max(e.version for e in await store.entries())
    assert await store.read("run") == [b"a", b"b", b"c", b"d"]
    await create(store, "another")


async def test_a_timer_that_format_1_has_moved_on_is_not_due(redis_server):
    """Format 1 writes a run's fields, and knows nothing of the index of timers."""
    url = redis_server.new_store_url()
    store, prefix = open_store(url), url.rpartition("=")[2]
    for run_id in ("ended", "put off", "pruned", "due"):
        await create(store, run_id, release="waiting", wake_at=1.0)
    with import_module("redis").Redis.from_url(redis_server.url) as client:
        client.hset(f"{prefix}:run:ended", mapping={"status": "succeeded", "wake_at": ""})
        client.hset(f"{prefix}:run:put off", "wake_at", "1e12")
        client.delete(f"{prefix}:run:pruned")
        assert [run.id for run in await store.due()] == ["due"]
        assert client.zrange(f"{prefix}:wakes", 0, -1) == [b"due", b"put off"]
