"""A quick share of `scripts/fleet_report.py`."""

from tests.servers import RedisServer
from tests.workers.chaos import survive


def test_runs_end_right_through_kills_and_a_restart_of_redis():
    with RedisServer().running() as server:
        survive("redis", server, 150, ["worker", "scheduler", "broker"], beat=0.15)


def test_runs_end_right_through_kills_and_a_restart_of_rabbitmq(rabbitmq_server):
    survive("amqp", rabbitmq_server, 150, ["worker", "scheduler", "broker"], beat=0.15)
