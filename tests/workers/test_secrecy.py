"""A secret that only a worker's module declares stays out of the store."""

import json

import pytest

from agentsandbox import InputError, Orchestrator, Runs, RunWaiting
from agentsandbox.modules.environment import key_file
from agentsandbox.runtime.keys import ENCRYPTED
from tests.workers.conftest import KEY, on_workers
from tests.workers.fleet import COMMAND

SECRET = "per-run-4f9a77"
ASK = {"type": "human", "config": {"ask": "Go", "fields": {"go": "bool"}}}


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


async def stored(runs, run_id="r"):
    return b"".join(await runs.store.read(run_id))


@pytest.mark.parametrize(
    ("nodes", "given"),
    [
        ([{"type": "sign"}], {"token": SECRET}),
        ([{"type": "sign", "config": {"token": SECRET}}], {}),
        ([{"type": "echo", "input": {"token": SECRET}, "next": "n1"}, {"type": "sign"}], {}),
    ],
)
async def test_the_run_is_encrypted_from_its_start(
    broker, store, traffic, monkeypatch, nodes, given
):
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    async with Orchestrator(on_workers(*nodes), store, broker) as orchestrator:
        assert (await orchestrator.run(given, run_id="r"))["signed"] == len(SECRET)
        assert SECRET.encode() not in await stored(orchestrator.runs) + b"".join(traffic)


async def test_a_variables_secret_needs_no_encryption(broker, store):
    node = {"type": "sign", "config": {"token": "{{ secrets.WORKER_TOKEN }}"}}
    async with Orchestrator(on_workers(node), store, broker) as orchestrator:
        await orchestrator.runs.broker.workers()
        await orchestrator.run(run_id="r")
        assert ENCRYPTED not in (await stored(orchestrator.runs))[:3]


@pytest.mark.parametrize("store_url", ["sqlite", "redis"], indirect=True)
async def test_with_no_key_the_run_is_refused(broker, store_url):
    async with Orchestrator(on_workers({"type": "sign"}), store_url, broker) as orchestrator:
        with pytest.raises(InputError, match=r'"n0" takes a secret as "token".*AGENTSANDBOX_KEY'):
            await orchestrator.run({"token": SECRET}, run_id="keyless")
        assert not await orchestrator.runs.store.runs(run_id="keyless")


async def test_with_no_worker_yet_it_is_encrypted_in_case(fleet, store, monkeypatch, traffic):
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    # Its own, since a secret that this process has met is encrypted wherever it is found.
    secret = "unmet-5be1c0"
    pipeline = on_workers(
        {"type": "echo", "input": {"token": secret}, "next": "n1"}, {"type": "sign"}
    )
    async with Orchestrator(pipeline, store, fleet.url) as orchestrator:
        handle = await orchestrator.start(run_id="r")
        fleet.start(AGENTSANDBOX_KEY=KEY)
        assert (await handle.wait()).unwrap()["signed"] == len(secret)
        assert secret.encode() not in await stored(orchestrator.runs) + b"".join(traffic)


async def test_that_precaution_asks_no_key_of_a_worker_even_after_a_resume_or_fork(
    fleet, store, monkeypatch
):
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    pipeline = on_workers(ASK | {"next": "n1"}, {"type": "double"})
    async with Orchestrator(pipeline, store, fleet.url) as orchestrator:
        with pytest.raises(RunWaiting):
            await orchestrator.run({"n": 2, "note": SECRET}, run_id="r")
    fleet.start().ready()
    async with Runs(store, fleet.url) as runs:
        [question] = await runs.inbox()
        await runs.answer(question.id, {"go": True})
        assert (await (await runs.resume("r")).wait()).unwrap()["n"] == 4
        assert (await (await runs.fork("r", "n1", new_run_id="f")).wait()).unwrap()["n"] == 4
        assert SECRET.encode() not in await stored(runs) + await stored(runs, "f")


@pytest.mark.parametrize("move", ["resume", "fork"])
async def test_an_edit_that_brings_a_secret_is_encrypted(broker, store, monkeypatch, move):
    monkeypatch.setenv("AGENTSANDBOX_KEY", KEY)
    async with Orchestrator(on_workers(ASK), store, broker) as orchestrator:
        with pytest.raises(RunWaiting):
            await orchestrator.run(run_id="r")
    edit = on_workers(ASK | {"next": "n1"}, {"type": "sign", "config": {"token": SECRET}})
    async with Runs(store, broker) as runs:
        where = {"step": "n0"} if move == "fork" else {}
        handle = await getattr(runs, move)("r", pipeline=edit, **where)
        await handle.wait()
        records = await stored(runs, handle.run_id)
    assert ENCRYPTED in records and SECRET.encode() not in records


@pytest.mark.parametrize("store_url", ["sqlite", "redis"], indirect=True)
async def test_with_neither_a_key_nor_a_worker_no_key_file_is_made(
    fleet, store_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    pipeline = on_workers({"type": "double", "next": "n1"}, {"type": "sign"})
    async with Orchestrator(pipeline, store_url, fleet.url) as orchestrator:
        handle = await orchestrator.start({"n": 1, "token": "late-81d2aa"}, run_id="r")
        fleet.start()
        result = await handle.wait()
        assert ENCRYPTED not in [it[1:3] for it in await orchestrator.runs.store.read("r")]
    assert result.context["n"] == 2 and not key_file().exists()
    assert "AGENTSANDBOX_KEY is not set" in result.errors[0] and "in clear" in result.errors[0]


@pytest.mark.parametrize(
    ("node", "given"),
    [
        ({"type": "sign", "config": {"give": True}}, {"token": SECRET}),
        ({"type": "sign", "config": {"token": "{{ t }}", "give": True}}, {"t": SECRET}),
        ({"type": "log_in", "input_from_context": "login"}, {"login": {"password": SECRET}}),
    ],
)
def test_commands_mask_it_and_nothing_else(broker, fleet, store, node, given):
    def printed(*words):
        process = fleet.spawn([*COMMAND, *words, "--store", store], folder, AGENTSANDBOX_KEY=KEY)
        assert process.process.wait() == 0, process.output
        return process.output

    login = {"login": {"user": "annabel", **given.get("login", {})}}
    (folder := fleet.new_folder()).joinpath("p.json").write_text(
        json.dumps(on_workers(node, context=given | login))
    )
    printed("run", "p.json", "--id", "r", "--broker", broker)
    printed("fork", "r", "--from", "n0", "--id", "f", "--broker", broker)
    printed("show", "f", "--json")
    output = printed("show", "r", "--step", "n0")
    assert SECRET not in output and "***" in output and "annabel" in output
