import asyncio

import pytest

from agentsandbox import ModuleRegistry
from agentsandbox.observe import redaction
from agentsandbox.runtime import clock as wall_clock
from tests.servers import postgresql_server, rabbitmq_server, redis_server, store_url

__all__ = ["postgresql_server", "rabbitmq_server", "redis_server", "store_url"]


class FakeClock:
    """Jumps to the next timer when the event loop is idle. It does not wait for threads."""

    def __init__(self):
        self.now = 0.0

    def block(self, seconds):
        """Acts as `time.sleep` does on the event loop's thread."""
        self.now += seconds


@pytest.fixture
async def clock():
    loop, fake = asyncio.get_running_loop(), FakeClock()
    select, epoch = loop._selector.select, wall_clock.now()

    def jump(timeout):
        fake.now += (timeout or 0) + 1e-6
        return select(None if timeout is None else 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "time", lambda: fake.now)
        patch.setattr(loop._selector, "select", jump)
        patch.setattr(wall_clock, "now", lambda: epoch + fake.now)
        yield fake


@pytest.fixture(autouse=True)
def own_secrets(monkeypatch):
    """One test's secret must not be masked in another's output."""
    monkeypatch.setattr(redaction, "_spellings", ())
    monkeypatch.setattr(redaction, "_names", {})
    monkeypatch.setattr(redaction, "_by_ending", {})
    monkeypatch.setattr(redaction, "_unnamed", {})
    monkeypatch.setattr(redaction, "_passing", set())
    monkeypatch.setattr(redaction, "marked", set())


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    """A test begins with the built-in module types alone, whatever was imported or run before."""
    monkeypatch.setattr(ModuleRegistry, "_users", {})
