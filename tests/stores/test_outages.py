"""Servers that crash, and replies that are lost on the way."""

import asyncio
import gc
from contextlib import suppress

import pytest

from agentsandbox.errors import StoreError
from agentsandbox.stores import Commit, Lease, Letter, open_store, remote
from tests.servers import PostgresServer, RedisServer, free_port
from tests.stores.steps import commit, create


@pytest.fixture(params=["postgresql", "redis"])
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


class Relay:
    """Stands before a server, and can lose the reply to a request that the server has applied."""

    def __init__(self, port):
        self.port, self.links, self.lost = port, 0, 0
        self.lose_after, self.hang, self.meanwhile = None, False, None

    async def serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        self.links += 1
        doomed = False

        async def requests():
            nonlocal doomed
            with suppress(ConnectionError):
                while data := await from_client.read(65536):
                    if self.lose_after and self.lose_after in data:
                        doomed, self.lose_after = True, None
                    to_server.write(data)
            to_server.close()

        forwarding = asyncio.create_task(requests())
        while data := await from_server.read(65536):
            if doomed:
                self.lost += 1
                await (self.meanwhile() if self.meanwhile else asyncio.sleep(0))
                if self.hang:
                    await forwarding
                break
            to_client.write(data)
        to_client.close()
        await forwarding
        self.links -= 1

    async def emptied(self):
        async with asyncio.timeout(5):
            while self.links:
                await asyncio.sleep(0.005)


@pytest.fixture
async def relay(server):
    relay = Relay(server.port)
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as listener:
        relay.direct_url = server.new_store_url()
        port = listener.sockets[0].getsockname()[1]
        relay.url = relay.direct_url.replace(f":{server.port}/", f":{port}/")
        relay.store = open_store(relay.url)
        # The server then has each statement and script, so a request's first reply is its result.
        await commit(relay.store, await create(relay.store, "warm"), b"a")
        await create(relay.store, "warmer", release="waiting")
        await relay.store.claim("warmer")
        await relay.store.post([Letter("warm", "a", b"")])
        yield relay
        await relay.store.close()
        await relay.emptied()


async def test_a_create_whose_reply_is_lost_lands_once(relay):
    relay.lose_after = b"doomed"
    creates = [Commit(Lease(id_), [b"a"], ("n", "f")) for id_ in ("doomed", "doomed", "warm")]
    assert await relay.store.commit(creates) == [True, False, False]
    assert await commit(relay.store, creates[0].lease, b"b")
    assert (relay.lost, await relay.store.read("doomed")) == (1, [b"a", b"b"])


@pytest.mark.parametrize("hang", [False, True], ids=["cut", "silent"])
async def test_a_commit_whose_reply_is_lost_lands_once(relay, hang, monkeypatch):
    lease = await create(relay.store)
    monkeypatch.setattr(remote, "REPLY_SECONDS", 0.2)
    relay.lose_after, relay.hang = b"doomed", hang
    assert await commit(relay.store, lease, b"doomed")
    assert (relay.lost, lease.size, await relay.store.read("run")) == (1, 1, [b"doomed"])


async def test_a_lost_release_is_not_refused_because_another_has_claimed_since(relay):
    lease, other = await create(relay.store), open_store(relay.direct_url)

    async def take_over():
        assert await commit(other, await other.claim("run"), b"theirs", closed=["doomed"])

    relay.lose_after, relay.meanwhile = b"doomed", take_over
    assert await commit(relay.store, lease, asked=[("doomed", b"")], release="waiting")
    assert (await other.read("run"), await other.questions()) == ([b"theirs"], [])


async def test_a_claim_whose_reply_is_lost_is_not_busy(relay):
    await create(relay.store, "doomed", release="waiting")
    relay.lose_after = b"doomed"
    assert ((await relay.store.claim("doomed")).epoch, relay.lost) == (2, 1)


async def test_a_post_whose_reply_is_lost_lands_once(relay):
    relay.lose_after = b"COMMIT" if relay.url.startswith("postgresql") else b"doomed"
    letter = Letter("warm", "doomed", b"")
    assert await relay.store.post([letter, letter, Letter("warm", "a", b"")]) == [
        True,
        False,
        False,
    ]
    assert (relay.lost, await relay.store.mail({"warm": 1})) == (1, [letter])


