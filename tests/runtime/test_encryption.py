"""Which runs are encrypted, with which key, and what works without it."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from weakref import WeakSet

import pytest
from pydantic import SecretStr

from agentsandbox import (
    InputError,
    Orchestrator,
    RunFailed,
    RunWaiting,
    StoreError,
    mark_secret,
    module,
)
from agentsandbox.definition import load
from agentsandbox.observe import redaction
from agentsandbox.runtime import keys
from agentsandbox.runtime.library import Library
from tests.runtime.kit import build

STORE = "sqlite:///store/s.db"
ASK = "{id: h, type: human, config: {ask: ok}}"
LITERAL = f"[{{id: a, type: sign_in, config: {{token: planted-1}}, next: h}}, {ASK}]"


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    @module
    async def sign_in(token: SecretStr) -> None: ...

    @module
    async def sign_with(input_data: SecretStr) -> None: ...

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    Path("store").mkdir()


def leaks():
    return any(b"planted" in file.read_bytes() for file in Path("store").iterdir())


async def waiting(flow, run_id="r"):
    with pytest.raises(RunWaiting) as raised:
        await flow.run(run_id=run_id)
    return raised.value.questions[0]


def http(auth):
    return f"type: http, config: {{url: 'http://127.0.0.1', auth: {auth}}}"


@pytest.mark.parametrize(
    ("node", "encrypted"),
    [
        ("type: sign_in", True),
        ("type: sign_with", True),
        ("type: sign_in, config: {token: abc}", True),
        ("type: sign_in, config: {token: '{{ secrets.T }}'}", False),
        ("""type: sign_in, config: {token: '{{ env["T"] }}'}""", False),
        ("type: sign_in, config: {token: \"{{ secrets.T | default('abcd') }}\"}", True),
        ("type: sign_in, config: {token: '{{ secrets.T }}{{ more }}'}", True),
        ("type: sign_in, config: {token: 'postgresql://u:{{ secrets.T }}@db/x'}", False),
        ("type: sign_in, config: {token: 'postgresql://u:abcd@{{ env.T }}/x'}", True),
        ("type: sign_in, config: {token: 'sqlite:///data.db'}", False),
        ("type: sign_in, config: {token: 'https://example.com/topic'}", True),
        (http("{bearer: '{{ login_output.body.token }}'}"), True),
        (http("'{{ credentials }}'"), True),
        (http("{username: '{{ user }}', password: '{{ secrets.T }}'}"), False),
        ("modules: [{id: b, type: sign_in}]", True),
        ("type: pipeline, config: {file: inner.yaml}", True),
        ("type: pipeline, config: {file: '{{ which }}'}", True),
        ("type: pipeline, config: {definition: '{{ plan }}', allow: [set, http]}", True),
        ("type: pipeline, config: {definition: '{{ plan }}', allow: [set]}", False),
    ],
)
def test_a_run_is_encrypted_if_a_secret_field_is_fed_by_more_than_variables(node, encrypted):
    Path("inner.yaml").write_text("modules: [{id: b, type: sign_in}]")
    Path("outer.yaml").write_text(f"modules: [{{id: a, {node}}}]")
    assert bool(Library.compile(load("outer.yaml")).exposure) is encrypted


def test_a_run_with_no_such_secret_needs_no_key_and_no_import():
    script = """if True:
        import sys, agentsandbox
        agentsandbox.Orchestrator({"modules": [{"id": "a", "type": "logger"}]}).run_sync()
        assert "cryptography" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not Path("config").exists()


async def test_a_variable_in_a_secret_field_is_kept_out_before_that_field_is_read(monkeypatch):
    @module
    async def peek():
        return {"seen": os.environ["T"]}

    monkeypatch.setenv("T", "planted-1")
    last = "{id: a, type: sign_in, config: {token: '{{ env.T }}'}}"
    nodes = f"[{{id: p, type: peek, next: h}}, {ASK[:-1]}, next: a}}, {last}]"
    async with build(nodes, STORE) as flow:
        await waiting(flow)
    assert not leaks() and not Path("config").exists()


