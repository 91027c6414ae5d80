"""Entries, which every store must keep alike."""

import asyncio

import pytest

from agentsandbox.errors import InputError


async def keys(store, *prefix, **paging):
    return [entry.key for entry in await store.entries(*prefix, **paging)]


async def test_an_entry_is_written_only_at_its_version(store):
    assert (await store.entry("k"), await store.put("k", b"a", 1)) == (None, False)
    assert await store.put("k", b"\xff", 0)
    first = await store.entry("k")
    assert (first.key, first.data) == ("k", b"\xff")
    for wrong in (0, first.version + 1, -1, 10**30):
        assert not await store.put("k", b"b", wrong)
        assert not await store.put("k", None, wrong)
    assert await store.put("k", b"", first.version)
    second = await store.entry("k")
    assert (second.data, second.version > first.version) == (b"", True)
    assert await store.put("k", None, second.version)
    assert (await store.entries(), await store.put("k", None, 0)) == ([], True)


async def test_a_key_that_is_made_again_refuses_its_old_version(store):
    await store.put("k", b"old", 0)
    old = await store.entry("k")
    await store.put("k", None, old.version)
    assert await store.put("k", b"new", 0)
    assert not await store.put("k", b"stale", old.version)
    assert (await store.entry("k")).data == b"new"


async def test_of_writes_that_arrive_together_one_wins(store):
    version = 0
    for _ in range(2):
        won = await asyncio.gather(*(store.put("k", bytes([n]), version) for n in range(12)))
        entry = await store.entry("k")
        assert (sum(won), won[entry.data[0]]) == (1, True)
        version = entry.version


async def test_entries_are_listed_by_prefix_in_pages(store):
    inside = ["a/", "a/%", "a/B", "a/a", "a/a/b", "a/\uffff", "a/😀", "a/" + "😀" * 498]
    for key in ["a0", *reversed(inside), "a", "A/a", "_"]:
        assert await store.put(key, b"", 0)
    assert await keys(store, "a/") == inside
    assert await keys(store, "a/", after="A", limit=3) == inside[:3]
    assert await keys(store, "a/", after="a/a", limit=2) == inside[4:6]
    assert await keys(store, "a/", after="b") == await keys(store, limit=0) == []
    assert (await keys(store, "a/%"), await keys(store, "_")) == (["a/%"], ["_"])
    assert (len(await keys(store)), await store.entry("a/a/")) == (12, None)


@pytest.mark.parametrize("key", ["", "a\0", "\ud800", "k" * 501], ids=range(4))
async def test_a_key_that_some_store_cannot_keep_is_refused_by_all(store, key):
    with pytest.raises(InputError, match="1 to 500 characters"):
        await store.put(key, b"", 0)
    assert (await store.entry(key), await store.entries(key)) == (None, [])
