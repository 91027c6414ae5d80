import sys
from contextlib import AsyncExitStack
from pathlib import Path
from textwrap import dedent

import pytest

from agentsandbox import Runs
from agentsandbox.server.catalog import Catalog, Policy


class Site:
    """A folder, a store, and the servers on them."""

    def __init__(self, root, stack):
        self.folder, self.url, self._stack = root / "app", f"sqlite:///{root}/runs.db", stack
        self.folder.mkdir()

    def write(self, name, text):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(dedent(text).encode())
        return file

    async def serve(self, reload=False, **policy):
        runs = await self._stack.enter_async_context(Runs(self.url))
        catalog = Catalog(runs, self.folder, Policy(**policy), reload)
        self._stack.push_async_callback(catalog.close)
        await catalog.start()
        return catalog

    async def stop(self):
        await self._stack.aclose()


@pytest.fixture
async def site(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("AGENTSANDBOX_KEY", raising=False)
    async with AsyncExitStack() as stack:
        site = Site(Path(tmp_path).resolve(), stack)
        monkeypatch.chdir(site.folder)
        yield site
