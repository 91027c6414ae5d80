import asyncio
import sqlite3
import stat
import threading
import time
from contextlib import closing

import pytest

from agentsandbox.errors import StoreError
from agentsandbox.stores import CROWD, Commit, Lease, Letter, open_store
from agentsandbox.stores.sqlite import database, schema
from tests.stores.steps import commit, create, spawn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture
def store(path):
    return open_store(f"sqlite:///{path}")


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def test_the_default_folder_is_private_ignored_and_made_only_to_write(tmp_path, monkeypatch):
    monkeypatch.delenv("AGENTSANDBOX_STORE", raising=False)
    monkeypatch.chdir(tmp_path)
    store = open_store(None)
    monkeypatch.chdir("/")
    assert await store.runs() == await store.questions() == await store.read("run") == []
    assert await store.post([Letter("run", "a", b"")]) == [False]
    assert list(tmp_path.iterdir()) == []
    await create(store)
    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in tmp_path.rglob("*")}
    files = [".gitignore", "runs.db", "runs.db-wal", "runs.db-shm"]
    assert modes == {".agentsandbox": 0o700} | dict.fromkeys(files, 0o600)
    assert (tmp_path / ".agentsandbox/.gitignore").read_text() == "*\n"


async def test_a_commit_suspends_only_on_a_slow_disk(store, monkeypatch):
    lease, turns = await create(store), []
    asyncio.get_running_loop().call_soon(turns.append, "the loop ran")
    monkeypatch.setattr(database, "SLOW_FLUSH", 60)
    assert await commit(store, lease, b"a")
    assert await commit(store, lease, b"b", asked=[("q", b"")])
    assert not turns
    monkeypatch.setattr(database, "SLOW_FLUSH", 0)
    assert await commit(store, lease, b"c")
    assert turns


@pytest.mark.parametrize("locked", [False, True])
async def test_a_crowded_commit_lets_the_loop_go_on_and_judges_each_run(store, path, locked):
    leases = [await create(store, str(n)) for n in range(CROWD)]
    leases[7].epoch += 1
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        if locked:
            other.execute("BEGIN IMMEDIATE")
        writing = asyncio.create_task(store.commit([Commit(each, [b"a"]) for each in leases]))
        await asyncio.sleep(0)
        assert not writing.done()
    assert await writing == [n != 7 for n in range(CROWD)]
    assert [await store.read(str(n)) for n in (6, 7, 8)] == [[b"a"], [], [b"a"]]


async def test_a_loop_that_is_never_idle_does_not_starve_the_thread(store, monkeypatch):
    lease = await create(store)
    monkeypatch.setattr(database, "SLOW_FLUSH", 0)

    async def work():
        for _ in range(10):
            assert await commit(store, lease, b"a")
        return await asyncio.gather(commit(store, lease, b"b"), store.read("run"))

    working = asyncio.create_task(work())
    for _ in range(10_000):
        until = time.perf_counter() + 0.002
        while time.perf_counter() < until:
            pass
        await asyncio.sleep(0)
        if working.done():
            break
    assert working.result()[0]
    assert await store.read("run") == [b"a"] * 10 + [b"b"]


@pytest.mark.parametrize("slow_from", [0, 60])
async def test_values_remembered_together_share_a_commit(store, monkeypatch, slow_from):
    monkeypatch.setattr(database, "SLOW_FLUSH", slow_from)
    statements, keys = [], [str(n) for n in range(50)]
    await store._database.read(lambda db: db.set_trace_callback(statements.append))
    await asyncio.gather(*(store.remember(key, key.encode(), 60) for key in keys))
    assert statements.count("COMMIT") == 1
    assert [await store.recall(key) for key in keys] == [key.encode() for key in keys]


async def test_another_writer_is_waited_for_while_the_loop_runs(store, path, monkeypatch, caplog):
    monkeypatch.setattr(database, "LONG_WAIT", 0)
    lease = await create(store)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = asyncio.create_task(commit(store, lease, b"a"))
        while "is locked" not in caplog.text:
            await asyncio.sleep(0.001)
        assert await store.read("run") == []
    assert await waiting
    assert "is back" in caplog.text


