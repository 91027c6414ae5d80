import asyncio
import time
from unittest.mock import Mock

import pytest

from agentsandbox import InputError, Runs
from agentsandbox.modules.builtin.agent import conversations
from agentsandbox.modules.builtin.agent.conversations import Conversation
from agentsandbox.testing import ToolCall
from tests.durability.test_encryption import leaks

DAY = 86_400
ADD = ToolCall("add", {"a": 1, "b": 2})
CHAT = {"prompt": "{{ text }}", "conversation": "{{ who }}", "system": "Be kind"}


def contents(request):
    return [message["content"] for message in request.messages]


def echo(request):
    return f"re {request.messages[-1]['content']}"


async def test_runs_with_one_id_share_their_messages(agent, store_url):
    it = agent(echo, store=store_url, **CHAT)
    async with it.orchestrator:
        for who, text in [(7, "a"), ("other", "b"), (None, "c"), (None, "d"), ("7", "e")]:
            await it.run({"who": who, "text": text})

    assert contents(it.model.requests[3]) == ["Be kind", "d"]
    assert contents(it.model.requests[4]) == ["Be kind", "a", "re a", "e"]


async def test_another_pipeline_does_not_see_them(agent):
    for name in ("sales", "staff"):
        it = agent(echo, top={"name": name}, store="sqlite:///runs.db", **CHAT)
        await it.run({"who": 7, "text": name})

    assert contents(it.model.requests[0]) == ["Be kind", "staff"]


async def test_runs_at_once_lose_no_message(agent, store_url):
    it = agent(echo, store=store_url, **CHAT)
    async with it.orchestrator:
        await asyncio.gather(*(it.run({"who": "w", "text": f"t{n}"}) for n in range(20)))
        await it.run({"who": "w", "text": "last"})

    earlier = contents(it.model.requests[-1])[1:-1]
    assert sorted(earlier[::2]) == sorted(f"t{n}" for n in range(20))
    assert earlier[1::2] == [f"re {text}" for text in earlier[::2]]


@pytest.mark.parametrize(
    ("bound", "roles"),
    [
        ({"max_history": 0}, ""),
        ({"max_history": 3}, "ua"),
        ({"max_history": 4}, "uatta"),
        ({"max_history": 9}, "uatta"),
        ({"max_history": 10}, "uattauatta"),
        ({"max_history_chars": 100}, "ua"),
    ],
)
async def test_the_bound_never_parts_a_call_from_its_results(agent, bound, roles):
    it = agent([[ADD, ADD], "one", [ADD, ADD], "two", "three"], ["add"], **CHAT, **bound)
    for text in "abc":
        await it.run({"who": "w", "text": text})

    assert "".join(message["role"][0] for message in it.model.requests[-1].messages) == f"s{roles}u"


async def test_saving_again_after_a_crash_adds_nothing():
    async with Runs("memory://") as runs:
        conversation = Conversation(runs.store, "p", "w")
        said = [[{"role": "user", "content": text}] for text in "ab"]
        for messages, by in [(said[0], "other"), (said[1], "me"), (said[1], "me")]:
            await conversation.add(messages, 0, by)

        assert await conversation.recent(9, 999) == ([*said[0], *said[1]], 2)


async def test_an_encrypted_run_encrypts_them_and_so_does_the_next(agent, store_url, monkeypatch):
    monkeypatch.setenv("AGENTSANDBOX_KEY", "k" * 32)
    for text, more in [("planted", {"api_key": "sk-written-out-0123"}), ("again", {})]:
        it = agent(echo, store=store_url, top={"name": "secretive"}, **CHAT, **more)
        async with it.orchestrator:
            await it.run({"who": "w", "text": text})

    assert contents(it.model.requests[0]) == ["Be kind", "planted", "re planted", "again"]
    assert not leaks(store_url)
    monkeypatch.setenv("AGENTSANDBOX_KEY", "another" * 5)
    async with Runs(store_url) as runs:
        assert len(await runs.prune_conversations(0)) == 1


async def test_idle_conversations_are_pruned_whole(store_url, monkeypatch):
    said, now = [{"role": "user", "content": "a"}], time.time()
    async with Runs(store_url) as runs:
        ages = {("p", "old"): [99, 90], ("p", "live"): [99, 1], ("p", "7"): [1], ("q", "old"): [99]}
        for key, days in ages.items():
            for age in days:
                with monkeypatch.context() as patch:
                    patch.setattr(conversations, "time", Mock(time=lambda: now - age * DAY))  # noqa: B023
                    await Conversation(runs.store, *key).add(said, 0, f"step {age}")

        assert len(await runs.prune_conversations(30 * DAY, dry_run=True)) == 2
        [gone] = await runs.prune_conversations(30 * DAY, name="p")
        assert (gone.pipeline, gone.updated_at) == ("p", now - 90 * DAY)
        assert len(await runs.prune_conversations(0, name="p", conversation=7)) == 1
        with pytest.raises(InputError, match="pipeline's name"):
            await runs.prune_conversations(0, conversation="old")
        left = [(await Conversation(runs.store, *key).recent(9, 999))[0] for key in ages]
    assert list(map(len, left)) == [0, 2, 0, 1]
