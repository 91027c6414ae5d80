import asyncio
import csv
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentsandbox.errors import PermanentError
from agentsandbox.modules.builtin.tickets import TicketConfig, local, ticket_creator
from agentsandbox.modules.step import Step
from agentsandbox.tables import read_table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tickets.csv"


def adding(path, name, text="slow", **config):
    return local.add(TicketConfig(path=path, **config), {"text": text}, Step(path=name))


def create(*arguments, **config):
    return asyncio.run(adding(*arguments, **config))


def column(path, name):
    return [row[name] for _, row in read_table(path, expect=[name])]


def test_a_ticket_is_a_row_in_the_working_directory(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    config = TicketConfig(description={"n": 1}, priority=1, labels=["a", "b"])
    step = Step(folder=path.parent / "elsewhere")
    result = asyncio.run(ticket_creator(config, {"text": "=无法登录"}, step))
    [(_, row)] = read_table(path)
    assert list(row.values())[:5] == [result["ticket_id"], "'=无法登录", '{"n": 1}', "1", "a, b"]


def test_the_id_depends_on_the_key_alone(path):
    assert create(path, "a") == create(path.parent / "new" / "b.csv", "a", "other")
    assert create(path, "a") != create(path, "b")


def test_threads_make_one_ticket_per_key(path):
    with ThreadPoolExecutor(32) as pool:
        ids = set(pool.map(lambda n: create(path, str(n // 2)), range(600)))
    assert len(ids) == 300
    assert sorted(column(path, "ticket_id")) == sorted(ids)


async def test_tickets_that_come_during_a_flush_share_the_next_even_if_one_is_cancelled(
    path, monkeypatch
):
    await adding(path, "first")
    flushes, flushing, go_on = [], threading.Event(), threading.Event()

    def held(descriptor):
        flushes.append(descriptor)
        flushing.set()
        go_on.wait(30)

    monkeypatch.setattr("os.fsync", held)
    slow = asyncio.create_task(adding(path, "slow"))
    await asyncio.to_thread(flushing.wait, 30)
    cancelled, *others = [asyncio.create_task(adding(path, str(n))) for n in range(100)]
    await asyncio.sleep(0)
    assert not any(task.done() for task in [slow, *others])
    cancelled.cancel()
    go_on.set()
    assert set(await asyncio.gather(slow, *others)) <= set(column(path, "ticket_id"))
    assert len(flushes) == 2


def test_processes_make_one_ticket_per_key(path):
    script = (
        "import asyncio\nfrom agentsandbox.modules.builtin.tickets import *\n"
        "for n in range(60): asyncio.run(local.add(TicketConfig(), 'slow', Step(path=str(n))))"
    )
    children = [subprocess.Popen([sys.executable, "-c", script], cwd=path.parent) for _ in "abc"]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert sorted(map(int, column(path, "step"))) == list(range(60))


def test_a_file_cut_anywhere_is_mended(path):
    text = '慢, "very"\n"T-1",\n'
    create(path, "a", text)
    create(path, "b", text)
    whole = path.read_bytes()
    for cut in range(len(whole) + 1):
        torn = path.with_name(f"{cut}.csv")
        torn.write_bytes(whole[:cut])
        for name in "abc":
            create(torn, name, text)
        assert column(torn, "summary") == [text] * 3, cut
        assert all(column(torn, "created")), cut


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_a_person_saved_again_is_followed(path, separator, order):
    create(path, "a", "two\nlines")
    create(path, "b")
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    edited = [[*map(str.upper, header), "Owner"], *([*row, "Ann"] for row in reversed(rows))]
    with path.open("w", newline="") as file:
        file.write("Open tickets\n")
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        writer.writerows(row[::order] for row in edited)
    path.write_bytes(path.read_bytes().rstrip())
    for name in "abc":
        create(path, name)
    assert column(path, "step") == ["b", "a", "c"]
    assert column(path, "owner") == ["Ann", "Ann", ""]


def test_a_deleted_file_starts_again(path):
    create(path, "a")
    path.unlink()
    assert [create(path, "a")] == column(path, "ticket_id")


def test_a_file_of_something_else_is_left_alone(path):
    path.write_text("id,text\n1,a")
    with pytest.raises(PermanentError, match="another `path`"):
        create(path, "a")
    assert path.read_text() == "id,text\n1,a"


def test_a_file_saved_in_another_encoding_is_not_garbled(path):
    create(path, "a", "很慢")
    path.write_bytes(path.read_text("utf-8-sig").encode("gbk"))
    with pytest.raises(PermanentError, match="CSV UTF-8"):
        create(path, "b", "很慢")


def test_a_retry_after_a_failed_flush_makes_no_second_ticket(path, monkeypatch):
    def full(descriptor):
        raise OSError("full")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr("os.fsync", full)
        create(path, "a")
    assert [create(path, "a")] == column(path, "ticket_id")


async def test_tickets_are_written_after_a_program_has_cancelled_all_tasks(path):
    before = asyncio.all_tasks()
    first = asyncio.create_task(adding(path, "dropped"))
    while len(tasks := asyncio.all_tasks() - before) < 2:
        await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert first.cancelled()
    await adding(path, "kept", "later")
    assert column(path, "summary") == ["later"]
