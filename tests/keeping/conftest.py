import asyncio
from contextlib import AsyncExitStack
from datetime import datetime
from textwrap import dedent

import pytest

from agentsandbox import Runs, Step, module
from agentsandbox.runtime import clock as wall_clock
from agentsandbox.server.catalog import Catalog
from agentsandbox.server.keeping import Keeper, keeper
from agentsandbox.stores import open_store


async def until(condition):
    async with asyncio.timeout(30):
        while not (found := await condition()):
            await asyncio.sleep(0.005)
    return found


class Fleet:
    """Servers on one store and one folder, in this process."""

    def __init__(self, folder, store):
        self.folder, self.store, self.runs = folder, store, Runs(store)
        self.stack = AsyncExitStack()
        self.noted, self.gate = [], asyncio.Event()

    def write(self, name, text):
        (self.folder / f"{name}.yaml").write_text(dedent(text), encoding="utf-8")

    async def server(self, most_runs=100, polling=True):
        await (catalog := Catalog(self.runs, self.folder)).start()
        self.stack.push_async_callback(catalog.close)
        server = Keeper(self.runs, catalog, most_runs)
        server.catalog = catalog
        self.stack.push_async_callback(server.close)
        if polling:
            await server.start()
        return server

    async def start(self, server, name, input=None, run_id=None):
        orchestrator = await server.catalog.orchestrator(name)
        return await server.launch(lambda: orchestrator.start(input, run_id=run_id))

    async def reaches(self, run_id, status):
        return await until(lambda: self.store.runs(run_id=run_id, statuses=[status]))


@pytest.fixture
def url():
    return "memory://"


@pytest.fixture
async def fleet(tmp_path, url, monkeypatch):
    """Registers `note`, which keeps its input, and `held`, which waits for the gate."""
    monkeypatch.setattr(keeper, "POLL_SECONDS", 0.01)
    (folder := tmp_path / "pipelines").mkdir()
    fleet = Fleet(folder, open_store(url))

    @module
    async def note(input_data):
        fleet.noted.append(input_data)

    @module
    async def held(step: Step):
        await fleet.gate.wait()

    async with fleet.runs, fleet.stack:
        yield fleet


@pytest.fixture
def set_time(monkeypatch):
    """Stops the wall clock at a time in ISO form, or in seconds."""

    def set_time(moment):
        seconds = datetime.fromisoformat(moment).timestamp() if type(moment) is str else moment
        monkeypatch.setattr(wall_clock, "now", lambda: seconds)

    return set_time
