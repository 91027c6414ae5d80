"""Taskiq's RabbitMQ broker for the queues, and a queue that expires for each inbox and result."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from aio_pika import DeliveryMode, Message, connect
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractIncomingMessage
from aiormq.exceptions import ChannelNotFoundEntity
from taskiq_aio_pika import AioPikaBroker, Exchange, Queue, QueueType

from agentsandbox.workers.address import Address
from agentsandbox.workers.transports import INBOX_SECONDS, MOST_TICKETS, Ticket, plain_name
from agentsandbox.workers.transports.taskiq import receive_tickets, send_tickets

# RabbitMQ closes the channel of a consumer that holds a message for 30 minutes.
_LONGEST_HOLD = 600
# The most that every version of RabbitMQ takes in one message is 16 MiB.
_PART_BYTES = 8 << 20

# They log each lost connection with a traceback, and the link says it once.
for _name in ("aiormq.connection", "aio_pika.connection"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _Queues(AioPikaBroker):
    """On a channel of ours. Its own would reconnect unseen, and the link must know of a gap."""

    def __init__(
        self, channel: AbstractChannel, prefix: str, names: Sequence[str], slots: int = 0
    ) -> None:
        super().__init__(
            qos=slots,
            exchange=Exchange(name=prefix),
            task_queues=[_bounded(name, MOST_TICKETS) for name in names],
            # Taskiq insists on one. What a full queue drops is of no more use.
            dead_letter_queue=_bounded(f"{prefix}.dropped", 0),
        )
        self.read_channel = self.write_channel = self._channel = channel

    async def declare(self) -> int:
        """Gives how many tickets wait."""
        declared = await self._declare_queues(self._channel)
        return sum(queue.declaration_result.message_count or 0 for queue, _ in declared)


def _bounded(name: str, length: int) -> Queue:
    return Queue(name=name, type=QueueType.CLASSIC, arguments={"x-max-length": length})


class RabbitTransport:
    _connection: AbstractConnection | None = None
    _probing: AbstractConnection | None = None

    def __init__(self, address: Address) -> None:
        self._url, self._prefix = address.url, address.prefix
        self._engines: dict[str, _Queues] = {}
        self._arrived = asyncio.Queue[bytes | None]()
        self._probe_lock = asyncio.Lock()

    async def open(self, inbox: str, topic: str) -> None:
        self._connection = await connect(self._url)
        self._channel = channel = await self._connection.channel(publisher_confirms=False)
        channel.close_callbacks.add(lambda *_: self._arrived.put_nowait(None))
        self._exchange = await channel.declare_exchange(self._prefix, durable=True)
        expiry: Any = {"x-expires": INBOX_SECONDS * 1000}
        name = f"{self._prefix}.inbox.{inbox}"
        queue = await channel.declare_queue(name, durable=True, arguments=expiry)
        for key in (inbox, topic):
            await queue.bind(self._exchange, key)

        async def keep(message: AbstractIncomingMessage) -> None:
            self._arrived.put_nowait(message.body)

        await queue.consume(keep, no_ack=True)

    async def close(self) -> None:
        await asyncio.gather(*(it.close() for it in (self._connection, self._probing) if it))

    @asynccontextmanager
    async def _probe(self) -> AsyncIterator[AbstractChannel]:
        """A channel on which to ask for a queue that may be missing, which closes it.

        One at a time, on a connection with nothing else to send: when its buffer is full, aiormq
        drops its reply to that closing, and RabbitMQ ends the connection at the next channel.
        """
        async with self._probe_lock:
            if not self._probing or not self._probing.connected.is_set():
                self._probing = await connect(self._url)
            with suppress(ChannelNotFoundEntity):
                async with self._probing.channel(publisher_confirms=False) as channel:
                    yield channel

    async def send(self, frames: Sequence[tuple[str, bytes]]) -> None:
        for to, frame in frames:
            await self._exchange.publish(Message(frame), to, mandatory=False)

    async def receive(self, deliver: Callable[[bytes], None]) -> None:
        while (frame := await self._arrived.get()) is not None:
            deliver(frame)
        raise ConnectionError("it has closed the connection")

    def _queue(self, type: str) -> str:
        return f"{self._prefix}.taskiq.{plain_name(type)}"

    async def _engine(self, type: str) -> _Queues:
        """One for each type, since Taskiq wants to know its queues from the start."""
        if type not in self._engines:
            await (engine := _Queues(self._channel, self._prefix, [self._queue(type)])).declare()
            self._engines[type] = engine
        return self._engines[type]

    async def submit(self, type: str, scheduler: str, count: int) -> None:
        await send_tickets(await self._engine(type), self._queue(type), type, scheduler, count)

    async def consume(
        self, types: Sequence[str], slots: int, take: Callable[[Ticket], None]
    ) -> None:
        assert self._connection
        async with self._connection.channel(publisher_confirms=False) as channel:
            engine = _Queues(channel, self._prefix, list(map(self._queue, types)), slots)
            # RabbitMQ sends `slots` of each type. All become tasks, so that none is held too long.
            await receive_tickets(engine, take, slots * len(types), _LONGEST_HOLD)

    async def depth(self, type: str) -> int:
        return await (await self._engine(type)).declare()

    async def length(self, name: str) -> int:
        """Of a queue that Celery keeps."""
        async with self._probe() as channel:
            return (await channel.get_queue(name)).declaration_result.message_count or 0
        return 0

    async def put(self, key: str, data: bytes, seconds: int) -> None:
        assert self._connection
        name, starts = f"{self._prefix}.result.{key}", range(0, len(data), _PART_BYTES)
        expiry: Any = {"x-expires": seconds * 1000}
        await self.drop(key)
        async with self._connection.channel() as channel:
            await channel.declare_queue(name, durable=True, arguments=expiry)
            for start in starts:
                part, headers = data[start : start + _PART_BYTES], {"size": len(data)}
                message = Message(part, headers={**headers}, delivery_mode=DeliveryMode.PERSISTENT)
                await channel.default_exchange.publish(message, name)

    async def get(self, key: str) -> bytes | None:
        """Closing the channel puts the parts back."""
        data = b""
        async with self._probe() as channel:
            queue = await channel.get_queue(f"{self._prefix}.result.{key}")
            while part := await queue.get(fail=False, timeout=None):
                if len(data := data + part.body) == part.headers["size"]:
                    return data
        return None

    async def drop(self, key: str) -> None:
        await self._channel.queue_delete(f"{self._prefix}.result.{key}")
