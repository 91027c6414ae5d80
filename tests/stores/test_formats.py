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
    assert await commit(store, await store.claim("run"), b"d")
    assert await store.read("run") == [b"a", b"b", b"c", b"d"]
    await create(store, "another")
