import pytest

from tests.api.serving import fill, serving


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGENTSANDBOX_TOKEN", "")
    return fill(tmp_path / "flows")


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
async def api(folder, store):
    async with serving(folder, store) as client:
        yield client
