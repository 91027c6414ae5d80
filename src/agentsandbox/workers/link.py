"""A way to the broker that outlasts its connections, and carries messages in batches."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar

from agentsandbox.errors import BrokerError
from agentsandbox.values import decode, encode
from agentsandbox.workers.address import Address
from agentsandbox.workers.protocol import PATIENCE, VERSION
from agentsandbox.workers.transports import Transport, new_transport

T = TypeVar("T")

_PART_BYTES = 4 << 20
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2
_logger = logging.getLogger("agentsandbox.broker")


class Link:
    """A subclass has an `on_…` method for each kind of message. Only its event loop may use it."""

    topic: str
    _sending: asyncio.Task[None] | None = None

    def __init__(self, address: Address) -> None:
        self.address, self.beat, self.id = address, address.beat, os.urandom(8).hex()
        self.loop = asyncio.get_running_loop()
        self.beats = 0
        """Counts only while the broker works and this process keeps up with it, so that neither
        an outage nor a pause of our own is taken for the silence of others."""
        self.up = asyncio.Event()
        self._reached = False
        self._failure: str | None = None
        self._tried = asyncio.Event()
        self._outbox: dict[str, list[Any]] = {}
        self._filled, self._echoed = asyncio.Event(), asyncio.Event()
        self._parts: dict[str, list[bytes]] = {}
        self._strangers: set[str] = set()
        self._discarded: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._keeper = self.spawn(self._keep())

    # What a subclass adds

    async def while_connected(self, transport: Transport) -> None: ...

    def each_beat(self) -> None: ...

    def last_words(self) -> None: ...

    # What it uses

    def send(self, to: str, *message: Any) -> None:
        if self.up.is_set():
            self._outbox.setdefault(to, []).append(list(message))
            self._filled.set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """In an empty context, as it outlives whichever step happened to start it."""
        self._tasks.add(task := self.loop.create_task(work, context=Context()))
        task.add_done_callback(self._tasks.discard)
        return task

    async def surely(self, action: Callable[[Transport], Coroutine[Any, Any, T]]) -> T:
        """Repeats it until the broker has done it."""
        while True:
            await self.up.wait()
            # A task, since an AMQP client that has lost its connection may cancel a request, or
            # wait for ever as it cleans up after one.
            (request := self.loop.create_task(action(self._transport))).add_done_callback(_overlook)
            try:
                done, _ = await asyncio.wait([request], timeout=self._longest_silence)
            finally:
                request.cancel()
            if done and not request.cancelled():
                if not (error := request.exception()):
                    return request.result()
                _logger.debug("The broker has failed a request: %s", _reason(error))
            await asyncio.sleep(self.beat / 4)

    def discard(self, key: str) -> None:
        """Deletes a parked result soon, or at the latest as the link closes."""

        async def drop() -> None:
            await self.surely(lambda transport: transport.drop(key))
            self._discarded.discard(key)

        self._discarded.add(key)
        if not self._keeper.cancelling():
            self.spawn(drop())

    async def reach(self) -> None:
        """Raises `BrokerError`, unless the broker has been reached at some time."""
        if not self._reached:
            self._tried.clear()
            await self._tried.wait()
        if not self._reached:
            raise BrokerError(f"The broker {self.address.shown} cannot be used: {self._failure}")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def _longest_silence(self) -> float:
        return max(3 * PATIENCE * self.beat, _CONNECT_SECONDS)

    async def _keep(self) -> None:
        while True:
            try:
                await self._connect_and_serve()
            except Exception as error:
                if self._reached and not self._failure:
                    message = "Lost the broker %s, and trying again: %s"
                    _logger.warning(message, self.address.shown, _reason(error))
                self._failure = _reason(error)
            self._tried.set()
            await asyncio.sleep(self.beat / 4)

    async def _connect_and_serve(self) -> None:
        self._transport = transport = new_transport(self.address)
        tasks: list[asyncio.Task[None]] = []
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await transport.open(self.id, self.topic)
            if self._reached and self._failure:
                _logger.warning("The broker %s is back.", self.address.shown)
            self._reached, self._failure = True, None
            self.up.set()
            self._tried.set()
            parts = transport.receive(self._deliver), self._write(transport), self._pulse()
            tasks += map(self.loop.create_task, (*parts, self.while_connected(transport)))
            # Not a TaskGroup, which overlooks a task that a lost connection has cancelled.
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            first = ended.pop()
            raise (not first.cancelled() and first.exception()) or ConnectionError("it has gone")
        finally:
            await self._hang_up(transport, tasks)

    async def _hang_up(self, transport: Transport, tasks: list[asyncio.Task[None]]) -> None:
        leaving = bool(self._keeper.cancelling() and self.up.is_set())
        if leaving:
            self.last_words()
        self.up.clear()
        frames = self._frames()
        for task in tasks:
            task.cancel()
            task.add_done_callback(_overlook)

        async def finish() -> None:
            try:
                if leaving:
                    await asyncio.gather(*filter(None, [self._sending]), return_exceptions=True)
                    await transport.send(frames)
                    await asyncio.gather(*map(transport.drop, list(self._discarded)))
                await asyncio.gather(*tasks, return_exceptions=True)
            finally:
                await transport.close()

        (ending := self.loop.create_task(finish())).add_done_callback(_overlook)
        await asyncio.wait([ending], timeout=_CLOSE_SECONDS)
        for task in filter(None, (ending, self._sending)):
            task.cancel()

    async def _pulse(self) -> None:
        while True:
            self._echoed.clear()
            self.send(self.id, "echo")
            async with asyncio.timeout(self._longest_silence):
                await self._echoed.wait()
            self.beats += 1
            self.each_beat()
            await asyncio.sleep(self.beat)

    def on_echo(self, sender: str) -> None:
        self._echoed.set()

    async def _write(self, transport: Transport) -> None:
        while await self._filled.wait():
            self._filled.clear()
            # A task of its own, so that closing does not cut off what is on its way.
            self._sending = self.loop.create_task(transport.send(self._frames()))
            self._sending.add_done_callback(_overlook)
            await asyncio.shield(self._sending)

    def _frames(self) -> list[tuple[str, bytes]]:
        outbox, self._outbox, frames = self._outbox, {}, []
        for to, messages in outbox.items():
            data = encode(messages)
            starts = range(0, len(data), _PART_BYTES)
            for index, start in enumerate(starts):
                part = data[start : start + _PART_BYTES]
                frames.append((to, encode([VERSION, self.id, index, len(starts), part])))
        return frames

    def _deliver(self, frame: bytes) -> None:
        try:
            version, sender, *rest = decode(frame)
            messages = self._whole(sender, *rest) if version == VERSION else self._foreign(sender)
            messages = [(kind, arguments) for kind, *arguments in messages]
        except Exception as error:
            _logger.warning("Dropped a message from the broker that cannot be read: %s", error)
            return
        for kind, arguments in messages:
            try:
                getattr(self, f"on_{kind}")(sender, *arguments)
            except Exception:
                _logger.exception('A "%s" message from %s could not be acted on.', kind, sender)

    def _whole(self, sender: str, index: int, count: int, part: bytes) -> Any:
        if count == 1:
            return decode(part)
        parts = [*(self._parts.pop(sender, ()) if index else ()), part]
        if len(parts) == index + 1 < count:
            self._parts[sender] = parts
        return decode(b"".join(parts)) if len(parts) == count else ()

    def _foreign(self, sender: str) -> Any:
        if sender not in self._strangers:
            self._strangers.add(sender)
            _logger.warning("%s is of another release of AgentSandbox, and is ignored.", sender)
        return ()


def _overlook(task: asyncio.Task[Any]) -> None:
    """Whatever a connection raises as it ends says nothing new."""
    if not task.cancelled():
        task.exception()


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "it does not answer." if isinstance(error, TimeoutError) else str(error) or repr(error)
