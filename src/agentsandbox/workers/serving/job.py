"""An attempt that a worker holds, and its module's ways of reaching the run."""

import asyncio
import math
from collections.abc import Awaitable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from typing import TYPE_CHECKING, Any

from agentsandbox import errors
from agentsandbox.modules.signatures import Signature
from agentsandbox.modules.step import DONE, Step
from agentsandbox.modules.usage import Usage
from agentsandbox.observe.redaction import masked_copy, without_secrets
from agentsandbox.runtime.keys import Key
from agentsandbox.values.carrying import carried
from agentsandbox.workers.parcels import key_in, pack, unpack
from agentsandbox.workers.protocol import PATIENCE, Order

if TYPE_CHECKING:
    from agentsandbox.workers.serving.holder import Holder

_STOPPED = "the attempt has been stopped, and must not go on."


class Job:
    """The link's event loop owns its state. A module, on any thread, only posts to that."""

    over = False
    """Whether nothing more that its module gives is wanted."""
    deadline = math.inf
    parking: asyncio.Task[None] | None = None
    result: list[Any] | None = None
    finished_at = 0
    cipher: Key | None = None
    task: asyncio.Task[None] | None = None
    timer: asyncio.TimerHandle | None = None

    def __init__(
        self, worker: "Holder", id: str, owner: str, order: Order, signature: Signature
    ) -> None:
        self._worker, self.id, self.order, self.signature = worker, id, order, signature
        self.owner = owner
        """The scheduler that has its run. Empty from `detach` until another has."""
        self.attempt: int = order.step[3]
        self.questions: dict[int, tuple[str, list[Any], Future[Any]]] = {}
        self._numbers = count()

    def unpack(self, parcel: bytes) -> Any:
        """What has come encrypted is answered so."""
        self.cipher = self.cipher or key_in(parcel)
        return unpack(parcel)

    # On the link's event loop

    def tell(self, kind: str, *arguments: Any) -> None:
        if self.owner:
            self._worker.send(self.owner, kind, self.id, *arguments)

    def repeat_questions(self, with_blobs: bool) -> None:
        for number, (name, arguments, _) in self.questions.items():
            if with_blobs or name != "blob":
                self.tell("ask", number, name, arguments)

    def take_answer(self, number: int, error: str | None, value: Any) -> None:
        if (question := self.questions.pop(number, None)) and not question[2].done():
            known = KeyError if error == "KeyError" else getattr(errors, error or "", RuntimeError)
            question[2].set_exception(known(value)) if error else question[2].set_result(value)

    def refuse_questions(self) -> None:
        for number in list(self.questions):
            self.take_answer(number, "PermanentError", _STOPPED)

    def unconfirmed_spending(self) -> list[Any]:
        return [[number, *it[1]] for number, it in self.questions.items() if it[0] == "spend"]

    def _put(self, name: str, arguments: list[Any], future: Future[Any]) -> None:
        self.questions[number := next(self._numbers)] = name, arguments, future
        self.tell("ask", number, name, arguments)
        if self.over:
            self.refuse_questions()

    # On any other thread

    def post(self, kind: str, *arguments: Any) -> None:
        with suppress(RuntimeError):
            self._worker.loop.call_soon_threadsafe(self.tell, kind, *arguments)

    def _begin_asking(self, name: str, *arguments: Any) -> Future[Any]:
        future = Future[Any]()
        # So that a module's cancel cannot come between the link's look at it and its answer.
        future.set_running_or_notify_cancel()
        self._worker.loop.call_soon_threadsafe(self._put, name, list(arguments), future)
        return future

    def ask_soon(self, name: str, *arguments: Any) -> Awaitable[Any]:
        return asyncio.wrap_future(self._begin_asking(name, *arguments))

    def ask(self, name: str, *arguments: Any) -> Any:
        """A thread waits for the run to be resumed. An async module holds up others, and cannot."""
        worker, future = self._worker, self._begin_asking(name, *arguments)
        if asyncio._get_running_loop() is not worker.steps.loop:
            return future.result()
        beats = 0 if not self.owner or self.owner in worker.silent else PATIENCE
        try:
            return future.result(max(beats, 0.1) * worker.beat)
        except TimeoutError:
            worker.silent[self.owner] = worker.beats
            worker.loop.call_soon_threadsafe(worker.abandon, self)
            raise errors.PermanentError(_STOPPED) from None

    def emit(self, path: str, data: Any) -> None:
        self.post("emit", pack(carried(masked_copy(data)), self.cipher))

    def point_of_no_return(self) -> Awaitable[None]:
        if asyncio._get_running_loop() is self._worker.steps.loop:
            return self.ask_soon("point_of_no_return")
        self.ask("point_of_no_return")
        return DONE

    def check_budget(self, step: Step, model: str, priced: bool) -> None:
        if self.over:
            raise errors.PermanentError(_STOPPED)
        if self.order.budgeted:
            self.ask("check_budget", without_secrets(model), priced)

    def spend(self, step: Step, usage: Usage, seconds: float) -> None:
        """Only a call with no price can be refused afterwards, so no other waits for the run."""
        ask = self.ask if self.order.budgeted and usage.cost is None else self._begin_asking
        ask("spend", without_secrets(asdict(usage)), seconds)
