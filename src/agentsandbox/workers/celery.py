"""Lets a Celery app take steps, beside its own tasks.

A ticket is a Celery task, which lasts as long as its job, so Celery's concurrency is the number of
slots. Each process of the pool has one of our workers, on a thread, for all the rest.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentsandbox.errors import InputError, Problem
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.signatures import Signature
from agentsandbox.workers.address import Address
from agentsandbox.workers.broker import Broker, broker_url
from agentsandbox.workers.serving.guest import Guest, keep_step_logs
from agentsandbox.workers.serving.offers import choose
from agentsandbox.workers.transports import Ticket

_logger = logging.getLogger("agentsandbox.worker")


def install(app: Any, broker: str | None = None, types: Sequence[str] = ()) -> None:
    """Makes the app's workers take the module types registered so far, or only `types`.

    `broker` is the app's own with `celery+` before it. By default it is `$AGENTSANDBOX_BROKER`.
    """
    if not (address := Address.parse(broker_url(broker))).celery:
        remedy = "Put celery+ before it, here and where pipelines are run."
        raise InputError(Problem(f"{address.shown} is not a Celery broker.", remedy))
    keep_step_logs()
    Bridge(app, address, choose(types, ModuleRegistry.registered()))


def run_worker(
    address: Address, modules: Mapping[str, Signature], slots: int, ready: Callable[[], object]
) -> int:
    """A Celery worker that does nothing else. Gives its exit code."""
    from celery import signals

    from agentsandbox.workers.transports.celery import new_app, queue_name

    async def check() -> None:
        async with Broker(address) as broker:
            await broker.check()

    asyncio.run(check())
    app = new_app(address)
    app.conf.update(
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
        task_default_queue=queue_name(address, next(iter(modules))),
    )
    Bridge(app, address, modules)
    # With a receiver for this, Celery leaves logging alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: ready(), weak=False)
    alone = dict.fromkeys(("without_mingle", "without_gossip", "without_heartbeat", "quiet"), True)
    worker = app.Worker(pool_cls="threads", concurrency=slots, redirect_stdouts=False, **alone)
    worker.start()
    return int(worker.exitcode or 0)


class Bridge:
    _guest: Guest | None = None

    def __init__(self, app: Any, address: Address, modules: Mapping[str, Signature]) -> None:
        from celery import signals

        from agentsandbox.workers.transports.celery import task_name

        self._app, self._address, self._modules = app, address, modules
        self._slots: int | None = None

        def ticket(type: str, scheduler: str) -> None:
            self._redeem(type, scheduler)

        app.task(name=task_name(address), ignore_result=True, shared=False, lazy=False)(ticket)
        signals.celeryd_after_setup.connect(self._set_up, weak=False)
        signals.worker_process_init.connect(self._in_child, weak=False)
        signals.worker_process_shutdown.connect(self._stop, weak=False)
        signals.worker_shutting_down.connect(self._wind_down, weak=False)
        signals.worker_shutdown.connect(self._stop, weak=False)

    def _set_up(self, instance: Any, **_: Any) -> None:
        from agentsandbox.workers.transports.celery import queue_name

        if instance.app is not self._app:
            return
        queues = self._app.amqp.queues
        for type in self._modules:
            queues.select_add(queues.new_missing(queue_name(self._address, type)))
        self._slots = instance.concurrency
        if "prefork" not in instance.pool_cls.__module__:
            # After a reconnect, Celery would raise the count again from the pool's threads. On
            # RabbitMQ two threads then wait on one socket, and the worker takes nothing more.
            self._app.conf.worker_enable_prefetch_count_reduction = False
            self._guest = Guest(self._address, self._modules, instance.concurrency)

    def _in_child(self, **_: Any) -> None:
        if self._slots and not self._guest:
            self._guest = Guest(self._address, self._modules, 1)

    def _wind_down(self, **_: Any) -> None:
        if guest := self._guest:
            soon = guest.worker.loop.call_soon_threadsafe
            soon(guest.worker.take_no_more)
            soon(_logger.info, "Stopping, once its attempts have ended.")

    def _stop(self, **_: Any) -> None:
        """Celery has waited for its tasks, and so for our jobs."""
        if guest := self._guest:
            self._guest = None
            guest.drain(0).result()

    def _redeem(self, type: str, scheduler: str) -> None:
        if guest := self._guest:
            worker, done = guest.worker, threading.Event()
            worker.loop.call_soon_threadsafe(worker.take, Ticket(type, scheduler, done.set))
            done.wait()
