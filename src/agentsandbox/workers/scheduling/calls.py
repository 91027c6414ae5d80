"""One attempt while it is queued or on a worker, and what that worker may ask of its run."""

import asyncio
import hashlib
from typing import TYPE_CHECKING, Any

from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import PermanentError
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.runtime.agents.viewing import InnerBinding
from agentsandbox.runtime.attempts import Attempt
from agentsandbox.runtime.keys import Key
from agentsandbox.runtime.ledger import Ledger
from agentsandbox.runtime.run import Run
from agentsandbox.workers.parcels import pack, wrap
from agentsandbox.workers.scheduling.orders import LargeValues

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver

_NO_SPENDING = Ledger()


class Call:
    type = worker = job = ""
    farewell = "forget"
    """What its worker was told when it stopped."""
    heard = 0
    """The beat at which its worker last spoke of it."""
    begun = parked = False
    running = False
    """Whether a thread of the worker's, which cannot be killed, may still be at it."""
    cipher: Key | None = None
    mark: int | None = None
    """How much of the journal must be durable before the worker may forget the result."""

    def __init__(self, attempt: Attempt, about: Step, driver: "Driver", large: LargeValues) -> None:
        self.attempt, self.about, self.driver, self._large = attempt, about, driver, large
        self.ending: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        """The worker's result, or None if it is lost."""
        steps = attempt.step.and_outer()
        self.priority = next(filter(None, (step.node.policy.priority for step in steps)), 0)
        self.budgeted = (driver.run.ledger or _NO_SPENDING).limits(attempt.step)
        self.key = job_key(driver.run, attempt.step)
        self._blobs: dict[str, bytes] = {}
        self._spent: set[int] = set()

    def parcel(self, value: Any) -> bytes | str:
        digest, data = self._large.encoded(value)
        if not digest:
            return wrap(data, self.cipher)
        self._blobs[digest] = data
        return digest

    def restart_clock(self) -> None:
        """Time in the queue does not count towards its timeout."""
        if timeout := self.attempt.step.node.policy.timeout:
            supervisor = self.driver.supervisor
            self.attempt.deadline = deadline = supervisor.loop.time() + timeout
            supervisor.watch(deadline, self.driver.time_out)

    async def answer(self, number: int, name: str, arguments: list[Any]) -> list[Any]:
        """The name of the error or None, and the value. A question may come twice."""
        try:
            if name == "spend":
                self.spend(number, *arguments)
                return [None, None]
            if self.attempt.over:
                raise PermanentError("the attempt has been stopped, and must not go on.")
            if name == "point_of_no_return":
                await self.about.point_of_no_return()
                return [None, None]
            with self.attempt.lock:
                return [None, getattr(self, f"_{name}")(*arguments)]
        except Exception as error:
            return [type(error).__name__, str(error)]

    def spend(self, number: int, fields: dict[str, Any], seconds: float) -> None:
        if number not in self._spent:
            self._spent.add(number)
            self.driver.spend(self.about, Usage(**fields), seconds)

    def _check_budget(self, model: str, priced: bool) -> None:
        self.driver.check_budget(self.about, model, priced)

    def _get(self, key: str) -> bytes | str:
        return self.parcel(self.attempt.step.get(key))

    def _output(self, node_id: str) -> bytes | str:
        binding = (step := self.attempt.step).node.binding
        viewer = binding.seen(step) if isinstance(binding, InnerBinding) else step
        return self.parcel(viewer.scope.output(node_id, viewer.view))

    def _keys(self) -> bytes:
        return pack(list(self.attempt.keys()), self.cipher)

    def _blob(self, digest: str, key: str | None) -> bytes:
        """`key` finds it again if the order was another process's."""
        if digest not in self._blobs and key is not None:
            return pack(self.attempt.step.get(key), self.cipher)
        return wrap(self._blobs[digest], self.cipher)


def job_key(run: Run, step: LiveStep) -> str:
    """A retry, of the step or of anything around it, changes one of these times."""
    times = [(each.wake_at, getattr(each, "entered_at", 0)) for each in step.and_outer()]
    identity = repr([run.id, run.fingerprint, step.path, times])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]