async def test_a_marked_secret_is_encrypted_in_the_journal_and_the_cache():
    calls = []

    @module
    async def fetch():
        mark_secret(token := f"planted-{len(calls)}")
        calls.append(token)
        return {"token": token}

    async with build("[{id: a, type: fetch, cache: 1h}]", STORE) as flow:
        assert await flow.run() == await flow.run() == {"token": "planted-0"}
        assert not leaks()
        keys.key_file().unlink()
        assert await flow.run() == {"token": "planted-1"}


MARKING = """
from urllib.parse import quote
from agentsandbox import mark_secret, module

@module
def log_in(quoted: bool = False, gives: bool = True):
    mark_secret(token := "planted/" + "1")
    return {"token": quote(token, safe="") if quoted else token} if gives else None
"""


def marking(store, run_in="thread", **config):
    Path("marking_steps.py").write_text(MARKING)
    node = {"id": "a", "type": "log_in", "run_in": run_in, "config": config, "cache": "1h"}
    return Orchestrator({"imports": ["marking_steps.py"], "modules": [node]}, store)


async def in_clear(flow, run_id="r"):
    return any(b"planted" in record for record in await flow.runs.store.read(run_id))


@pytest.fixture(params=["redis_server", "postgresql_server"])
def shared_store(request):
    return request.getfixturevalue(request.param).new_store_url()


@pytest.mark.parametrize(("run_in", "quoted"), [("thread", True), ("process", False)])
async def test_with_no_key_a_step_that_gives_a_marked_secret_fails_until_there_is_one(
    shared_store, monkeypatch, run_in, quoted
):
    async with marking(shared_store, run_in, quoted=quoted) as flow:
        with pytest.raises(RunFailed, match=r"a: .*mark_secret.*AGENTSANDBOX_KEY"):
            await flow.run(run_id="r")
        assert not await in_clear(flow)
        monkeypatch.setenv("AGENTSANDBOX_KEY", "k" * 32)
        assert (await (await flow.runs.retry("r")).result())["token"].startswith("planted")
        assert not await in_clear(flow)


async def test_a_marked_secret_that_is_not_stored_needs_no_key(redis_server):
    async with marking(redis_server.new_store_url(), gives=False) as flow:
        assert await flow.run() == {}


async def test_with_no_key_an_input_that_holds_a_marked_secret_is_refused(redis_server):
    mark_secret("planted-1")
    async with build(f"[{ASK}]", redis_server.new_store_url()) as flow:
        with pytest.raises(StoreError, match=r"mark_secret.*AGENTSANDBOX_KEY"):
            await flow.run({"token": "planted-1"}, run_id="r")
        assert not await in_clear(flow)


async def test_a_secret_is_encrypted_however_long_ago_it_was_marked():
    @module
    async def recall():
        return {"token": "planted-300-of-many"}

    for number in range(600):
        mark_secret(f"planted-{number}-of-many")
    async with build("[{id: a, type: recall}]", STORE) as flow:
        await flow.run()
    assert not leaks()


async def test_a_signal_that_holds_a_marked_secret_is_encrypted():
    async with build("[{id: w, type: wait, config: {signal: go}}]", STORE) as flow:
        with pytest.raises(RunWaiting):
            await flow.run(run_id="r")
        mark_secret("planted-1")
        await flow.runs.signal("r", "go", {"token": "planted-1"})
        assert await (await flow.runs.resume("r")).result() == {"w_output": {"token": "planted-1"}}
    assert not leaks()


def test_rivals_make_one_private_key(caplog):
    with ThreadPoolExecutor(8) as pool:
        assert len({key.id for key in pool.map(lambda _: keys.own_key(), range(8))}) == 1
    [file] = Path("config/agentsandbox").iterdir()
    assert os.name != "posix" or file.stat().st_mode & 0o777 == 0o600
    [message] = caplog.messages
    assert str(keys.key_file()) in message


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("AGENTSANDBOX_KEY", "short", "under 32"), ("XDG_CONFIG_HOME", __file__, "cannot be kept")],
)
async def test_a_key_that_will_not_do_stops_the_run_before_it_begins(
    monkeypatch, name, value, cause
):
    monkeypatch.setenv(name, value)
    async with build(LITERAL, STORE) as flow:
        with pytest.raises(InputError, match=cause):
            await flow.run()
        assert not await flow.runs.find()