async def test_a_full_disk_writes_nothing_and_the_run_can_go_on(store):
    async def limit(pages):
        pragma = f"PRAGMA max_page_count = {pages}"
        await store._database.read(lambda db: db.execute(pragma).fetchall())

    lease, new, large = await create(store, records=[b"a"]), Lease("new"), bytes(100_000)
    await limit(1)
    batch = [Commit(new, [b"a"], ("n", "f")), Commit(lease, [large])]
    for commits in (batch, batch[1:]):
        with pytest.raises(StoreError, match=r"is full.*Free some disk space"):
            await store.commit(commits)
    assert (new.epoch, lease.size, len(await store.runs())) == (0, 1, 1)
    await limit(1000)
    assert await store.commit(batch) == [True, True]


async def test_a_file_size_limit_loses_nothing_committed(store):
    body = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        lease = Lease("run")
        await store.commit([Commit(lease, create=("n", "f"))])
        try:
            while True:
                await store.commit([Commit(lease, [bytes(3000)])])
        except StoreError as error:
            print(lease.size, error)
    """
    size, message = spawn(store.url, body).communicate()[0].split(" ", 1)
    assert "The disk may be full" in message
    assert len(await store.read("run")) == int(size) > 0


async def test_a_forked_child_has_a_connection_and_a_thread_of_its_own(store):
    body = """
        import os, signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        async def crowd(name):
            commits = [Commit(Lease(f"{name}{n}"), [b"a"], ("n", "f")) for n in range(CROWD)]
            assert all(await store.commit(commits))
        await crowd("first")
        await crowd("second")
        closed, told = os.pipe()
        if not (child := os.fork()):
            signal.alarm(30)
            asyncio.run(crowd("third"))
            os.read(closed, 1)
            asyncio.run(crowd("fourth"))
            os._exit(0)
        await store.close()
        os.write(told, b".")
        print(os.waitpid(child, 0)[1])
    """
    assert spawn(store.url, body).communicate()[0] == "0\n"
    assert len(await store.runs()) == 4 * CROWD


async def test_a_thread_can_fork_while_the_loop_commits(store):
    body = """
        import os, signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def fork():
            if not (child := os.fork()):
                signal.alarm(10)
                os._exit(len(asyncio.run(store.runs())) != 1)
            return os.waitpid(child, 0)[1]
        await store.commit([Commit(lease := Lease("run"), create=("n", "f"))])
        forks = asyncio.ensure_future(asyncio.to_thread(lambda: [fork() for _ in range(10)]))
        while not forks.done():
            assert all(await store.commit([Commit(lease, [b"a"])]))
            await asyncio.sleep(0)
        print(set(forks.result()))
    """
    assert spawn(store.url, body).communicate()[0] == "{0}\n"


async def test_storage_is_close_to_the_size_of_the_records(store, tmp_path):
    lease = await create(store)
    for _ in range(500):
        await commit(store, lease, bytes(1200))
    await store.close()
    assert sum(each.stat().st_size for each in tmp_path.iterdir()) < 800_000


async def test_a_file_that_is_not_ours_is_refused_untouched(store, path):
    execute(path, "CREATE TABLE orders (id)")
    for content in (path.read_bytes(), b"id,text\n" * 100):
        path.write_bytes(content)
        with pytest.raises(StoreError, match="not an AgentSandbox store"):
            await create(store)
        assert path.read_bytes() == content


async def test_a_corrupt_file_is_named(store, path):
    await create(store)
    await store.close()
    path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff"))
    with pytest.raises(StoreError, match=r"is corrupt.*backup"):
        await store.runs()


async def test_a_path_that_cannot_be_a_database_is_explained(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file/runs.db"):
        with pytest.raises(StoreError, match="Check that the path is a file"):
            await create(open_store(f"sqlite:///{path}"))


async def test_migrations_run_in_order(store, path, monkeypatch):
    await create(store)
    await store.close()
    later = ["CREATE TABLE later (a)", "INSERT INTO later VALUES (1)"]
    monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS + later)
    await store.runs()
    assert execute(path, "SELECT * FROM later") == [(1,)]


async def test_closing_ends_its_thread_and_it_can_be_used_again(path):
    base = database.Database(path, "url")
    for _ in range(2):
        thread = await base.write(lambda db: threading.current_thread(), large=True)
        assert thread is not threading.current_thread()
        await base.close()
        await asyncio.to_thread(thread.join, 30)
        assert not thread.is_alive()
