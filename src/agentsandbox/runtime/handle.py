"""A run that is going on in the background."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

from agentsandbox.observe.events import RunEvent
from agentsandbox.runtime import letters
from agentsandbox.runtime.claims import claim, find_run
from agentsandbox.runtime.driver import Options
from agentsandbox.runtime.history import replay
from agentsandbox.runtime.letters import Question
from agentsandbox.runtime.results import RunResult
from agentsandbox.runtime.runner import Runner
from agentsandbox.stores import FINISHED

# The event loop itself keeps only weak references to its tasks.
_going: set[asyncio.Task[RunResult]] = set()


@dataclass(frozen=True, slots=True)
class Progress:
    steps_done: int
    """Also before a resume."""
    running: list[str]
    """The steps that are running or queued."""
    rows: int | None = None
    """How many a batch has."""
    rows_done: int = 0
    """Failed ones included."""
    rows_failed: int = 0


class RunHandle:
    """Use it on the event loop that made it."""

    def __init__(self, runner: Runner) -> None:
        self.run_id = runner.run.id
        self.name = runner.run.name
        """The pipeline's."""
        self._runner = runner
        self._task = asyncio.create_task(runner.execute())
        _going.add(self._task)
        self._task.add_done_callback(self._leave)

    def _leave(self, task: asyncio.Task[RunResult]) -> None:
        """As a callback it keeps the handle alive, for `Runs.close` to find."""
        _going.discard(task)

    @property
    def done(self) -> bool:
        return self._task.done()

    @property
    def journal_size(self) -> int:
        """For a server: how many records the run has stored; 0 if it is only being read."""
        return journal.lease.size if (journal := self._runner.journal) else 0

    async def result(self) -> Any:
        """What `run` or `run_each` would return or raise."""
        return (await self.wait()).unwrap()

    async def wait(self) -> RunResult:
        """How the run stands once it stops, whether or not it has succeeded."""
        return await asyncio.shield(self._task)

    def events(self) -> AsyncIterator[RunEvent]:
        """What its steps do from now until it stops. Call it before any await to miss nothing."""
        return self._runner.watchers.follow()

    def progress(self) -> Progress:
        driver, rows = self._runner.driver, self._runner.run.rows
        running = [] if driver.stopped else [step.path for step in driver.supervisor.attempts]
        steps_done = self._runner.run.steps_replayed + driver.recorder.steps_done
        batch = driver.machine.batch
        if rows is None or not batch:
            return Progress(steps_done, running, None if rows is None else len(rows))
        done = len(batch.results) - len(batch.live) - len(batch.abandoned)
        return Progress(steps_done, running, len(rows), done, len(batch.failures))

    async def questions(self) -> list[Question]:
        """Those that are open now."""
        await self._sync()
        return await letters.open_questions(self._runner.store, self.run_id)

    async def answer(
        self, question_id: str, values: Mapping[str, Any] | None = None, *, by: str | None = None
    ) -> None:
        """Raises `InputError` if the answer does not fit, or the question is not open."""
        await self._sync()
        await letters.post_answer(
            self._runner.store, question_id, values or {}, by, False, self.run_id
        )
        await self._sync()

    async def signal(
        self, name: str, values: Mapping[str, Any] | None = None, *, by: str | None = None
    ) -> None:
        await letters.post_signal(self._runner.store, self.run_id, name, values or {}, by, False)
        await self._sync()

    async def _sync(self) -> None:
        """Lets the store have the run's questions, and the run its letters."""
        if journal := self._runner.journal:
            await journal.flush()
            await journal.collect_mail()

    async def cancel(self) -> RunResult:
        """Stops the run for good. Raises `RunBusy` if another process has taken it up since."""
        self._runner.cancel()
        if (result := await self.wait()).status in FINISHED:
            return result
        # It had let go of the run already, to wait or to be resumed.
        store = self._runner.store
        info = await find_run(store, self.run_id)
        claimed = await claim(store, info, lambda past: (replay(past, bound=False), []))
        runner = Runner(claimed, store, Options())
        runner.cancel()
        return await runner.execute()

    def serve(self) -> None:
        """For a server, before any await: the run is let go of when it only waits, and is handed
        over rather than paused, whatever interrupts it."""
        self._runner.serve()

    def drain(self) -> None:
        """Starts no more attempts, and interrupts the run once the running ones have ended."""
        from agentsandbox.runtime.draining import drain

        drain(self._runner.driver, self._runner.interrupt)

    async def interrupt(self, *, hand_over: bool = False) -> RunResult:
        """Stops the run so that it can be resumed. Steps that are running will run again.

        It stays paused, unless `hand_over` leaves it for a server to take up.
        """
        self._runner.hands_over |= hand_over
        self._runner.interrupt()
        return await self.wait()
