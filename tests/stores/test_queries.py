"""What a server asks of a store, which every store must answer alike."""

import asyncio
import time

import pytest

from agentsandbox import Orchestrator, RunWaiting, module
from agentsandbox.stores import Commit, Lease, Letter, open_store
from tests.stores.steps import commit, create, ids, spawn


async def due(store, *limit):
    return [run.id for run in await store.due(*limit)]


async def test_an_empty_store_has_nothing(store):
    assert (await store.due(), await store.counts(0), await store.count_questions()) == ([], {}, 0)


async def test_pages_of_runs_hold_still_while_runs_come_and_go(store):
    for n in range(5):
        await create(store, f"r{n}", release="failed" if n % 2 else "succeeded")
    cursor = (await store.runs(limit=2))[-1].cursor
    await store.delete(["r3", "r4"])
    await create(store, "new")
    assert await ids(store, before=cursor, limit=2) == ["r2", "r1"]
    assert await ids(store, before=cursor, statuses=["succeeded"]) == ["r2", "r0"]
    assert await ids(store, before=cursor, run_id="r1") == ["r1"]
    assert await ids(store, before=cursor, run_id="new") == await ids(store, before=0) == []
    assert await ids(store, before=10**30, limit=1) == ["new"]


async def test_runs_are_searched_by_part_of_the_id_or_name(store):
    for run_id, name in [("Order-1", "a"), ("x", "ORDERS"), ("5%", "审批"), ("É_", "b")]:
        await create(store, run_id, name=name)
    assert await ids(store, search="rDer") == ["x", "Order-1"]
    assert await ids(store, search="order", name="a") == ["Order-1"]
    assert await ids(store, search="%") == await ids(store, search="批") == ["5%"]
    assert await ids(store, search="_") == await ids(store, search="É") == ["É_"]
    for text in (".", "1a", "é", "\0"):
        assert await ids(store, search=text) == []


async def test_listings_go_on_past_a_page_of_the_server(store):
    made = [(Lease(f"r{n}"), [(f"q{n}", b"")]) for n in range(2001)]
    await store.commit(
        [Commit(lease, (), ("n", "f"), "waiting", asked=asked) for lease, asked in made]
    )
    assert await ids(store, search="r0", limit=5) == ["r0"]
    assert await store.counts() == {("n", "waiting"): 2001}
    assert await store.count_questions() == len(await store.questions()) == 2001


async def test_a_run_is_due_when_its_lease_lapses_or_it_is_handed_over(store):
    await create(store, "held")
    for status in ("interrupted", "partial", "waiting", "failed"):
        await create(store, status, release=status)
    handed = await create(store, "handed")
    assert await commit(store, handed, b"last", release="running")
    assert not await commit(store, handed, b"late")
    store.lease_seconds = 0.01
    await create(store, "lapsed")
    await asyncio.sleep(0.02)
    assert await due(store) == ["handed", "lapsed"]
    assert {run.status for run in await store.due()} == {"interrupted"}
    store.lease_seconds = 30
    assert (await store.claim("handed")).size == 1
    assert await due(store) == ["lapsed"]


async def test_a_run_is_due_once_its_owner_has_died(store_url):
    body = """
        await store.commit([Commit(Lease("run"), [], ("n", "f"))])
        print()
        time.sleep(60)
    """
    store = open_store(store_url)
    with spawn(store_url, body) as owner:
        try:
            owner.stdout.readline()
            assert (await due(store), await store.counts()) == ([], {("n", "running"): 1})
        finally:
            owner.kill()
    assert (await due(store), await store.counts()) == (["run"], {("n", "interrupted"): 1})


async def test_a_waiting_run_is_due_when_its_time_has_come(store):
    for run_id, seconds in [("a", -9), ("later", 60), ("b", -5)]:
        await create(store, run_id, release="waiting", wake_at=time.time() + seconds)
    await store.post([Letter("a", "also", b"")])
    assert (await due(store), await due(store, 1)) == (["a", "b"], ["a"])
    lease = await store.claim("b")
    assert await due(store) == ["a"]
    await commit(store, lease, release="waiting", wake_at=time.time() + 60)
    assert await due(store) == ["a"]