async def test_connections_go_with_their_loop_or_their_store(relay):
    await asyncio.to_thread(asyncio.run, relay.store.runs())
    await asyncio.to_thread(asyncio.run, relay.store.close())
    await relay.emptied()
    await open_store(relay.url).runs()
    gc.collect()
    await relay.emptied()


@pytest.mark.parametrize("kind", [PostgresServer, RedisServer])
async def test_a_server_that_crashes_amid_commits_is_waited_for(kind, caplog):
    async def until(condition):
        while not condition():
            await asyncio.sleep(0.005)

    async def chain(lease):
        while "is back" not in caplog.text:
            assert await commit(store, lease, b"%d" % lease.size)

    with kind().running() as server:
        store = open_store(server.url)
        leases = [await create(store, str(n)) for n in range(3)]
        chains = asyncio.gather(*map(chain, leases))
        await until(lambda: leases[0].size > 20)
        await asyncio.to_thread(server.stop)
        await until(lambda: "has gone away" in caplog.text or chains.done())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(store.runs(), 0.1)
        await asyncio.to_thread(server.start)
        await chains
        for lease in leases:
            assert await store.read(lease.run_id) == [b"%d" % n for n in range(lease.size)]
        await store.close()
    assert [record.name for record in caplog.records] == ["agentsandbox.store"] * 2
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("scheme", ["postgresql", "redis"])
async def test_a_server_that_was_never_reached_is_an_error(scheme):
    pytest.importorskip({"postgresql": "asyncpg"}.get(scheme, scheme))
    store = open_store(f"{scheme}://me:s3cret@127.0.0.1:{free_port()}/0")
    with pytest.raises(StoreError, match=r"cannot be reached.*server is running") as raised:
        await store.runs()
    assert "s3cret" not in f"{raised.value} {store.url} {store!r}"


async def test_a_commit_that_the_server_would_hang_up_on_is_refused(server):
    store = open_store(server.new_store_url())
    with pytest.raises(StoreError, match="600 MB is too large"):
        await create(store, records=[bytes(1_000_000)] * 600)


async def test_a_wrong_password_is_named_but_not_shown(server):
    with pytest.raises(StoreError, match="Check the user and password") as raised:
        await open_store(server.url.replace("s3cret", "m1stake")).runs()
    assert "m1stake" not in str(raised.value)


@pytest.mark.parametrize("theirs", [b"theirs", None], ids=["overwritten", "deleted"])
async def test_a_put_whose_reply_is_lost_knows_that_it_won(relay, theirs):
    other = open_store(relay.direct_url)

    async def overtake():
        assert await other.put("doomed", theirs, (await other.entry("doomed")).version)

    await relay.store.put("warm", b"", 0)
    relay.lose_after, relay.meanwhile = b"doomed", overtake
    assert await relay.store.put("doomed", b"mine", 0)
    left = [entry.data for entry in await other.entries("doomed")]
    assert (relay.lost, left) == (1, [theirs] if theirs else [])


async def test_a_put_whose_reply_is_lost_knows_that_it_lost(relay):
    await relay.store.put("doomed", b"same", 0)
    relay.lose_after = b"doomed"
    assert (await relay.store.put("doomed", b"same", 0), relay.lost) == (False, 1)


async def test_a_delete_whose_reply_is_lost_knows_that_it_won(relay):
    await relay.store.put("doomed", b"", 0)
    version = (await relay.store.entry("doomed")).version
    relay.lose_after = b"doomed"
    assert (await relay.store.put("doomed", None, version), relay.lost) == (True, 1)


async def test_a_put_that_outlasts_its_receipt_does_not_guess(relay, monkeypatch):
    await relay.store.put("k", b"", 0)
    monkeypatch.setattr(remote, "RECEIPT_SECONDS", 0)
    with pytest.raises(StoreError, match="too long to tell"):
        await relay.store.put("k", b"", 0)
