"""A run in this process: from taking it up to letting it go."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agentsandbox.engine.events import Cancelled, Interrupted, Resumed
from agentsandbox.engine.steps import WAITING
from agentsandbox.errors import InputError, RunBusy, StoreError
from agentsandbox.observe import load
from agentsandbox.runtime import clock, collector
from agentsandbox.runtime.batches import refuse_to_overwrite
from agentsandbox.runtime.census import load_of
from agentsandbox.runtime.claims import Claim, claim, find_run
from agentsandbox.runtime.driver import Driver, Options
from agentsandbox.runtime.history import replay
from agentsandbox.runtime.parking import wake_time
from agentsandbox.runtime.recorder import Recorder
from agentsandbox.runtime.records import FORMAT, Revision, pack_revision
from agentsandbox.runtime.replaying import served_stores
from agentsandbox.runtime.results import RunResult, result_of, write_rows
from agentsandbox.runtime.watching import Watchers
from agentsandbox.stores import FINISHED, Status, Store

# How long cancelled steps get to clean up, and an interrupted run gets to reach its store.
_GRACE_SECONDS = 5


class Runner:
    hands_over = False
    """Whether an interrupted run is left for a server to take up, rather than paused."""

    def __init__(self, claimed: Claim, store: Store, options: Options) -> None:
        self.store, self._options = store, options
        self.watchers = Watchers(asyncio.get_running_loop())
        self._interrupted = False
        self._take(claimed, options)

    def _take(self, claimed: Claim, options: Options) -> None:
        self.run, self.journal = claimed.run, claimed.journal
        self.watchers.begin(claimed)
        recorder = Recorder(self.run, self.journal, self.watchers)
        self.driver = Driver(recorder, self.store, options)
        self._letters = claimed.letters
        if self.journal and self.run.batch and options.out not in (None, self.run.batch["out"]):
            self.run.batch["out"], commit = options.out, self.journal.next
            commit.records = [*commit.records, pack_revision(Revision([], out=options.out))]
        if self.journal:
            driver, journal = self.driver, self.journal
            journal.on_commit, journal.on_break = driver.scheduler.advance, driver.crash
            journal.on_letter = driver.deliver
        if claimed.resumed and not self.run.machine.ending:
            recorder.apply(Resumed("", clock.now(), FORMAT))
        if claimed.ask_again:
            for step in self.run.machine.steps.values():
                if step.state is WAITING:
                    recorder.publish(step)

    async def execute(self) -> RunResult:
        """If its task is cancelled, the run is left to be resumed."""
        if self.watchers.listening:
            load.runs[self] = None
        collector.relax()
        try:
            status = await self._drive()
            while status == "waiting" and await self._take_back():
                status = await self._drive()
            self.watchers.end(status)
        except BaseException as error:
            self.watchers.end("interrupted", error)
            raise
        finally:
            collector.restore()
            load.runs.pop(self, None)
            self.watchers.close()
        result = result_of(self.run, status)
        if self.run.batch and (out := self._options.out or self.run.batch["out"]):
            if source := self.run.batch.get("source"):
                refuse_to_overwrite(Path(source), out)
            await asyncio.to_thread(write_rows, result, out)
        return result

    def load(self) -> load.RunLoad:
        return load_of(self.driver)

    def serve(self) -> None:
        self.hands_over, self._options.wait = True, False
        self.driver.lose_patience()

    def interrupt(self) -> None:
        self.driver.stop()
        if self.journal:
            self.journal.give_up_after(2 * _GRACE_SECONDS)
        if not self._interrupted and not self.run.machine.ending:
            self._interrupted = True
            self.driver.intervene(Interrupted("", clock.now()))

    def cancel(self) -> None:
        if not self.driver.stopped and not self.run.machine.ending:
            self.driver.intervene(Cancelled("", clock.now()))

    async def _drive(self) -> Status:
        try:
            # All of them first, so that a cancel is seen before any step starts.
            for letter in self._letters:
                self.driver.waits.deliver(letter)
            if self.run.shared.uses_workers and not (self.driver.fleet or self.run.machine.ending):
                from agentsandbox.runtime.remote import NO_BROKER

                raise InputError(NO_BROKER)
            self.driver.wake()
            await self.driver.settled
            if self.driver.winding_down and not (self._interrupted or self.run.machine.ending):
                # So that the attempts which were cut off do not count as crashes.
                self.driver.intervene(Interrupted("", clock.now()))
            return await self._let_go()
        except (Exception, asyncio.CancelledError, KeyboardInterrupt):
            self.interrupt()
            with suppress(StoreError):
                await self._let_go()
            raise
        finally:
            self.driver.disband()
            if self.journal:
                self.journal.leave()

    async def _take_back(self) -> bool:
        """Whoever posted a letter while the lease was held counts on this process to read it."""
        assert self.journal
        run = self.run
        if self._interrupted or not await self.store.mail({run.id: self.journal.letters_seen}):
            return False
        try:
            info = await find_run(self.store, run.id)
            claimed = await claim(self.store, info, lambda past: (replay(past, run.shared), []))
        except RunBusy:
            return False
        self.watchers.end("waiting")
        # A run that has come to wait has opened all the rows that it may.
        self._take(claimed, replace(self._options, limit=0))
        if self._interrupted:
            self.driver.stop()
        return True

    def _status(self) -> Status:
        if ending := self.run.machine.ending:
            return ending.status
        if self.driver.winding_down and not self._interrupted:
            return "partial"
        if self._interrupted and not self.driver.only_waits:
            return "interrupted"
        return "waiting" if self.driver.waits.steps else "partial"

    async def _let_go(self) -> Status:
        """If it is cancelled, a second call goes on from there."""
        status, tasks = self._status(), self.driver.scheduler.tasks
        if tasks and (stopping := [task for task in tasks if task.cancelling()]):
            await asyncio.wait(stopping, timeout=_GRACE_SECONDS)
        if (limits := self.driver.limits) and limits.gates:
            await limits.gates.given_back()
        if self.journal:
            wake_at = wake_time(self.run) if status == "waiting" else None
            left = "running" if self.hands_over and status == "interrupted" else status
            self.journal.hands_over = self.hands_over
            if not await self.journal.release(left, wake_at):
                return "interrupted"
            wanted = self.store.durable or self.run.named or self.store in served_stores
            # Whoever cancels by letter reads the run to learn how it ended.
            awaited = status == "cancelled" and self.journal.letters_seen
            if status in FINISHED and not (wanted or awaited):
                await self.store.delete([self.run.id])
        return status