async def test_a_waiting_run_is_due_until_its_letters_have_been_seen(store):
    lease = await create(store)
    await create(store, "paused", release="interrupted")
    await store.post([Letter("run", "a", b""), Letter("run", "b", b""), Letter("paused", "a", b"")])
    assert await due(store) == []
    await commit(store, lease, release="waiting", seen=1)
    assert not await commit(store, lease, release="waiting", seen=2)
    assert await due(store) == ["run"]
    await commit(store, await store.claim("run"), release="waiting", seen=2)
    await commit(store, await store.claim("run"), release="waiting")
    await store.post([Letter("run", "a", b"refused")])
    assert await due(store) == []
    await store.post([Letter("run", "c", b"")])
    assert await due(store) == ["run"]


async def test_counts_cover_what_is_unfinished_or_recent(store):
    await create(store, "old", release="succeeded")
    await create(store, "waits", release="waiting")
    await create(store, "retried", release="failed")
    await store.claim("retried")
    await asyncio.sleep(0.002)
    for run_id, name in [("a", "triage"), ("b", "triage"), ("c", "审批")]:
        await create(store, run_id, name=name, release="succeeded")
    [first] = await store.runs(run_id="a")
    unfinished = {("triage", "waiting"): 1, ("triage", "running"): 1}
    recent = {**unfinished, ("triage", "succeeded"): 2, ("审批", "succeeded"): 1}
    assert await store.counts() == unfinished
    assert await store.counts(first.created_at) == recent
    assert await store.counts(0) == {**recent, ("triage", "succeeded"): 3}


async def test_a_journal_is_read_from_any_record_on(store):
    await create(store, "before", [b"x"])
    lease = await create(store)
    for records in ([b"a", b"b", b""], [], [b"d"], [b"e", b"f"], []):
        await commit(store, lease, *records)
    await create(store, "after", [b"y"])
    for start in (*range(8), 2**70):
        assert await store.read("run", start) == [b"a", b"b", b"", b"d", b"e", b"f"][start:]
    assert await store.read("absent", 1) == []


async def test_questions_are_paged_and_counted(store):
    async def listed(**filters):
        return "".join(question.id for question in await store.questions(**filters))

    lease = await create(store, asked=[(id_, b"") for id_ in "zyxw"])
    await create(store, "other", asked=[("v", b"")])
    await store.post([Letter("run", "x", b"")])
    assert (await listed(limit=3), await store.count_questions()) == ("zyw", 4)
    cursor = (await store.questions(limit=2))[-1].cursor
    await commit(store, lease, asked=[("z", b"replaced")], closed=["y"])
    assert await listed(after=cursor) == "wv"
    assert await listed(after=cursor, limit=1) == await listed(after=cursor, run_id="run") == "w"
    assert await listed(after=cursor, question_id="z") == await listed(limit=0) == ""


async def test_a_real_run_is_due_for_an_answer_and_once_for_an_early_signal(store):
    flow = Orchestrator(
        {"modules": [{"id": "a", "type": "human", "config": {"ask": "Go"}}]}, store=store
    )
    with pytest.raises(RunWaiting):
        await flow.run(run_id="run")
    await flow.runs.signal("run", "early")
    assert await due(store) == ["run"]
    [question] = (await (await flow.runs.carry_on("run")).wait()).questions
    assert await due(store) == []
    await flow.runs.answer(question.id)
    assert await due(store) == ["run"]
    await (await flow.runs.carry_on("run")).result()
    assert await due(store) == []


async def test_a_real_run_is_paused_unless_it_is_handed_over(store):
    began = asyncio.Semaphore(0)

    @module
    async def endless():
        began.release()
        await asyncio.Event().wait()

    flow = Orchestrator({"modules": [{"id": "a", "type": "endless"}]}, store=store)
    for run_id in ("handed", "paused"):
        handle = await flow.start(run_id=run_id)
        await began.acquire()
        assert (await handle.interrupt(hand_over=run_id == "handed")).status == "interrupted"
    assert await due(store) == ["handed"]
    [paused] = await flow.runs.find(statuses=["interrupted"], limit=1)
    assert [run.id for run in await flow.runs.find(search="D", before=paused.cursor)] == ["handed"]
