"""One small interface over brokers, with one conformance suite."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, Protocol

from agentsandbox.workers.address import Address

MOST_TICKETS: Final = 100_000
"""A longer queue loses its oldest. Schedulers replace those that they still need."""

INBOX_SECONDS: Final = 120
"""How long an inbox outlasts its reader."""


class Ticket(NamedTuple):
    type: str
    scheduler: str
    done: Callable[[], object]
    """Makes room for the next."""


class Transport(Protocol):
    """One connection. After any error it is closed, and another takes its place."""

    async def open(self, inbox: str, topic: str) -> None:
        """From now on, what is sent to either is kept for `receive`."""

    async def close(self) -> None: ...

    async def send(self, frames: Sequence[tuple[str, bytes]]) -> None:
        """Each to an inbox, in order, or to all who listen to a topic."""

    async def receive(self, deliver: Callable[[bytes], None]) -> None:
        """Goes on until the connection is lost, and then raises."""

    async def submit(self, type: str, scheduler: str, count: int) -> None:
        """Adds tickets to the type's queue, whether or not any worker has started."""

    async def consume(
        self, types: Sequence[str], slots: int, take: Callable[[Ticket], None]
    ) -> None:
        """Takes no more of a type while `slots` are not `done`. It ends as `receive` does."""

    async def depth(self, type: str) -> int:
        """The tickets that no worker has taken."""

    async def put(self, key: str, data: bytes, seconds: int) -> None:
        """Keeps the data for that long, also through a restart of a broker that has a disk."""

    async def get(self, key: str) -> bytes | None: ...

    async def drop(self, key: str) -> None: ...


def plain_name(type: str) -> str:
    """A type may be named in any script, and an AMQP queue may not."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "", type)[:100]
    return plain if plain == type else f"{plain}-{hashlib.sha256(type.encode()).hexdigest()[:16]}"


def new_transport(address: Address) -> Transport:
    """It imports the engine, which takes half a second."""
    transport: Transport
    if address.server == "redis":
        from agentsandbox.workers.transports.redis import RedisTransport

        transport = RedisTransport(address)
    else:
        from agentsandbox.workers.transports.rabbit import RabbitTransport

        transport = RabbitTransport(address)
    if not address.celery:
        return transport
    from agentsandbox.workers.transports.celery import CeleryTransport

    return CeleryTransport(address, transport)
