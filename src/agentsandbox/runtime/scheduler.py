"""Gives attempts their tasks.

An attempt must have a task to itself, or context variables and cancellations would leak from one
step to the next. But a task and its turn of the event loop cost more than the rest of a step. So
a task, here called a carrier, goes on to the next attempt when the last has left no trace on it:
when it neither suspended, nor set a context variable, nor cancelled the task, nor kept a reference
with which to cancel it later. For the same reason, runs that are ready together share a carrier.
"""

import asyncio
from collections import deque
from collections.abc import Generator
from contextvars import Context, copy_context
from sys import getrefcount
from types import coroutine
from typing import Any, ClassVar, Protocol

from agentsandbox.runtime.attempts import Attempt
from agentsandbox.runtime.journal import Journal
from agentsandbox.runtime.stalls import STALL_SECONDS, timed_rest_of
from agentsandbox.runtime.supervisor import Supervisor

# Steps that never suspend must still let timers, other runs and the lease's renewal have a turn.
# It is longer than Python's switch interval, or threads would get none; see `modules/turns.py`.
_SLICE_SECONDS = 0.006
# Then the store can be writing for some runs while the others go on.
_RUNS_AT_A_TIME = 32
_MAX_NEW_CARRIERS = 256
# Routers and `set` ask for no commit, so a run of those alone would save nothing until its end.
_MOST_UNSAVED_EVENTS = 5000
_ENDED = object()


class Work(Protocol):
    stopped: bool

    def pump(self) -> bool:
        """Acts on some of the machine's commands, and says whether more are left."""

    def time_out(self) -> None: ...

    def check_size(self) -> None:
        """Called when a slice ends or an attempt suspends, so that quick steps do not pay."""

    def notice_idle(self) -> None: ...

    def crash(self, error: BaseException) -> None: ...


class _Carrier:
    __slots__ = ("attempt", "loop", "queue", "relieved", "spent", "started", "task", "variables")

    latest: ClassVar["_Carrier | None"] = None
    """Other runs may join it until it starts."""

    def __init__(self, first: "Scheduler", loop: asyncio.AbstractEventLoop, variables: Context):
        self.queue, self.loop, self.variables = deque([first]), loop, variables
        self.attempt: Attempt | None = None
        self.started = self.relieved = self.spent = False
        self.task = loop.create_task(self._carry(), context=variables)

    async def _carry(self) -> None:
        self.started = True
        if _Carrier.latest is self:
            _Carrier.latest = None
        try:
            served = 0
            while self.queue and not self.spent:
                await self.queue.popleft().serve(self)
                if not (served := served + 1) % _RUNS_AT_A_TIME:
                    await asyncio.sleep(0)
        finally:
            self.pass_queue_on()
            del self.task

    def pass_queue_on(self) -> None:
        while self.queue:
            self.queue.popleft().hire(shared=False)


