"""Taskiq's Redis Streams for the queues, a list for each inbox, and a channel for each topic."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError
from taskiq import AckableMessage
from taskiq_redis import RedisStreamBroker

from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import SCHEDULERS, WORKERS
from agentsandbox.workers.transports import INBOX_SECONDS, MOST_TICKETS, Ticket
from agentsandbox.workers.transports.taskiq import receive_tickets, send_tickets

_BLOCK_SECONDS = 2
_CONNECTIONS = 16


class _Streams(RedisStreamBroker):
    def __init__(self, url: str, streams: Sequence[str] = (), room: int = 0) -> None:
        super().__init__(
            url,
            max_connection_pool_size=_CONNECTIONS,
            # One name for all, since Redis never forgets a consumer.
            consumer_name="any",
            # Or what was sent before the first worker started would never be delivered.
            consumer_id="0",
            maxlen=MOST_TICKETS,
            timeout=None,
            # The link notices a connection that has gone silent, and a timer for each call is slow.
            socket_timeout=None,
            protocol=2,
        )
        self.additional_streams, self._room = dict.fromkeys(streams, ">"), room
        # Or `startup` would make a stream of the default name too.
        self.queue_name = next(iter(streams), "")

    async def listen(self) -> AsyncGenerator[AckableMessage, None]:
        """Taskiq's own takes more than there is room for, and never trims. After each read it also
        spends two round trips on every stream to reclaim tasks, which schedulers do for tickets."""
        redis: Any = Redis(connection_pool=self.connection_pool)
        reader = self.consumer_group_name, self.consumer_name, self.additional_streams
        batches: list[Any] = []
        while True:
            pipe = redis.pipeline(transaction=False)
            for stream, entries in batches:
                pipe.xtrim(stream, minid=_after(entries[-1][0]), approximate=False)
            pipe.xreadgroup(*reader, count=self._room, block=self.block, noack=True)
            batches = (await pipe.execute())[-1] or []
            for _, entries in batches:
                for _, fields in entries:
                    self._room -= 1
                    yield AckableMessage(data=fields.get(b"data", b""), ack=self._make_room)

    def _make_room(self) -> None:
        self._room += 1


class RedisTransport:
    def __init__(self, address: Address) -> None:
        self._url, self._prefix = address.url, f"{address.prefix}:fleet"
        self._engine = _Streams(self._url)
        self._redis: Any = Redis(connection_pool=self._engine.connection_pool)
        self._topic = self._redis.pubsub()

    async def open(self, inbox: str, topic: str) -> None:
        self._inbox = f"{self._prefix}:inbox:{inbox}"
        await self._topic.subscribe(f"{self._channels}:{topic}")
        await self._topic.get_message(timeout=None)

    @property
    def _channels(self) -> str:
        """Channels are shared by all of a server's databases."""
        return f"{self._prefix}:{self._engine.connection_pool.connection_kwargs.get('db', 0)}"

    async def close(self) -> None:
        await self._topic.aclose()
        await self._engine.shutdown()

    async def send(self, frames: Sequence[tuple[str, bytes]]) -> None:
        pipe = self._redis.pipeline(transaction=False)
        for to, frame in frames:
            if to in (WORKERS, SCHEDULERS):
                pipe.publish(f"{self._channels}:{to}", frame)
            else:
                inbox = f"{self._prefix}:inbox:{to}"
                pipe.rpush(inbox, frame).expire(inbox, INBOX_SECONDS)
        await pipe.execute()

    async def receive(self, deliver: Callable[[bytes], None]) -> None:
        async def from_topic() -> None:
            async for message in self._topic.listen():
                if message["type"] == "message":
                    deliver(message["data"])

        async with asyncio.TaskGroup() as group:
            group.create_task(from_topic())
            while True:
                pipe = self._redis.pipeline(transaction=False)
                pipe.blpop([self._inbox], _BLOCK_SECONDS).lpop(self._inbox, 256)
                first, rest = await pipe.execute()
                for frame in [*(first or ())[1:], *(rest or ())]:
                    deliver(frame)

    def _stream(self, type: str) -> str:
        return f"{self._prefix}:taskiq:{type}"

    async def submit(self, type: str, scheduler: str, count: int) -> None:
        await send_tickets(self._engine, self._stream(type), type, scheduler, count)

    async def consume(
        self, types: Sequence[str], slots: int, take: Callable[[Ticket], None]
    ) -> None:
        engine = _Streams(self._url, list(map(self._stream, types)), slots)
        try:
            await engine.startup()
            await receive_tickets(engine, take, slots)
        finally:
            await engine.shutdown()

    async def depth(self, type: str) -> int:
        stream = self._stream(type)
        # A worker trims what it has taken only with its next read, if it lives so long.
        with suppress(ResponseError):
            for group in await self._redis.xinfo_groups(stream):
                taken = _after(group["last-delivered-id"])
                await self._redis.xtrim(stream, minid=taken, approximate=False)
        return int(await self._redis.xlen(stream))

    async def length(self, name: str) -> int:
        """Of a queue that Celery keeps."""
        return int(await self._redis.llen(name))

    async def put(self, key: str, data: bytes, seconds: int) -> None:
        await self._redis.set(f"{self._prefix}:result:{key}", data, ex=seconds)

    async def get(self, key: str) -> bytes | None:
        data: bytes | None = await self._redis.get(f"{self._prefix}:result:{key}")
        return data

    async def drop(self, key: str) -> None:
        await self._redis.delete(f"{self._prefix}:result:{key}")


def _after(entry: bytes) -> str:
    moment, _, number = entry.decode().partition("-")
    return f"{moment}-{int(number) + 1}"