async def test_a_store_on_a_server_needs_a_given_key_but_not_for_an_older_run(
    redis_server, monkeypatch, caplog
):
    async with build(LITERAL, url := redis_server.new_store_url()) as flow:
        with pytest.raises(InputError, match=r'"token" that no variable.*AGENTSANDBOX_KEY'):
            await flow.run()
        assert not await flow.runs.find() and not Path("config").exists()
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Library, "exposure", None)
        async with build(LITERAL, url) as flow:
            await flow.runs.answer((await waiting(flow)).id)
    async with build(LITERAL, url) as flow:
        assert (await (await flow.runs.resume("r")).wait()).status == "succeeded"
    assert "goes on unencrypted" in caplog.text


async def test_an_edit_that_brings_a_secret_is_encrypted():
    async with build(f"[{ASK}]", STORE) as flow:
        await flow.runs.answer((await waiting(flow)).id)
        edit = [
            {"id": "h", "type": "human", "config": {"ask": "ok"}, "next": "a"},
            {"id": "a", "type": "sign_in", "config": {"token": "planted-1"}},
        ]
        await (await flow.runs.resume("r", pipeline={"modules": edit})).result()
    assert not leaks()


async def test_without_its_key_a_run_is_listed_cancelled_and_pruned(monkeypatch, caplog):
    async with build(LITERAL, STORE) as flow, build(f"[{ASK}]", STORE) as plain:
        question, other, runs = await waiting(flow), await waiting(plain, "plain"), flow.runs
        key = keys.key_file().read_text()
        keys.key_file().unlink()
        for refused in runs.resume("r"), runs.show("r"), runs.answer(question.id):
            with pytest.raises(StoreError, match=r'"r" is encrypted.*Add it to AGENTSANDBOX_KEY'):
                await refused
        assert [info.status for info in await runs.find()] == ["waiting", "waiting"]
        assert await runs.inbox() == [other]
        assert "left out: 1" in caplog.text
        assert (await runs.cancel("r")).status == "cancelled"
        monkeypatch.setenv("AGENTSANDBOX_KEY", key)
        assert (await (await runs.resume("r")).wait()).status == "cancelled"
        assert await runs.inbox() == [other]
        monkeypatch.delenv("AGENTSANDBOX_KEY")
        assert [info.id for info in await runs.prune(-1)] == ["r"]


def test_a_changed_byte_is_noticed():
    data = bytearray(keys.own_key().encrypt(b"a record"))
    assert keys.decrypted(bytes(data), "It") == b"a record"
    data[-20] ^= 1
    with pytest.raises(StoreError, match="It is damaged"):
        keys.decrypted(bytes(data), "It")


async def test_the_secrets_of_runs_that_are_over_are_forgotten_and_no_others(monkeypatch):
    monkeypatch.setattr(redaction, "_SECRETS_IN_AN_ERA", 10)
    monkeypatch.setattr(redaction, "_MOST_SEARCHED", 0)
    monkeypatch.setattr(redaction, "_era", redaction.Era(redaction.moment, 0))
    monkeypatch.setattr(redaction, "_eras", WeakSet([redaction._era]))
    short = build("""
        - {id: a, type: sign_in, config: {token: "{{ given }}"}}
        - {id: b, type: sign_in, config: {token: literal}}
    """)
    mark_secret("marked")

    async def many(prefix):
        for number in range(50):
            await short.run({"given": f"{prefix}{number:02}"})
            gc.collect(1)

    await many("early")
    assert redaction.mask("early00 early49 literal marked") == "early00 *** *** ***"
    assert len(redaction.known_secrets()) < 40
    long = build(f"[{{id: a, type: sign_in, next: h}}, {ASK}]")
    handle = await long.start({"token": "in-use"}, wait=True)
    await many("later")
    assert redaction.mask("in-use") == "***"
    await handle.cancel()
