"""Carries out the machine's commands."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from agentsandbox.engine.batches import Batch
from agentsandbox.engine.events import Event, Opened, Passed
from agentsandbox.engine.graph import MODULE, ROUTER
from agentsandbox.engine.steps import (
    BACKOFF,
    CLOSING,
    CUT_OFF,
    ENDED,
    FAILING,
    OPEN,
    READY,
    WAITING,
    LiveStep,
    Nest,
)
from agentsandbox.errors import AgentSandboxError
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.runtime import clock, controls, nesting, runaway
from agentsandbox.runtime.alarms import Alarms
from agentsandbox.runtime.attempts import Attempt
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.inputs import own_input_if_any
from agentsandbox.runtime.limits import Limits
from agentsandbox.runtime.recorder import Recorder
from agentsandbox.runtime.scheduler import Scheduler
from agentsandbox.runtime.supervisor import Supervisor, TracedSupervisor
from agentsandbox.runtime.waiting import Waits
from agentsandbox.stores import Letter, Store

if TYPE_CHECKING:
    from agentsandbox.runtime.remote import Fleet

_BATCH_OF_COMMANDS = range(256)


@dataclass(slots=True)
class Options:
    limit: int | None = None
    """How many more rows of a batch to begin."""
    out: str | None = None
    """Where to write a batch's rows, in place of the file that it began with."""
    wait: bool | None = None
    """What to stay for when nothing else is left to do. True: everything. False: sleeps that end
    within a minute. None: all sleeps, and questions and signals that expire within a minute."""
    fleet: "Fleet | None" = None


class Part(Protocol):
    """Keeps track of steps on the driver's behalf. Most runs need none, so each is made on use."""

    def forget(self, step: LiveStep) -> None: ...

    def close(self) -> None: ...

    def holds_run(self) -> bool: ...


P = TypeVar("P", bound=Part)