class Scheduler:
    def __init__(self, work: Work, supervisor: Supervisor, journal: Journal | None) -> None:
        self._work, self._supervisor, self._journal = work, supervisor, journal
        self._loop, self._variables = supervisor.loop, copy_context()
        self._inherited = list(self._variables.items()) if self._variables else ()
        self._on_duty = 0
        """How many carriers are yet to suspend or end. Each calls `advance` when it does."""
        self.tasks: dict[asyncio.Task[None], None] = {}

    def advance(self, in_parallel: bool = False) -> None:
        """Call it after anything that may have given the run more to do."""
        if self._work.stopped:
            return
        try:
            more = self._work.pump()
            journal, ready = self._journal, self._supervisor.ready
            if ready and (not journal or ready[0].mark <= journal.durable):
                wanted = min(len(ready), _MAX_NEW_CARRIERS) if in_parallel else 1
            elif more or (ready and journal and journal.alone and not self.tasks):
                wanted = 1
            else:
                wanted = 0
                self._work.notice_idle()
            while self._on_duty < wanted:
                self._on_duty += 1
                self.hire(wanted == 1)
            if journal and not self._on_duty and not self._work.stopped:
                journal.flush_soon()
        except Exception as error:
            self._work.crash(error)

    def hire(self, shared: bool) -> None:
        spare = _Carrier.latest if shared else None
        if spare and self._can_join(spare):
            spare.queue.append(self)
            return
        carrier = _Carrier(self, self._loop, self._variables.copy())
        self.tasks[carrier.task] = None
        if shared:
            _Carrier.latest = carrier

    def _can_join(self, carrier: _Carrier) -> bool:
        if carrier.loop is not self._loop or carrier.started or carrier.task.cancelling():
            return False
        return not (carrier.variables or self._inherited) or not self._differs(carrier.variables)

    async def serve(self, carrier: _Carrier) -> None:
        self.tasks[carrier.task] = None
        turns = self._take_turns(carrier, carrier.variables)
        try:
            # Driven by hand, to learn at no cost when an attempt first suspends.
            signal = next(steps := turns.__await__(), _ENDED)
            while signal is not _ENDED:
                if carrier.queue:
                    carrier.pass_queue_on()
                if (attempt := carrier.attempt) and not carrier.relieved:
                    self._variables.copy().run(self._relieve, carrier, attempt)
                    if attempt.step.node.binding.run_in == "inline":
                        stalled = self._supervisor.stalled
                        await timed_rest_of(steps, signal, attempt, self._loop.time, stalled)
                        break
                signal = await _resumed(steps, signal)
        except Exception as error:
            carrier.spent = True
            self._work.crash(error)
        finally:
            del self.tasks[carrier.task]
            self._on_duty -= not carrier.relieved
        self.advance()

    async def _take_turns(self, carrier: _Carrier, variables: Context) -> None:
        task = carrier.task
        work, journal, clock = self._work, self._journal, self._loop.time
        ready, execute = self._supervisor.ready, self._supervisor.execute
        until, references = 0.0, getrefcount(task)
        while not (work.stopped or carrier.relieved):
            more = work.pump()
            now = clock()
            # The slice begins here, or a long run of commands would leave no time for attempts.
            until = until or now + _SLICE_SECONDS
            if now >= until:
                work.check_size()
                if journal and len(journal.pending) > _MOST_UNSAVED_EVENTS:
                    journal.flush_soon()
                return
            if not ready:
                if not more:
                    return
            elif journal and ready[0].mark > journal.durable:
                # With nothing to share a commit with, waiting for the writer's turn is a loss.
                if not journal.alone or len(self.tasks) > 1:
                    return
                if not (journal.store.appends_now and journal.flush_now()):
                    await journal.flush_here()
            elif not (attempt := ready.popleft()).over:
                attempt.task, carrier.attempt = task, attempt
                await execute(attempt, now)
                attempt.task = carrier.attempt = None
                if attempt.thread and carrier.relieved:
                    # It has only waited for a thread, so the module never saw it.
                    carrier.relieved = carrier.spent = False
                    self._on_duty += 1
                    until, references = 0.0, getrefcount(task)
                marked = task.cancelling() or getrefcount(task) != references
                if marked or (variables and self._differs(variables)):
                    carrier.spent = True
                    return

    def _differs(self, variables: Context) -> bool:
        # By identity, since an equal list is still another list.
        for variable, value in self._inherited:
            if variables.get(variable, _ENDED) is not value:
                return True
        return len(variables) != len(self._inherited)

    def _relieve(self, carrier: _Carrier, attempt: Attempt) -> None:
        carrier.relieved = carrier.spent = True
        self._on_duty -= 1
        self._work.check_size()
        if (now := self._loop.time()) - attempt.woke > STALL_SECONDS:
            self._supervisor.stalled(attempt, now)
        if attempt.deadline is not None and not attempt.over:
            self._supervisor.watch(attempt.deadline, self._work.time_out)
        if self._on_duty < max(len(self._supervisor.ready), 1):
            self.advance(in_parallel=True)


@coroutine
def _resumed(steps: Generator[Any, None, None], signal: Any) -> Generator[Any, None, Any]:
    """Suspends the task as an awaitable has asked with `signal`, and gives its next signal."""
    try:
        yield signal
    except BaseException as error:
        thrown = error
    else:
        return next(steps, _ENDED)
    try:
        return steps.throw(thrown)
    except StopIteration:
        return _ENDED
    finally:
        del thrown
