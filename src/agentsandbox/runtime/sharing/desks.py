"""All that one event loop wants of one shared limit goes through one desk, and so one task."""

import asyncio
import logging
from abc import ABC, abstractmethod
from contextlib import suppress
from contextvars import Context
from heapq import heappop, heappush
from itertools import count
from typing import ClassVar, Protocol, Self

from agentsandbox.errors import StoreError
from agentsandbox.runtime.sharing.sweeping import sweep
from agentsandbox.stores import Store

_SWEEP_EVERY = 50
_PAUSE_AFTER_ERROR = 1

_logger = logging.getLogger("agentsandbox.limits")
_order, _opened = count(), count()


class Applicant(Protocol):
    amount: float
    """Places, or seconds between starts, as its own node has them."""

    def admit(self) -> None: ...

    def fail(self, error: Exception) -> None: ...


class Desk(ABC):
    """It exists while it has something to do."""

    _open: ClassVar[dict[tuple[int, asyncio.AbstractEventLoop, str], "Desk"]] = {}

    def __init__(self, store: Store, key: str) -> None:
        self.store, self.key, self.loop = store, key, asyncio.get_running_loop()
        self.waiting: dict[Applicant, int] = {}
        self._queue: list[tuple[int, int, Applicant]] = []
        self._stirred = asyncio.Event()
        self._listeners: list[asyncio.Future[None]] = []
        self._open[id(store), self.loop, key] = self
        self._task = self.loop.create_task(self._serve(), context=Context())

    @classmethod
    def of(cls, store: Store, key: str) -> Self:
        found = cls._open.get((id(store), asyncio.get_running_loop(), key))
        return found if isinstance(found, cls) else cls(store, key)

    def apply(self, applicant: Applicant, priority: int) -> None:
        self.waiting[applicant] = number = next(_order)
        heappush(self._queue, (-priority, number, applicant))
        self._stirred.set()

    def leave(self, applicant: Applicant) -> None:
        """Whether it has been admitted or not."""
        self.waiting.pop(applicant, None)
        self._stirred.set()

    def caught_up(self) -> asyncio.Future[None]:
        """Done once the store knows of all who have left by now."""
        told = self.loop.create_future()
        if self._task.done():
            told.set_result(None)
        else:
            self._listeners.append(told)
            self._stirred.set()
        return told

    def first(self) -> Applicant | None:
        while self._queue:
            _, number, applicant = self._queue[0]
            if self.waiting.get(applicant) == number:
                return applicant
            heappop(self._queue)
        return None

    @abstractmethod
    async def visit(self) -> float | None:
        """Does what can be done now. Gives the seconds until the next visit; None for no need."""

    async def _serve(self) -> None:
        try:
            if next(_opened) % _SWEEP_EVERY == 0:
                with suppress(StoreError):
                    await sweep(self.store)
            while (pause := await self._visit_and_tell()) is not None or self._stirred.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._stirred.wait()
        finally:
            del self._open[id(self.store), self.loop, self.key]

    async def _visit_and_tell(self) -> float | None:
        self._stirred.clear()
        listeners, self._listeners = self._listeners, []
        try:
            return await self.visit()
        except Exception as error:
            _logger.warning("A shared limit cannot be kept: %s", error)
            waiting, self.waiting = self.waiting, {}
            for applicant in waiting:
                applicant.fail(error)
            return _PAUSE_AFTER_ERROR if self.has_holders() else None
        finally:
            for told in listeners:
                if not told.done():
                    told.set_result(None)

    def has_holders(self) -> bool:
        return False