class Driver:
    winding_down = False
    """Whether a budget has refused a call, so that nothing more may start."""
    cut_off: dict[LiveStep, bool] | None = None
    """The steps that an earlier process may have left on a worker, each with whether it was past
    its point of no return."""

    def __init__(self, recorder: Recorder, store: Store, options: Options) -> None:
        self.recorder, self.run, self.machine = recorder, recorder.run, recorder.machine
        self.settled: asyncio.Future[None] = recorder.watchers.loop.create_future()
        """Done when there is nothing more to do, for now or for good."""
        self.stopped = False
        self.only_waits = False
        """Whether, when it stopped, it had steps that wait and nothing else to do."""
        self._rows_left, self._patient, self.fleet = options.limit, options.wait, options.fleet
        self._parts: list[Part] = []
        # A resumed run may have steps that are suspected of killing their process.
        limited = self.run.shared.has_limits or self.run.batch or self.machine.root.attempts
        self.limits = self._add(Limits(self, store)) if limited else None
        supervise = TracedSupervisor if recorder.watchers.spans else Supervisor
        self.supervisor = supervise(recorder, store, self.limits, self.settled, self)
        self.scheduler = Scheduler(self, self.supervisor, recorder.journal)

    @cached_property
    def backoffs(self) -> Alarms:
        return self._add(Alarms(self._act, holding=True))

    @cached_property
    def deadlines(self) -> Alarms:
        self.supervisor.deadlines = alarms = self._add(Alarms(self._act))
        return alarms

    @cached_property
    def waits(self) -> Waits:
        return self._add(Waits(self.recorder, Alarms(self._act), self.wake, self._patient))

    @cached_property
    def deaths(self) -> Counter[str]:
        """Of workers, by the path of the step that they had."""
        return Counter()

    def _add(self, part: P) -> P:
        self._parts.append(part)
        return part

    def lose_patience(self) -> None:
        """Before it begins: from now on it is as with `wait=False`."""
        self._patient = False

    def intervene(self, event: Event) -> None:
        """Applies an event that comes from outside."""
        self._act(self.recorder.apply, event)

    def deliver(self, letter: Letter) -> bool:
        if self.stopped:
            return False
        self._act(self.waits.deliver, letter)
        return True

    def stop(self) -> None:
        """Starts nothing more, and cancels all that is running."""
        if self.stopped:
            return
        self.stopped, attempts = True, self.supervisor.attempts
        if not (self.machine.ending or attempts or self.machine.commands) and self.waits.steps:
            self.only_waits = not any(p.holds_run() for p in self._parts if p is not self.waits)
        self.supervisor.close()
        for part in self._parts:
            part.close()
        if not self.settled.done():
            self.settled.set_result(None)

    def disband(self) -> None:
        """Its parts refer back to it. Many short runs would otherwise keep the collector busy."""
        self.stop()
        del self.supervisor, self.scheduler, self.limits, self._parts

    def _act(self, action: Callable[[Any], None], argument: Any) -> None:
        try:
            with self.recorder.lock:
                action(argument)
        except Exception as error:
            self.crash(error)
        self.wake()

    # What steps call, from any thread

    def check_budget(self, step: Step, model: str, priced: bool) -> None:
        from agentsandbox.runtime.metering import Metering

        with self.recorder.lock:
            Metering(self).check(step, model, priced)

    def spend(self, step: Step, usage: Usage, seconds: float) -> None:
        from agentsandbox.runtime.metering import Metering

        with self.recorder.lock:
            Metering(self).spend(step, usage, seconds)

    # What the scheduler calls

    def pump(self) -> bool:
        commands, limits = self.machine.commands, self.limits
        if not commands and not (limits and limits.unsettled):
            return False
        self.recorder.lock.acquire()
        try:
            for _ in _BATCH_OF_COMMANDS:
                if commands:
                    step = commands.popleft()
                    if step.state is READY:
                        self.begin(step)
                    else:
                        self._obey(step)
                elif limits and limits.unsettled:
                    limits.settle()
                else:
                    return False
        finally:
            self.recorder.lock.release()
        return True

    def time_out(self) -> None:
        self._act(self.supervisor.time_out, self.time_out)

    def check_size(self) -> None:
        if runaway.excess(self.recorder):
            # Not now, since an attempt may be in the middle of suspending.
            self.supervisor.loop.call_soon(self._stop_runaway)

    def _stop_runaway(self) -> None:
        if not self.stopped:
            self._act(runaway.stop, self.recorder)

    def notice_idle(self) -> None:
        if self.machine.ending or (
            not self.supervisor.attempts
            and (self.winding_down or not any(part.holds_run() for part in self._parts))
        ):
            self.stop()

    def crash(self, error: BaseException) -> None:
        if not self.settled.done():
            self.settled.set_exception(error)
        self.stop()

    # What the limits call

    def start(self, attempt: Attempt) -> None:
        self.supervisor.start(attempt)
        if self.cut_off:
            from agentsandbox.runtime.recovery import stay_past_return

            stay_past_return(self, attempt.step)

    def wants_item(self, batch: Batch) -> bool:
        spent = batch is self.machine.batch and self._rows_left == 0
        return batch.state is OPEN and not spent and batch.wants_item

    def open_item(self, batch: Batch) -> None:
        if self._rows_left and batch is self.machine.batch:
            self._rows_left -= 1
        self.recorder.apply(Opened(batch.path, clock.now()))

    def wake(self) -> None:
        if not self.stopped:
            self.scheduler.advance()

    # Commands

    def _obey(self, step: LiveStep) -> None:
        state = step.state
        if state is ENDED:
            self.forget(step)
        elif state is BACKOFF:
            self.deadlines.forget(step)
            self.backoffs.set(step, step.wake_at, self.begin)
        elif state is WAITING:
            self.waits.park(step)
        elif state is CUT_OFF:
            from agentsandbox.runtime.recovery import recover

            recover(self, step)
        elif state is CLOSING:
            self.begin(step)
        elif state is FAILING and step.failure:
            fault = Fault.named(step.failure.type, step.failure.message)
            fault.permanent |= not step.attempts
            self.recorder.fail(step, fault)
        elif state is OPEN and isinstance(step, Batch) and self.limits:
            self.limits.feed(step)
        elif state is OPEN and isinstance(step, Nest):
            nesting.set_deadline(self, step)

    def begin(self, step: LiveStep) -> None:
        node, recorder = step.node, self.recorder
        when = node.binding.when
        try:
            if when and not (step.attempts or step.batch or when(step)):
                given = None if node.for_each else own_input_if_any(step)
                recorder.apply(Passed(step.path, clock.now(), given))
            elif type(step) is LiveStep and node.kind is MODULE:
                self.supervisor.queue(step)
            elif type(step) is Nest:
                nesting.enter_or_close(self, step)
            elif type(step) is Batch:
                recorder.apply(controls.expand(step))
            elif node.kind is ROUTER:
                recorder.apply(controls.route(step))
                recorder.steps_done += 1
            else:
                recorder.conclude(step, controls.set_keys(step))
                recorder.steps_done += 1
        except AgentSandboxError as error:
            recorder.fail(step, Fault.of(error))

    def forget(self, step: LiveStep) -> None:
        if attempt := self.supervisor.attempts.get(step):
            self.supervisor.halt(attempt)
        for part in self._parts:
            part.forget(step)
        if type(step) is LiveStep and hasattr(step, "wait"):
            # After a restart it may have ended before it was parked.
            self.waits.forget(step)
