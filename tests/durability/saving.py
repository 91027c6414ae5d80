"""Saves runs in the present format, for every later release to open and finish.

Copy the newest folder's pipeline and steps to `saved/N`, add what is new, and run:

    python -m tests.durability.saving tests/durability/saved/N
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from agentsandbox import Orchestrator, RunFailed
from agentsandbox.runtime import records
from agentsandbox.runtime.history import History
from agentsandbox.stores import Store, open_store
from tests.durability.children import Child
from tests.servers import DURABLE, empty_store, find_program

TOKEN = "the-token-when-it-was-saved"


def without_folder(store: Store) -> Store:
    """Stores the working directory as ".", padded with slashes so that no length changes."""
    folder, commit = bytes(Path.cwd()), store.commit

    async def rewritten(commits):
        for each in commits:
            dot = b".".ljust(len(folder), b"/")
            each.records = [record.replace(folder, dot) for record in each.records]
        return await commit(commits)

    store.commit, store.appends_now = rewritten, False
    return store


async def make_runs(url: str) -> bool:
    """Leaves a batch and its fork waiting, with letters unread, and another fork cancelled."""
    os.environ["SAVED_TOKEN"] = TOKEN
    async with Orchestrator("pipeline.yaml", without_folder(open_store(url))) as pipeline:
        runs, rows = pipeline.runs, [{"row": row} for row in "abc"]
        await (await pipeline.start_each(rows, key="row", run_id="batch")).interrupt()
        await (await runs.resume("batch")).wait()
        [question] = [each for each in await runs.inbox() if each.key == "c"]
        await runs.answer(question.id, {"fine": False}, by="ana")
        with suppress(RunFailed):
            await (await runs.resume("batch")).result()
        Path("mended").touch()
        await (await runs.retry("batch")).wait()
        for run_id in "fork", "cancelled":
            step = question.step.replace("review", "check")
            await (await runs.fork("batch", step, {"fine": True}, new_run_id=run_id)).wait()
        await runs.cancel("cancelled")
        [question] = [each for each in await runs.inbox("batch") if each.key == "a"]
        await runs.answer(question.id, {"fine": False}, by="ana")
        await runs.signal("batch", "go", {"speed": 3}, by="ana")
        check_complete([await runs.store.read(info.id) for info in await runs.find()])
    return True


def check_complete(journals: list[list[bytes]]) -> None:
    held = {type(event) for journal in journals for event in History("", journal).events()}
    assert held == set(records._EVENTS.values()), set(records._EVENTS.values()) - held
    stored = [record for journal in journals for record in journal]
    kinds = {records.HEADER, records.ROWS, records.EVENTS, records.REVISION}
    assert {record[:1] for record in stored} == kinds
    for private in TOKEN, Path.cwd().name, sys.prefix, str(Path(__file__).parents[2]):
        assert not any(private.encode() in record for record in stored), private


def dump_sqlite(url: str, name: str) -> list[str]:
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
        pragmas = [f"PRAGMA {each}" for each in ("application_id", "user_version")]
        return [*(f"{it} = {db.execute(it).fetchone()[0]};" for it in pragmas), *db.iterdump()]


def dump_postgresql(url: str, name: str) -> list[str]:
    [schema] = parse_qs(urlsplit(url).query)["schema"]
    program = Path(find_program("initdb", "postgresql")).resolve().with_name("pg_dump")
    command = [program, "--inserts", "--no-owner", "-n", schema, url.partition("?")[0]]
    lines = subprocess.check_output(command, text=True).replace(schema, name).splitlines()
    return [line for line in lines if not re.match(r"$|--|\\|SET |SELECT \S+set_config", line)]


def dump_redis(url: str, name: str) -> list[str]:
    """One command a line, with each byte as the character of that number."""
    import redis

    [prefix], lines = parse_qs(urlsplit(url).query)["prefix"], []
    with redis.Redis.from_url(url.partition("?")[0]) as client:
        for key in sorted(client.keys(f"{prefix}:*")):
            match client.type(key):
                case b"string":
                    verb, parts = "SET", [client.get(key)]
                case b"list":
                    verb, parts = "RPUSH", client.lrange(key, 0, -1)
                case b"set":
                    verb, parts = "SADD", sorted(client.smembers(key))
                case b"hash":
                    verb, parts = "HSET", [x for pair in client.hgetall(key).items() for x in pair]
                case b"zset":
                    pairs = client.zrange(key, 0, -1, withscores=True)
                    verb, parts = "ZADD", [x for it, n in pairs for x in (b"%r" % n, it)]
                case other:
                    raise NotImplementedError(other)
            words = [name.encode() + key[len(prefix) :], *parts]
            lines.append(json.dumps([verb, *(word.decode("latin-1") for word in words)]))
    return lines


DUMPS = {"sqlite": dump_sqlite, "postgresql": dump_postgresql, "redis": dump_redis}
FILES = {"sqlite": "sqlite.sql", "postgresql": "postgresql.sql", "redis": "redis.jsonl"}


def save(target: Path) -> None:
    for kind in DURABLE:
        if (file := target / FILES[kind]).exists():
            sys.exit(f"{file} exists, and what was released must not change. Use a new folder.")
        with tempfile.TemporaryDirectory() as folder, empty_store(kind) as url:
            shutil.copytree(target, folder, dirs_exist_ok=True)
            assert (outcome := Child(Path(folder), make_runs, url).outcome()) is True, outcome
            file.write_text("\n".join([*DUMPS[kind](url, f"runs_{target.name}"), ""]), "utf-8")


if __name__ == "__main__":
    save(Path(sys.argv[1]))
