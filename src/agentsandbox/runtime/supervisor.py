"""The life of a run's attempts: queued, started, and then finished, timed out or halted."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from agentsandbox.engine.events import Blocked, PastReturn, Started
from agentsandbox.engine.steps import ENDED, READY, LiveStep
from agentsandbox.errors import ConfigError, DataError, PermanentError, TemplateError
from agentsandbox.modules.step import DONE, Meter, Step
from agentsandbox.observe import redaction
from agentsandbox.runtime import clock, stalls
from agentsandbox.runtime.alarms import Alarms
from agentsandbox.runtime.attempts import Attempt, Outcome
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.limits import Limits
from agentsandbox.runtime.recorder import Recorder
from agentsandbox.runtime.stalls import STALL_SECONDS
from agentsandbox.runtime.threads import ThreadCall
from agentsandbox.stores import Store

_STILL_RUNNING = (
    "it timed out, and its thread was still running when the retry was due. "
    'Use "run_in: process" for work that may have to be killed'
)
_GIVES_UP_SLOT = (
    'Step "%s" was stopped %d s ago. Its thread still runs, but no longer counts towards limits. '
    'Use "run_in: process" for work that may have to be killed.'
)
_STRAY_SECONDS = 30

_logger = logging.getLogger("agentsandbox.run")


class Supervisor:
    def __init__(
        self,
        recorder: Recorder,
        store: Store,
        limits: Limits | None,
        settled: asyncio.Future[None],
        meter: Meter,
    ) -> None:
        self._meter = meter
        self._recorder, self._store, self._limits = recorder, store, limits
        self._settled, self.loop = settled, settled.get_loop()
        self.deadlines: Alarms | None = None
        """Of the run and its nested graphs."""
        self.attempts: dict[LiveStep, Attempt] = {}
        """Those that are queued or running."""
        self.ready: deque[Attempt] = deque()
        """Those whose start is in the journal, in that order, and that have no task yet."""
        self._watchdog: asyncio.TimerHandle | None = None
        self._strays: dict[str, ThreadCall] = {}
        """The threads of halted attempts, by their step's path."""

    def queue(self, step: LiveStep) -> None:
        if self._strays and (stray := self._strays.pop(step.path, None)) and stray.running:
            self._recorder.fail(step, Fault("TimeoutError", _STILL_RUNNING, permanent=True))
        elif step not in self.attempts:
            attempt = self.attempts[step] = Attempt(step, self._recorder.lock)
            try:
                if not self._limits or self._limits.request(attempt):
                    self.start(attempt)
            except TemplateError:
                del self.attempts[step]
                raise

    def start(self, attempt: Attempt) -> None:
        recorder, step = self._recorder, attempt.step
        if journal := recorder.journal:
            recorder.apply(Started(step.path, clock.now()))
            attempt.mark = journal.taken + len(journal.pending)
        elif recorder.watchers.listening or step.state is not READY:
            recorder.apply(Started(step.path, clock.now()))
        else:
            recorder.machine.start(step)
        self.ready.append(attempt)

    async def execute(self, attempt: Attempt, began: float) -> None:
        """`began` is the present time of the event loop."""
        step, recorder = attempt.step, self._recorder
        # The machine may have dropped the step, with the command to halt it still to be obeyed.
        if attempt.step.state is ENDED:
            return
        attempt.woke, policy = began, step.node.policy
        if timeout := policy.timeout:
            attempt.deadline = began + timeout
        outcome: Outcome | Fault
        try:
            if policy.cache and step.node.binding.run_in != "worker":
                from agentsandbox.runtime.caching import recall_or_make

                outcome = await recall_or_make(
                    attempt, partial(attempt.make, self._about), self._store, recorder.journal
                )
            else:
                outcome = await attempt.make(self._about)
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            # A loop that shuts down cancels every task, and that is no fault of the step's.
            if isinstance(error, asyncio.CancelledError) and self._settled.cancelled():
                raise
            outcome = Fault.of(error)
        if attempt.over:
            return
        now = self.loop.time()
        if now - attempt.woke > STALL_SECONDS:
            self.stalled(attempt, now)
        # A step that blocks the event loop keeps timers from ringing, so the time is checked here.
        if timeout and now > began + timeout and attempt.deadline:
            outcome = Fault.timeout(timeout)
        if attempt.told:
            attempt.told._end_text(whole=isinstance(outcome, Outcome))
        recorder.lock.acquire()
        try:
            self._finish(attempt)
            if self.deadlines and now >= self.deadlines.soonest:
                self.deadlines.ring_overdue(now)
            if step.state is ENDED:
                return
            if not isinstance(outcome, Outcome):
                recorder.fail(step, outcome)
                return
            try:
                if redaction.marked and recorder.journal:
                    recorder.journal.encryption.admit([outcome.result, outcome.edits])
                recorder.succeed(step, outcome)
            except DataError as error:
                recorder.fail(step, Fault.of(error))
        finally:
            recorder.lock.release()

    def stalled(self, attempt: Attempt, now: float) -> None:
        """The attempt has not given the event loop back since it woke."""
        step, recorder, seconds = attempt.step, self._recorder, now - attempt.woke
        if step.node.binding.run_in != "inline" or attempt.over or step.state is ENDED:
            return
        if not stalls.is_to_blame(seconds):
            return
        with recorder.lock:
            recorder.apply(Blocked(step.path, clock.now(), seconds))
        stalls.warn(recorder.run, step, seconds, dict(self._about(attempt).log.extra or {}))

    def watch(self, deadline: float, ring: Callable[[], None]) -> None:
        """One timer serves all attempts, since most end long before their time is up."""
        if not self._watchdog or deadline < self._watchdog.when():
            if self._watchdog:
                self._watchdog.cancel()
            self._watchdog = self.loop.call_at(deadline, ring)

    def time_out(self, ring: Callable[[], None]) -> None:
        """Fails the attempts that are overdue, and watches the others."""
        assert self._watchdog
        now, self._watchdog = max(self._watchdog.when(), self.loop.time()), None
        for attempt in list(self.attempts.values()):
            if attempt.deadline is None:
                continue
            if attempt.deadline > now:
                self.watch(attempt.deadline, ring)
                continue
            self.halt(attempt)
            if (step := attempt.step).state is not ENDED:
                self._recorder.fail(step, Fault.timeout(step.node.policy.timeout or 0))

    def halt(self, attempt: Attempt) -> None:
        """Cancels the attempt. Whatever it still gives is dropped."""
        if attempt.told and attempt.step.state is not ENDED:
            attempt.told._end_text(whole=False)
        if attempt.needs and attempt.thread and attempt.thread.running:
            self._keep_slots(attempt, attempt.thread)
        else:
            self._finish(attempt)
        if attempt.task:
            attempt.task.cancel()
        if attempt.thread:
            self._strays[attempt.step.path] = attempt.thread

    def _keep_slots(self, attempt: Attempt, thread: ThreadCall) -> None:
        """`_finish` for an attempt whose thread goes on, and so still counts towards its limits."""
        limits, path, settled = self._limits, attempt.step.path, self._settled
        assert limits
        attempt.over = True
        del self.attempts[attempt.step]

        def release() -> None:
            thread.on_end = None
            patience.cancel()
            limits.release(attempt)
            limits.claimant.wake()

        def give_up() -> None:
            if not settled.done():
                _logger.warning(_GIVES_UP_SLOT, path, _STRAY_SECONDS)
                release()

        # A thread that never ends must not hang the run.
        patience, thread.on_end = self.loop.call_later(_STRAY_SECONDS, give_up), release

    def close(self) -> None:
        for attempt in list(self.attempts.values()):
            self.halt(attempt)
        if self._watchdog:
            self._watchdog.cancel()

    def _finish(self, attempt: Attempt) -> None:
        attempt.over = True
        del self.attempts[attempt.step]
        if attempt.needs and self._limits:
            self._limits.release(attempt)

    def _about(self, attempt: Attempt) -> Step:
        run, step, watchers = self._recorder.run, attempt.step, self._recorder.watchers
        node, barrier = step.node, partial(self._barrier, attempt)
        salt = run.fingerprint if run.named else ""
        place = (run.id, step.path, node.id, step.attempts, node.binding.folder, salt)
        trace = watchers.trace_of(step) if watchers.listening else None
        cipher = journal.encryption if (journal := self._recorder.journal) else None
        return Step(
            *place, watchers.emit, barrier, run.name, trace, self._meter, self._store, cipher
        )

    def _barrier(self, attempt: Attempt) -> Awaitable[None]:
        if asyncio._get_running_loop() is not self.loop:
            asyncio.run_coroutine_threadsafe(self._pass_return(attempt), self.loop).result()
            return DONE
        binding = attempt.step.node.binding
        if binding.run_in == "inline" and not binding.signature.is_async:
            raise ConfigError("a point of no return needs an async module, or one in a thread.")
        return self._pass_return(attempt)

    async def _pass_return(self, attempt: Attempt) -> None:
        recorder, step = self._recorder, attempt.step
        late = attempt.deadline is not None and self.loop.time() > attempt.deadline
        if not (attempt.over or late or step.state is ENDED):
            with recorder.lock:
                recorder.apply(PastReturn(step.path, clock.now()))
            if recorder.journal:
                await recorder.journal.flush()
        if attempt.over or late or step.state is ENDED:
            raise PermanentError("the attempt has been stopped, and must not go on.")


class TracedSupervisor(Supervisor):
    """Makes each attempt's span the current one. Threads inherit that, and workers are sent it."""

    async def execute(self, attempt: Attempt, began: float) -> None:
        with self._recorder.watchers.span_made_current(attempt.step):
            await super().execute(attempt, began)
