"""Tickets as Taskiq's own tasks, what else may be in their queues, and teams' own workers."""

import asyncio
import json
import pickle
import sys
from contextlib import aclosing

import pytest

from agentsandbox import InputError, Orchestrator
from agentsandbox.workers.address import Address
from agentsandbox.workers.taskiq import install
from agentsandbox.workers.transports import new_transport
from tests.workers.conftest import on_workers, until

taskiq = pytest.importorskip("taskiq", reason='Taskiq is missing: pip install ".[workers]"')
on_taskiq = pytest.mark.parametrize("kind", ["redis", "amqp"])

ECHO = on_workers({"type": "echo", "for_each": [1, 2, 3]})


@pytest.fixture
async def stock(fleet):
    """Taskiq's broker as it is shipped, on the queue of the type "echo"."""
    address = Address.parse(fleet.url)
    if address.server == "redis":
        from taskiq_redis import RedisStreamBroker

        queue = f"{address.prefix}:fleet:taskiq:echo"
        engine = RedisStreamBroker(address.url, queue, consumer_id="0")
    else:
        from taskiq_aio_pika import AioPikaBroker, Exchange, Queue

        queues = [Queue(name=f"{address.prefix}.taskiq.echo", declare=False)]
        exchange = Exchange(name=address.prefix, declare=False)
        engine = AioPikaBroker(address.url, exchange=exchange, task_queues=queues)
    transport = new_transport(address)
    await transport.open("a", "b")
    await transport.submit("echo", "0" * 16, 1)
    await transport.close()
    engine.is_worker_process = True
    async with engine:
        yield engine


async def result_of(pipeline, fleet):
    async with Orchestrator(pipeline, "memory://", fleet.url) as orchestrator:
        return await orchestrator.run()


@on_taskiq
async def test_a_ticket_is_a_task_that_taskiq_as_shipped_can_read(stock):
    async with aclosing(stock.listen()) as messages:
        task = stock.formatter.loads((await anext(messages)).data)
    assert (task.task_name, task.args) == ("agentsandbox.ticket", ["echo", "0" * 16])


class Trap:
    def __reduce__(self):
        return print, ("it was unpickled",)


@on_taskiq
async def test_no_message_in_a_queue_stops_a_worker_or_keeps_its_slot(stock, fleet, kind):
    def task(*args, name="agentsandbox.ticket", **labels):
        fields = {"task_id": "1", "task_name": name, "labels": labels, "args": args, "kwargs": {}}
        return json.dumps(fields).encode()

    bodies = [b"", b"\xff\x00", b"[]", pickle.dumps(Trap()), task(name="other"), task("echo")]
    bodies += [task(["echo"], "0" * 16), task("echo", {}), task("echo", "x" * 300)]
    bodies += [task("other", "0" * 16, ack_type=each) for each in ("manual", "never")]
    for body in bodies:
        await stock.kick(taskiq.BrokerMessage(task_id="1", task_name="", message=body, labels={}))
    if kind == "redis":
        from redis.asyncio import Redis

        await Redis(connection_pool=stock.connection_pool).xadd(stock.queue_name, {"no": "data"})
    worker = fleet.start("--types", "echo", "--slots", "1", PYTHONUNBUFFERED="1")
    assert await result_of(ECHO, fleet) == {"n0_output": [1, 2, 3]}
    assert "Lost the broker" not in worker.output
    assert "it was unpickled" not in worker.output.splitlines()
    await until(lambda: worker.output.count("Dropped a ticket") == 3)


TASKIQ_APP = """
import os, steps
from taskiq_redis import RedisStreamBroker
from agentsandbox.workers.taskiq import install
# On Python 3.11, redis-py's timeout can swallow the cancel with which Taskiq stops listening.
options = {"consumer_id": "0", "xread_block": 100, "socket_timeout": None}
broker = RedisStreamBroker(os.environ["OWN"], os.environ["QUEUE"], **options)
install(broker, slots=2)

@broker.task("own")
async def own():
    print("own task ran", flush=True)
"""


async def test_a_teams_own_taskiq_worker_takes_steps_and_drains(fleet, redis_server, marks):
    from taskiq.kicker import AsyncKicker
    from taskiq_redis import RedisStreamBroker

    (folder := fleet.new_folder()).joinpath("team.py").write_text(TASKIQ_APP)
    command = [sys.executable, "-m", "taskiq", "worker", "team:broker", "--shutdown-timeout", "60"]
    env = {"OWN": redis_server.url, "QUEUE": folder.name, "AGENTSANDBOX_BROKER": fleet.url}
    worker = fleet.spawn([*command, "--workers", "1"], folder, **env)
    try:
        assert await result_of(ECHO, fleet) == {"n0_output": [1, 2, 3]}
        async with (own := RedisStreamBroker(redis_server.url, folder.name)):
            await AsyncKicker("own", own, {}).kiq()
        await until(lambda: "own task ran" in worker.output)
        held = on_workers({"type": "held", "config": marks.config})
        result = asyncio.create_task(result_of(held, fleet))
        await marks.reach("start")
        worker.process.terminate()
        await until(lambda: "Shutting down the broker" in worker.output)
        marks.open()
        assert await result == {"pid": marks.pids[0], "attempt": 1}
    finally:
        marks.open()
        worker.process.terminate()
        assert await asyncio.to_thread(worker.process.wait, 60) == 0
    assert "Traceback" not in worker.output


@pytest.mark.parametrize(
    ("url", "slots", "words"),
    [("celery+redis://127.0.0.1", 1, "not a Taskiq broker"), ("redis://127.0.0.1", 0, "1 or more")],
)
def test_taskiq_is_refused_what_could_run_no_step(url, slots, words):
    with pytest.raises(InputError, match=words):
        install(taskiq.InMemoryBroker(), url, slots=slots)


CELERY_APP = """
import os, celery, steps
from agentsandbox.workers.celery import install
app = celery.Celery(broker=os.environ["OWN"])
app.conf.task_default_queue = os.environ["QUEUE"]
install(app)

@app.task(name="own")
def own():
    print("own task ran", flush=True)
"""


@pytest.mark.parametrize("kind", ["celery+redis"])
async def test_a_teams_own_celery_app_takes_steps_beside_its_tasks(fleet, redis_server):
    from celery import Celery

    (folder := fleet.new_folder()).joinpath("team.py").write_text(CELERY_APP)
    command = [sys.executable, "-m", "celery", "-A", "team", "worker", "-c", "2"]
    env = {"OWN": redis_server.url, "QUEUE": folder.name, "AGENTSANDBOX_BROKER": fleet.url}
    worker = fleet.spawn([*command, "--without-mingle", "--without-gossip"], folder, **env)
    try:
        assert await result_of(ECHO, fleet) == {"n0_output": [1, 2, 3]}
        with Celery(broker=redis_server.url, set_as_current=False) as app:
            app.send_task("own", queue=folder.name)
        await until(lambda: "own task ran" in worker.output)
    finally:
        worker.process.terminate()
        assert await asyncio.to_thread(worker.process.wait) == 0
    assert "Traceback" not in worker.output
