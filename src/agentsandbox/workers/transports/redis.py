"""Taskiq's Redis Streams for the queues, a list for each inbox, and a channel for each topic."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError
from taskiq_redis import RedisStreamBroker

from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import SCHEDULERS, WORKERS
from agentsandbox.workers.transports import INBOX_SECONDS, MOST_TICKETS, Ticket

_GROUP = "workers"
_BLOCK_SECONDS = 2
_CONNECTIONS = 16


class _Streams(RedisStreamBroker):
    async def kick_many(self, queue: str, message: bytes, count: int) -> None:
        """What `kick` does, in one round trip for all. A trip for each would halve our speed."""
        pipe = Redis(connection_pool=self.connection_pool).pipeline(transaction=False)
        for _ in range(count):
            pipe.xadd(queue, {b"data": message}, maxlen=self.maxlen)
        await pipe.execute()


class RedisTransport:
    def __init__(self, address: Address) -> None:
        self._prefix = f"{address.prefix}:fleet"
        self._engine = _Streams(
            address.url,
            max_connection_pool_size=_CONNECTIONS,
            maxlen=MOST_TICKETS,
            timeout=None,
            # The link notices a connection that has gone silent, and a timer for each call is slow.
            socket_timeout=None,
            protocol=2,
        )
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
        await self._engine.connection_pool.disconnect()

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
        return f"{self._prefix}:queue:{type}"

    async def submit(self, type: str, scheduler: str, count: int) -> None:
        await self._engine.kick_many(self._stream(type), scheduler.encode(), count)

    async def tickets(self, types: Sequence[str], slots: int) -> AsyncGenerator[Ticket, None]:
        """In place of Taskiq's `listen`, which takes more than there is room for, never trims,
        and gives a task that outlasts its idle limit to a second worker."""
        streams = {self._stream(type).encode(): type for type in types}
        for stream in streams:
            await self._join(stream)
        room, freed, read = slots, asyncio.Event(), dict[bytes, bytes]()

        def done() -> None:
            nonlocal room
            room += 1
            freed.set()

        while True:
            while room <= 0:
                freed.clear()
                await freed.wait()
            pipe = self._redis.pipeline(transaction=False)
            for stream, last in read.items():
                pipe.xtrim(stream, minid=_after(last), approximate=False)
            # One name for all, since a consumer is never forgotten and none has anything pending.
            unread = dict.fromkeys(streams, ">")
            pipe.xreadgroup(_GROUP, "any", unread, room, _BLOCK_SECONDS * 1000, noack=True)
            read = {}
            for stream, entries in (await pipe.execute())[-1] or ():
                room, read[stream] = room - len(entries), entries[-1][0]
                for _, fields in entries:
                    yield Ticket(streams[stream], fields[b"data"].decode(), done)

    async def _join(self, stream: bytes) -> None:
        try:
            # From 0, or what was sent before the first worker started would never be delivered.
            await self._redis.xgroup_create(stream, _GROUP, "0", mkstream=True)
        except ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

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
