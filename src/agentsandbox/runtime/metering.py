"""Counts a live run's paid calls, and stops the run when one is refused.

A refused step has not failed, so no `on_error`, retry or race ever hears of it. Its attempt is
cut off, the run starts nothing more, and a later process finds the step still to be done.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from agentsandbox.engine.events import Entry, Refused, Spent
from agentsandbox.engine.steps import ENDED, RUNNING, LiveStep
from agentsandbox.errors import BudgetSpent, PermanentError
from agentsandbox.modules.step import Step
from agentsandbox.modules.usage import Usage
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.runtime import clock
from agentsandbox.runtime.attempts import Attempt
from agentsandbox.runtime.ledger import Ledger, racing_sleeps

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver


class Metering:
    """Any thread may use it, while it holds the recorder's lock."""

    def __init__(self, driver: "Driver") -> None:
        self._driver, self._recorder = driver, driver.recorder
        self._ledger, self._loop = Ledger.of(driver.run), driver.recorder.watchers.loop

    def check(self, about: Step, model: str, priced: bool) -> None:
        if not (attempt := self._attempt(about)):
            if refusal := self._ledger.refusal:
                raise BudgetSpent(f"{refusal.cause}.")
            raise PermanentError("the attempt has been stopped, and must not go on.")
        if refusal := self._ledger.refuse(attempt.step, model, priced):
            self._refuse(attempt, refusal)

    def spend(self, about: Step, usage: Usage, seconds: float) -> None:
        """It counts whatever has become of the attempt, since the call has been paid for."""
        counts = (usage.input_tokens, usage.output_tokens, usage.cost)
        entry = Spent(about.path, clock.now(), without_secrets(usage.model), *counts)
        self._ledger.enter(entry)
        step = self._driver.machine.steps.get(about.path)
        self._on_loop(partial(self._store, entry))
        if self._recorder.watchers.listening:
            tell = self._recorder.watchers.spent
            self._on_loop(partial(tell, step, about, entry.at, usage, seconds))
        unpriced = usage.cost is None and (usage.input_tokens or usage.output_tokens)
        attempt = self._attempt(about) if unpriced else None
        if attempt and (refusal := self._ledger.refuse_unpriced(attempt.step, usage.model)):
            self._refuse(attempt, refusal)

    def _attempt(self, about: Step) -> Attempt | None:
        """None once it is over, as for a thread that has outlived its timeout."""
        step = self._driver.machine.steps.get(about.path)
        if self._driver.stopped or not step or step.attempts != about.attempt:
            return None
        attempt = self._driver.supervisor.attempts.get(step)
        return attempt if attempt and step.state is RUNNING and not attempt.over else None

    def _refuse(self, attempt: Attempt, refusal: Refused) -> NoReturn:
        # From here on its outcome is dropped, even if the module catches the error.
        attempt.over, attempt.deadline = True, None
        refusal = replace(refusal, cause=without_secrets(refusal.cause))
        if not self._ledger.refusal:
            self._ledger.enter(refusal)
            self._on_loop(partial(self._store, refusal))
        self._on_loop(partial(self._wind_down, attempt.step))
        # Later, so that the module gets this error and not a cancel.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._cut_off, attempt)
        raise BudgetSpent(f"{refusal.cause}.")

    def _wind_down(self, refused: LiveStep) -> None:
        """What is running may finish, unless it would win a race for want of its rival."""
        if (driver := self._driver).stopped:
            return
        with self._recorder.lock:
            if not driver.winding_down:
                self._start_nothing_more()
            own = {step.node for step in refused.and_outer() if not step.node.first}
            for step, attempt in list(driver.supervisor.attempts.items()):
                rival = any(it.contends and it.node not in own for it in step.and_outer())
                if step.state is not RUNNING or (rival and not step.past_return):
                    driver.supervisor.halt(attempt)

    def _start_nothing_more(self) -> None:
        """The run then stops once no attempt is left."""
        driver = self._driver
        driver.winding_down = True
        # In place of a test that every step of every other run would pay for.
        driver.pump = self._pump_endings  # type: ignore[method-assign]
        driver.backoffs.close()
        driver.deadlines.close()
        for step in racing_sleeps(driver.run):
            driver.waits.forget(step)

    def _pump_endings(self) -> bool:
        """The commands that it drops are given again when the run is resumed."""
        commands = self._driver.machine.commands
        with self._recorder.lock:
            while commands:
                if (step := commands.popleft()).state is ENDED:
                    self._driver.forget(step)
        return False

    def _cut_off(self, attempt: Attempt) -> None:
        driver = self._driver
        with self._recorder.lock:
            if not driver.stopped and driver.supervisor.attempts.get(attempt.step) is attempt:
                driver.supervisor.halt(attempt)
        driver.wake()

    def _store(self, entry: Entry) -> None:
        if (journal := self._recorder.journal) and not journal.releasing:
            journal.pending.append(entry)
            # If the attempt returns at once, the entry shares a commit with its result.
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        if (journal := self._recorder.journal) and not self._driver.stopped:
            journal.flush_soon()

    def _on_loop(self, action: Callable[[], None]) -> None:
        if asyncio._get_running_loop() is self._loop:
            action()
        else:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(action)
