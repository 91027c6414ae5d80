"""One suite for every broker."""

import asyncio

import pytest

from agentsandbox.values import encode
from agentsandbox.workers import open_broker
from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import SCHEDULERS, VERSION, WORKERS
from agentsandbox.workers.transports import new_transport
from tests.workers.conftest import until
from tests.workers.fleet import KINDS

everywhere = pytest.mark.parametrize("kind", KINDS)
natively = pytest.mark.parametrize("kind", ["redis", "amqp"])


@pytest.fixture
async def connect(fleet):
    opened = []

    async def connect(inbox, topic=WORKERS):
        transport, got = new_transport(Address.parse(fleet.url)), []
        await transport.open(inbox, topic)
        opened.append((transport, asyncio.create_task(transport.receive(got.append))))
        return transport, got

    yield connect
    for transport, task in opened:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        await transport.close()


async def depth_becomes(transport, type, depth):
    async with asyncio.timeout(30):
        while await transport.depth(type) != depth:
            await asyncio.sleep(0.01)


@everywhere
async def test_an_inbox_keeps_order_and_a_topic_reaches_all_of_a_kind(connect):
    (_, first), (_, second) = await connect("a"), await connect("b")
    sender, own = await connect("c", SCHEDULERS)
    frames = [bytes([n % 256]) * (n + 1) for n in range(600)]
    await sender.send([("nobody", b"lost"), *(("a", frame) for frame in frames)])
    await until(lambda: len(first) == 600)
    await sender.send([(WORKERS, b"all"), ("c", b"own")])
    await until(lambda: len(first) == 601 and second and own)
    assert (first, second, own) == ([*frames, b"all"], [b"all"], [b"own"])


@everywhere
async def test_each_type_has_a_queue_that_needs_no_worker(connect):
    transport, _ = await connect("a")
    assert await transport.depth("v1.打分") == 0
    await transport.submit("v1.打分", "a", 3)
    await transport.submit("other", "a", 1)
    await depth_becomes(transport, "v1.打分", 3)
    await depth_becomes(transport, "other", 1)


@natively
async def test_tickets_are_taken_as_there_is_room_and_leave_nothing_behind(connect):
    transport, _ = await connect("a")
    await transport.submit("work", "me", 5)
    taken = []
    task = asyncio.create_task(transport.consume(["work", "idle"], 2, taken.append))
    await until(lambda: len(taken) == 2)
    await depth_becomes(transport, "work", 3)
    for position in range(5):
        await until(lambda position=position: len(taken) > position)
        assert len(taken) <= position + 2
        taken[position].done()
    await depth_becomes(transport, "work", 0)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert [ticket[:2] for ticket in taken] == [("work", "me")] * 5


@pytest.mark.parametrize("kind", ["amqp"])
async def test_a_ticket_is_acknowledged_before_rabbitmq_loses_patience(connect, monkeypatch):
    monkeypatch.setattr("agentsandbox.workers.transports.rabbit._LONGEST_HOLD", 0.01)
    transport, _ = await connect("a")
    await transport.submit("work", "me", 3)
    task = asyncio.create_task(transport.consume(["work"], 1, (taken := []).append))
    await until(lambda: len(taken) == 3)
    taken[0].done()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def test_a_frame_of_the_wrong_shape_leaves_a_link_connected(fleet, connect, caplog):
    transport, _ = await connect("a")
    async with open_broker(fleet.url) as broker:
        await broker.check()
        frames = [b"\xc1", *(encode([VERSION, "a", 0, 1, encode(it)]) for it in (5, [5], [[]]))]
        await transport.send([(SCHEDULERS, frame) for frame in frames])
        await until(lambda: caplog.text.count("Dropped a message") == 4)
    assert "Lost the broker" not in caplog.text


@everywhere
async def test_what_is_put_can_be_read_until_it_is_dropped(connect):
    (writer, _), (reader, _) = await connect("a"), await connect("b")
    assert await reader.get("key") is None
    await writer.put("key", b"old", 60)
    await writer.put("key", large := bytes(range(256)) * 36_000, 60)
    assert await reader.get("key") == await reader.get("key") == large
    await reader.drop("key")
    await reader.drop("key")
    assert await writer.get("key") is None


@everywhere
async def test_many_looks_for_missing_results_leave_the_connection_whole(connect):
    transport, got = await connect("a")
    await transport.put("there", b"result", 60)
    looks = [transport.get(key) for key in [*map(str, range(200)), "there"]]
    sends = [transport.send([("a", b"frame")] * 20) for _ in range(20)]
    found = await asyncio.gather(*looks, *sends)
    assert found[:201] == [*[None] * 200, b"result"]
    await until(lambda: len(got) == 400)
