"""Taskiq's RabbitMQ broker for the queues, and a queue that expires for each inbox and result."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from aio_pika import DeliveryMode, Message, connect
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractIncomingMessage, AbstractQueue
from aiormq.exceptions import ChannelNotFoundEntity
from taskiq import BrokerMessage
from taskiq_aio_pika import AioPikaBroker, Exchange, Queue

from agentsandbox.workers.address import Address
from agentsandbox.workers.transports import INBOX_SECONDS, MOST_TICKETS, Ticket, plain_name

# RabbitMQ closes the channel of a consumer that holds a message for 30 minutes.
_LONGEST_HOLD = 600
# The most that every version of RabbitMQ takes in one message is 16 MiB.
_PART_BYTES = 8 << 20

# They log each lost connection with a traceback, and the link says it once.
for _name in ("aiormq.connection", "aio_pika.connection"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class RabbitTransport:
    _connection: AbstractConnection | None = None
    _probing: AbstractConnection | None = None

    def __init__(self, address: Address) -> None:
        self._url, self._prefix = address.url, address.prefix
        self._engines: dict[str, AioPikaBroker] = {}
        self._arrived = asyncio.Queue[bytes | None]()
        self._probe_lock = asyncio.Lock()

    async def open(self, inbox: str, topic: str) -> None:
        # Not Taskiq's own, which reconnects by itself and unseen: the link must know of a gap.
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

    async def _declare(self, channel: Any, type: str) -> AbstractQueue:
        name, bound = f"{self._prefix}.queue.{plain_name(type)}", {"x-max-length": MOST_TICKETS}
        queue: AbstractQueue = await channel.declare_queue(name, durable=True, arguments=bound)
        return queue

    async def submit(self, type: str, scheduler: str, count: int) -> None:
        if type not in self._engines:
            queue = await self._declare(self._channel, type)
            await queue.bind(self._exchange, queue.name)
            # One for each type, since with a single queue Taskiq ignores the one that is asked for.
            queues = [Queue(name=queue.name)]
            engine = AioPikaBroker(exchange=Exchange(name=self._prefix), task_queues=queues)
            engine.write_channel, self._engines[type] = self._channel, engine
        ticket = BrokerMessage(
            task_id="", task_name="ticket", message=scheduler.encode(), labels={}
        )
        for _ in range(count):
            await self._engines[type].kick(ticket)

    async def tickets(self, types: Sequence[str], slots: int) -> AsyncGenerator[Ticket, None]:
        assert self._connection
        loop, arrived = asyncio.get_running_loop(), asyncio.Queue[Any]()
        held: dict[AbstractIncomingMessage, asyncio.TimerHandle] = {}

        def done(message: AbstractIncomingMessage) -> None:
            if timer := held.pop(message, None):
                timer.cancel()
                arrived.put_nowait((None, message))

        async def take(type: str, message: AbstractIncomingMessage) -> None:
            held[message] = loop.call_later(_LONGEST_HOLD, done, message)
            arrived.put_nowait((type, message))

        async with self._connection.channel(publisher_confirms=False) as channel:
            channel.close_callbacks.add(lambda *_: arrived.put_nowait(None))
            await channel.set_qos(prefetch_count=slots)
            for type in types:
                await (await self._declare(channel, type)).consume(partial(take, type))
            try:
                while found := await arrived.get():
                    type, message = found
                    if type is None:
                        await message.ack()
                    else:
                        yield Ticket(type, message.body.decode(), partial(done, message))
            finally:
                while held:
                    held.popitem()[1].cancel()
        raise ConnectionError("it has closed the channel")

    async def depth(self, type: str) -> int:
        return (await self._declare(self._channel, type)).declaration_result.message_count or 0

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
