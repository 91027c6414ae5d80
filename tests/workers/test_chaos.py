"""A quick share of `scripts/fleet_report.py`."""

import pytest

from tests.servers import RedisServer
from tests.workers.chaos import survive

# Each starts six processes and its broker twice, which takes a busy machine minutes.
pytestmark = pytest.mark.timeout(600)
FAULTS = ["worker", "server", "broker"]


def test_runs_end_right_through_kills_and_a_restart_of_redis():
    with RedisServer().running() as server:
        survive("redis", server, 150, FAULTS, beat=0.25)


@pytest.mark.parametrize("kind", ["amqp", "celery+amqp"])
def test_runs_end_right_through_kills_and_a_restart_of_rabbitmq(kind, rabbitmq_server):
    survive(kind, rabbitmq_server, 150, FAULTS, beat=0.25)
