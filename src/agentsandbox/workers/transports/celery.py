"""Tickets as Celery tasks. All else goes over Celery's server directly."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from typing import Any

from celery import Celery

from agentsandbox.workers.address import Address
from agentsandbox.workers.transports import Ticket, plain_name


def task_name(address: Address) -> str:
    return f"{address.prefix}.ticket"


def queue_name(address: Address, type: str) -> str:
    return f"{address.prefix}.celery.{plain_name(type)}"


def new_app(address: Address) -> Any:
    app = Celery("agentsandbox", set_as_current=False)
    # These two, since Celery lets $CELERY_BROKER_URL override its plain `broker_url`.
    app.conf.broker_read_url = app.conf.broker_write_url = address.url
    if address.url.startswith("rediss:"):
        # Left to itself, Celery would accept any certificate.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": "required"}
    elif address.url.startswith("amqps:"):
        app.conf.broker_use_ssl = {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None}
    return app


class CeleryTransport:
    def __init__(self, address: Address, server: Any) -> None:
        self._address, self._server, self._app = address, server, new_app(address)
        self.open, self.send, self.receive = server.open, server.send, server.receive
        self.put, self.get, self.drop = server.put, server.get, server.drop
        self._sender = self._app.connection_for_write()

    async def close(self) -> None:
        await self._server.close()
        self._sender.collect()

    async def submit(self, type: str, scheduler: str, count: int) -> None:
        await asyncio.to_thread(self._submit, type, scheduler, count)

    def _submit(self, type: str, scheduler: str, count: int) -> None:
        name, queue = task_name(self._address), queue_name(self._address, type)
        self._sender.ensure_connection(max_retries=0)
        how = {"queue": queue, "producer": self._app.amqp.Producer(self._sender), "retry": False}
        for _ in range(count):
            self._app.send_task(name, (type, scheduler), ignore_result=True, **how)

    async def consume(
        self, types: Sequence[str], slots: int, take: Callable[[Ticket], None]
    ) -> None:
        """Celery's own worker does that; see `workers.celery`."""
        await asyncio.Future()

    async def depth(self, type: str) -> int:
        return int(await self._server.length(queue_name(self._address, type)))
