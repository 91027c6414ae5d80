"""Who follows a run, and what is done for them only if there is anyone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from agentsandbox.engine.steps import LiveStep
from agentsandbox.modules.step import Step, Trace
from agentsandbox.modules.usage import Usage
from agentsandbox.observe import tracing
from agentsandbox.observe.events import RunEvent, publish, subscriptions
from agentsandbox.observe.redaction import masked_copy
from agentsandbox.runtime import clock
from agentsandbox.runtime.claims import Claim
from agentsandbox.runtime.narration import Narrator
from agentsandbox.stores import Status


class Watchers:
    _narrator: Narrator | None = None
    _closed = False

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._queues: list[asyncio.Queue[RunEvent | None]] = []
        self.spans = tracing.active()
        self.listening: object = subscriptions
        """True if events are wanted. As the list itself, it also shows who subscribes later."""

    def begin(self, claimed: Claim) -> None:
        self._claimed, self._narrator = claimed, None
        if claimed.run.machine.ending and not claimed.journal:
            # It had finished, and is only read.
            self.listening = False
        elif self.listening:
            self.narrator.begin(self.spans)

    @property
    def narrator(self) -> Narrator:
        if not self._narrator:
            claimed = self._claimed
            resumed = claimed.resumed and not claimed.forked
            self._narrator = Narrator(claimed.run, resumed, self._tell, self._copy)
            # What has been told of must be seen to its end, whoever leaves.
            self.listening = True
        return self._narrator

    def end(self, status: Status, error: BaseException | None = None) -> None:
        if self.listening:
            self.narrator.end(status, error)
            self._narrator = None

    def trace_of(self, step: LiveStep) -> Trace | None:
        """Any thread may call it."""
        if not ((narrator := self._narrator) and (span := narrator.open.get(step))):
            return None
        headers = self.spans.headers(span.id) if self.spans else {}
        return Trace(narrator.origin.trace_id, span.id, headers)

    def span_made_current(self, step: LiveStep) -> AbstractContextManager[None]:
        span = self._narrator and self._narrator.open.get(step)
        return self.spans.current(span.id) if self.spans and span else nullcontext()

    def follow(self) -> AsyncIterator[RunEvent]:
        queue: asyncio.Queue[RunEvent | None] = asyncio.Queue()
        self._queues.append(queue)
        if self._closed:
            queue.put_nowait(None)
        elif self.listening is subscriptions:
            self.listening = True

        async def events() -> AsyncIterator[RunEvent]:
            try:
                while event := await queue.get():
                    yield event
            finally:
                self._queues.remove(queue)

        return events()

    def emit(self, path: str, data: Any) -> None:
        """Any thread may call it."""
        if self.listening:
            emitted = (path, clock.now(), masked_copy(data))
            if asyncio._get_running_loop() is self.loop:
                self._tell_emitted(*emitted)
            else:
                with suppress(RuntimeError):
                    self.loop.call_soon_threadsafe(self._tell_emitted, *emitted)

    def spent(
        self, step: LiveStep | None, about: Step, at: float, usage: Usage, seconds: float
    ) -> None:
        if self._narrator:
            self._narrator.spent(step, about, at, usage, seconds)

    def close(self) -> None:
        self._closed, self.listening = True, False
        for queue in self._queues:
            queue.put_nowait(None)

    def _tell_emitted(self, path: str, at: float, data: Any) -> None:
        if self._narrator:
            self._narrator.emitted(path, at, data)

    def _tell(self, event: RunEvent) -> None:
        publish(event)
        # A handle has other ways of saying how its run stands.
        if event.step:
            for queue in self._queues:
                queue.put_nowait(event)

    def _copy(self, value: Any) -> Any:
        if self._queues:
            return masked_copy(value)
        for subscription in subscriptions:
            if subscription.wants_data:
                return masked_copy(value)
        return None
