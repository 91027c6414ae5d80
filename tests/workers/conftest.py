import asyncio
from pathlib import Path

import pytest

from agentsandbox.workers.link import Link
from tests.workers.fleet import Fleet, broker_url, server_of

BEAT = 0.2
"""For the tests that wait for a death. A busy machine can pass for one, so no other uses it."""
KEY = "k" * 40
TOKEN = "tok-5f3a9c1e77"

quick_beat = pytest.mark.parametrize("beat", [BEAT])


def pytest_collection_modifyitems(items):
    """Whichever comes first starts RabbitMQ, which takes a busy machine minutes."""
    for item in items:
        if item.path.parent == Path(__file__).parent and "amqp" in item.name:
            item.add_marker(pytest.mark.timeout(600))


def server_for(kind, request):
    pytest.importorskip("celery", reason='Celery is missing: pip install ".[celery]"')
    name = "redis_server" if server_of(kind) == "redis" else "rabbitmq_server"
    return request.getfixturevalue(name)


@pytest.fixture
def kind():
    return "redis"


@pytest.fixture
def beat():
    return 1


@pytest.fixture
def fleet(kind, beat, request):
    """With no worker yet."""
    with Fleet(broker_url(kind, server_for(kind, request), beat)) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def standing():
    fleets = {}
    yield fleets
    for fleet in fleets.values():
        fleet.__exit__()


@pytest.fixture
def broker(kind, standing, request):
    """The URL of a fleet with one worker, which tests share."""
    if kind not in standing:
        standing[kind] = fleet = Fleet(broker_url(kind, server_for(kind, request), 1))
        fleet.start("--slots", "8", WORKER_TOKEN=TOKEN, AGENTSANDBOX_KEY=KEY).ready()
    return standing[kind].url


@pytest.fixture
def traffic(monkeypatch):
    """All that the scheduler sends to the broker, and gets from it."""
    seen, frames, deliver = [], Link._frames, Link._deliver

    def sending(link):
        made = frames(link)
        seen.extend(frame for _, frame in made)
        return made

    monkeypatch.setattr(Link, "_frames", sending)
    monkeypatch.setattr(Link, "_deliver", lambda link, it: (seen.append(it), deliver(link, it)))
    return seen


class Marks:
    """What steps note as they go, and a gate that holds them."""

    def __init__(self, folder: Path):
        self._file, self._gate = folder / "marks", folder / "gate"
        self.config = {"marks": str(self._file), "gate": str(self._gate)}
        self.file = str(self._file)
        self._file.touch()

    @property
    def words(self):
        return [line.split()[0] for line in self._file.read_text().splitlines()]

    @property
    def pids(self):
        return [int(line.split()[1]) for line in self._file.read_text().splitlines()]

    def open(self):
        self._gate.touch()

    async def reach(self, word, times=1):
        await until(lambda: self.words.count(word) >= times)


@pytest.fixture
def marks(tmp_path):
    marks = Marks(tmp_path)
    yield marks
    marks.open()


async def until(holds):
    async with asyncio.timeout(60):
        while not holds():
            await asyncio.sleep(0.01)


def on_workers(*nodes, **top):
    nodes = [{"id": f"n{index}", **node} for index, node in enumerate(nodes)]
    return {"name": "fleet", "defaults": {"run_in": "worker"}, "modules": nodes, **top}
