"""Secrets that no variable holds are in no byte of any store, and their runs still go on."""

import os
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, Runs
from tests.durability.saving import DUMPS
from tests.stores.dumps import restore

SAVED = Path(__file__).with_name("saved") / "encrypted"
KEY = "the-key-that-the-saved-runs-were-encrypted-with"
GIVEN = {"user": "li", "password": "planted-input"}


@pytest.fixture(autouse=True)
def project(tmp_path):
    for name in "pipeline.yaml", "secret_steps.py":
        shutil.copy(SAVED / name, tmp_path)


def expected(user="li", password="planted-input", literal="planted-literal"):
    texts = literal, password, "planted-answer", "planted-signal"
    digests = [sha256(text.encode()).hexdigest() for text in texts]
    return [*digests[:2], f"planted-session-{user}", *digests[2:]]


def stored_text(url):
    """All that the store holds, as its own tools give it: some as text, and some in hex."""
    kind = url.partition(":")[0]
    text = "\n".join(DUMPS[kind](url, "dump"))
    if kind == "sqlite":
        files = Path(url.removeprefix("sqlite:///")).parent.glob("runs.db*")
        text += "".join(file.read_bytes().decode("latin-1") for file in files)
    return text


def leaks(url):
    text = stored_text(url).lower()
    assert "secretive" in text
    return "planted" in text or b"planted".hex() in text


async def begin(url, key=KEY):
    os.environ["AGENTSANDBOX_KEY"] = key
    async with Orchestrator("pipeline.yaml", url) as pipeline:
        return (await (await pipeline.start(GIVEN, run_id="r", wait=False)).wait()).status


async def finish(runs, run_id):
    for question in await runs.inbox(run_id):
        await runs.answer(question.id, {"code": "planted-answer"})
        await runs.signal(run_id, "go", {"pin": "planted-signal"})
    return await (await runs.resume(run_id)).result()


async def recover(url):
    """With a new key, and the old one after it."""
    os.environ["AGENTSANDBOX_KEY"] = f"{KEY[::-1]}, {KEY}"
    async with Runs(url) as runs:
        Path("broken").touch()
        errors = (await (await runs.resume("r")).wait()).errors
        Path("broken").unlink()
        file = Path("pipeline.yaml")
        file.write_text(file.read_text().replace("planted-literal", "planted-edit"))
        await (await runs.retry("r", wait=False)).wait()
        await (await runs.fork("r", "literal", {"password": "planted-fork"}, new_run_id="f")).wait()
        return errors, await finish(runs, "r"), await finish(runs, "f")


async def show(url):
    os.environ["AGENTSANDBOX_KEY"] = f"{KEY},{KEY[::-1]}"
    async with Runs(url) as runs:
        return [step.path for step in (await runs.show("r")).steps]


def test_a_run_is_killed_resumed_retried_forked_and_shown(store_url, child, tmp_path):
    (tmp_path / "kill").touch()
    assert child(begin, store_url).outcome() is None
    assert not leaks(store_url)

    errors, result, fork = child(recover, store_url).outcome()
    assert errors == ["returned: refused ***"]
    assert result == expected()
    assert fork == expected(password="planted-fork", literal="planted-edit")
    assert "signalled" in child(show, store_url).outcome()
    assert not leaks(store_url)


async def begin_batch(url):
    os.environ["AGENTSANDBOX_KEY"] = KEY
    rows = [{"user": user, "password": f"planted-row-{user}"} for user in "ab"]
    async with Orchestrator("pipeline.yaml", url) as pipeline:
        await (await pipeline.start_each(rows, key="user", run_id="b", wait=False)).wait()
        [question, _] = sorted(await pipeline.runs.inbox(), key=lambda each: each.key)
        await pipeline.runs.answer(question.id, {"code": "planted-answer"})
        await pipeline.runs.signal("b", "go", {"pin": "planted-signal"})
    return True


async def finish_batch(url):
    os.environ["AGENTSANDBOX_KEY"] = KEY
    async with Runs(url) as runs:
        return [row["output"] for row in await finish(runs, "b")]


ROWS = [expected(user, f"planted-row-{user}") for user in "ab"]


def test_a_batch_keeps_its_rows_questions_and_letters_encrypted(store_url, child):
    assert child(begin_batch, store_url).outcome() is True
    assert not leaks(store_url)
    assert child(finish_batch, store_url).outcome() == ROWS
    assert not leaks(store_url)


async def test_what_an_earlier_release_encrypted_is_opened_and_finished(request, child):
    """The dump is what `begin_batch` left, with "." for its folder. Never regenerate it."""
    url = await restore(SAVED / "sqlite-batch.sql", "", request)
    assert child(finish_batch, url).outcome() == ROWS
