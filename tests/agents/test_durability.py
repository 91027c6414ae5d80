"""Real kills, and a run that an earlier release left waiting.

`saved/sqlite.sql` must never change. `python -m tests.agents.test_durability FILE` makes another.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, Runs, RunWaiting
from agentsandbox.modules.builtin.agent.conversations import Conversation
from agentsandbox.stores import open_store
from agentsandbox.testing import ScriptedModel, ToolCall
from tests.durability.children import Child
from tests.durability.evidence import ask, effects, ended, journal
from tests.durability.kills import Point
from tests.durability.saving import dump_sqlite, without_folder
from tests.stores.dumps import restore

SAVED = Path(__file__).with_name("saved")
TURNS = 20


def pay(amount):
    return ToolCall("pay", {"amount": amount})


def turn_of(request):
    return 1 + sum(message["role"] == "assistant" for message in request.messages)


def twenty_turns(request):
    """The tenth turn has two calls that need approval."""
    turn = turn_of(request)
    if turn == TURNS:
        return {"paid": 1}
    return [pay(60), pay(70)] if turn == 10 else [pay(turn), pay(turn + 20)]


async def live(url, base_url, point):
    """Runs on to the end, and answers the questions on the way."""
    os.environ["OPENAI_BASE_URL"] = base_url
    store, commits = open_store(url), iter(range(point.commit - 1))

    def counted(commit):
        def count(*arguments):
            if next(commits, None) is None:
                point.light()
            return commit(*arguments)

        return count

    store.commit, store.append_now = counted(store.commit), counted(store.append_now)
    async with Orchestrator("pipeline.yaml", store) as pipeline:
        while True:
            try:
                return await pipeline.run(run_id="r")
            except RunWaiting:
                for question in await pipeline.runs.inbox():
                    amount = 61 if "60" in question.ask else 71
                    values = {"approved": True, "arguments": {"amount": amount}}
                    await pipeline.runs.answer(question.id, values)


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_agent_repeats_no_finished_call(seed, tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    url, chance = f"sqlite:///{tmp_path}/runs.db", random.Random(seed)
    finished, kills, result = {}, -1, None

    with ScriptedModel(twenty_turns) as model:
        while result is None:
            point = Point(chance.randint(3, 10), chance.randrange(1500))
            child = Child(tmp_path, live, url, model.url, point)
            result, kills = child.outcome(), kills + 1
            assert result or child.process.exitcode == -signal.SIGKILL
            calls = Counter(f"support/model#{turn_of(request)}" for request in model.requests)
            calls.update(effect.path for effect in effects(tmp_path))
            assert {path: calls[path] for path in finished} == finished
            finished = {path: calls[path] for path in ended(journal(url))}

    assert result == {"paid": 1}
    assert kills >= 5
    assert len(calls) == TURNS + 2 * (TURNS - 1)
    approved = {(it.path, it.pid) for it in effects(tmp_path) if "#10[" in it.path}
    assert approved == {("support/tools#10[0]/pay", "61"), ("support/tools#10[1]/pay", "71")}
    said, entries = ask(
        url, lambda runs: Conversation(runs.store, "saved_agent", "ana").recent(99, 10**6)
    )
    assert (said[:-1], entries) == (model.requests[-1].messages[1:], 1)


async def leave_waiting(url):
    replies = [{"paid": 0}, [pay(5), ToolCall("gone")], [pay(6), pay(60)]]
    with ScriptedModel(replies) as model:
        os.environ["OPENAI_BASE_URL"] = model.url
        async with Orchestrator("pipeline.yaml", without_folder(open_store(url))) as pipeline:
            await pipeline.run(run_id="earlier")
            with pytest.raises(RunWaiting):
                await pipeline.run(run_id="r")
    return "waiting"


async def finish(url, base_url):
    os.environ["OPENAI_BASE_URL"] = base_url
    async with Runs(url) as runs:
        (question,) = await runs.inbox()
        await runs.answer(question.id, {"approved": True})
        return await (await runs.resume("r")).result()


async def test_a_saved_agent_is_approved_and_finished(request, tmp_path):
    shutil.copy(SAVED / "shop.py", tmp_path)
    url = await restore(SAVED / "sqlite.sql", "", request)

    with ScriptedModel([pay(7), "seventy-eight", {"paid": 78}]) as model:
        assert Child(tmp_path, finish, url, model.url).outcome() == {"paid": 78}

    told = [it["content"] for it in model.requests[-1].messages if it["role"] == "tool"]
    assert told[2:] == ["6 from main", "60 from main", "7 from main"]
    assert [effect.pid for effect in effects(tmp_path)] == ["60", "7"]
    async with Runs(url) as runs:
        said, entries = await Conversation(runs.store, "saved_agent", "ana").recent(99, 10**6)
    assert (said[:-1], entries) == (model.requests[-1].messages[1:], 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Path(sys.argv[1]).open("x") as file:
        shutil.copytree(SAVED, folder, dirs_exist_ok=True)
        saved = f"sqlite:///{folder}/runs.db"
        assert Child(Path(folder), leave_waiting, saved).outcome() == "waiting"
        file.write("\n".join([*dump_sqlite(saved, ""), ""]))
