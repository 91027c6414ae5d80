"""One test of a pipeline, however it was written, and its run."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from typing import Any

from agentsandbox.checks import Analysis
from agentsandbox.definition import Definition, Pipeline, check_input, load
from agentsandbox.errors import DataError, InputError
from agentsandbox.runtime.batches import RowSource, batch_run
from agentsandbox.runtime.claims import read_history
from agentsandbox.runtime.driver import Options
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.launch import launch
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.results import RunResult
from agentsandbox.runtime.run import Run, new_id
from agentsandbox.runtime.runner import Runner
from agentsandbox.runtime.threads import ThreadCall
from agentsandbox.stores.memory import MemoryStore
from agentsandbox.testing.mocking import MockedLibrary, Mocks
from agentsandbox.testing.names import Directory
from agentsandbox.testing.outcome import Outcome, check_expected
from agentsandbox.testing.replies import Replies
from agentsandbox.testing.script import Answering, CaseFailed, Expected, Origin, Reply, Signal
from agentsandbox.testing.sending import Sender
from agentsandbox.testing.skipping import Apart, SkippingLoop
from agentsandbox.testing.taken import steps_taken
from agentsandbox.values import snapshot


@dataclass(frozen=True, slots=True)
class Case:
    """A run of a pipeline in memory, with mocked nodes, scripted answers and skipped time.

    `mocks`, `replies` and `answers` go by a node's id, a step's path (`group/fetch`, `draft#2`,
    `fetch[0]`) or `type:NAME`. A list is handed out in turn, and its last entry is repeated.
    """

    pipeline: str | PathLike[str] | Mapping[str, Any] | Pipeline | Definition
    input: Mapping[str, Any] | None = None
    _: KW_ONLY
    rows: RowSource | None = None
    """Makes it a batch, in which `input` goes to every row."""
    mocks: Mapping[str, Reply | Sequence[Reply]] = field(default_factory=dict)
    replies: Mapping[str, Any] = field(default_factory=dict)
    """What the model says to an `llm` or an `agent`, in the forms that `ScriptedModel` takes."""
    real: Sequence[str] | None = None
    """If given, only these nodes and the harmless built-ins may run their own code."""
    answers: Mapping[str, Answering | Sequence[Answering]] = field(default_factory=dict)
    signals: Sequence[Signal] = ()
    expect: Expected | None = None
    name: str = ""
    origin: Origin = field(default_factory=Origin, repr=False)

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.origin.document.name, self.name])) or "case"

    async def run(self) -> Outcome:
        """Raises `CaseFailed` if `expect` is not met, and `PipelineError` for a mistake in it."""
        __tracebackhide__ = True
        return self._judged(*await Apart(self._play).result())

    def run_sync(self) -> Outcome:
        """`run` for code that cannot await."""
        __tracebackhide__ = True
        return self._judged(*Apart(self._play).result_sync())

    def _judged(self, outcome: Outcome, mocks: Mocks) -> Outcome:
        __tracebackhide__ = True
        unmet = [] if self.expect is None else outcome.failures(self.expect)
        if failures := [*dict.fromkeys(mocks.failures), *unmet]:
            raise CaseFailed(failures, outcome.story())
        return outcome

    async def _play(self, loop: SkippingLoop) -> tuple[Outcome, Mocks]:
        real, store = Library.compile(load(self.pipeline)), MemoryStore()
        analysis = Analysis(real)
        analysis.raise_errors(variables=False)
        directory = Directory(real, self.origin, self.rows is not None)
        replies = Replies(self.replies, directory, self.origin)
        mocks = Mocks(self.mocks, self.real, directory, self.origin, replies.covers)
        sender = Sender(self.answers, self.signals, directory, self.origin)
        check_expected(self.expect or {}, directory, self.origin)
        mocked = tuple(f"{at}/" for at, node in directory.nodes.items() if mocks.replaces(at, node))
        analysis.excuse({it for at, it in directory.nodes.items() if f"{at}/".startswith(mocked)})
        analysis.excuse({it for at, it in directory.nodes.items() if replies.covers(at, it)})
        library = MockedLibrary(real, mocks)
        run = await self._new_run(library, analysis)

        with replies.served(library.nodes, mocks.failures):
            runner = Runner(await launch(store, run, keep=True), store, Options(wait=True))
            loop.pace.is_busy = _RealWork(runner, mocks).is_going_on
            loop.pace.on_standstill = lambda: loop.call_soon(runner.interrupt)
            handle = RunHandle(runner)
            try:
                await sender.serve(handle, library.nodes)
                result, elapsed = await handle.wait(), loop.time()
            finally:
                loop.pace.on_standstill = None
        mocks.refuse_unmatched(library.nodes)

        steps = steps_taken(await read_history(store, run.id), library)
        status, value = ending_of(result)
        ending = (result.questions, result.signals, elapsed, result.traceback)
        return Outcome(status, value, result.errors, steps, *ending, directory, self.origin), mocks

    async def _new_run(self, library: Library, analysis: Analysis) -> Run:
        """It is named, since memory keeps no other run once it has finished."""
        spec, where = library.main.plan.definition.spec, ("input" if self.rows is None else "rows",)
        try:
            if self.rows is None:
                given = snapshot(check_input(spec, self.input or {}), "input")
                analysis.check_run(given)
                return Run(new_id(), True, library, given)
            reads = analysis.columns()
            run = await batch_run(library, self.rows, None, self.input, new_id(), None, None, reads)
            assert run.batch and run.rows is not None
            analysis.check_rows(run.input, run.batch["columns"], run.rows.as_given)
        except DataError as error:
            raise self.origin.refusal(where, str(error)) from None
        except InputError as error:
            problems = [
                it if it.file else self.origin.problem(where, it.cause, it.remedy)
                for it in error.problems
            ]
            advice = f'Give it under "{where[0]}".'
            problems = [
                replace(it, remedy=advice) if "--set" in it.remedy else it for it in problems
            ]
            raise InputError(*problems) from None
        return run


def ending_of(result: RunResult) -> tuple[str, Any]:
    """The status and the result. As in `run_each`, a failed row outweighs one that waits."""
    if result.rows is None:
        return result.status, result.context
    return "failed" if result.rows.counts()["failed"] else result.status, list(result.rows)


class _RealWork:
    """Time must not jump while a module's own code runs, since that would time it out."""

    def __init__(self, runner: Runner, mocks: Mocks) -> None:
        self._runner, self._resting = runner, mocks.resting
        self._threads: set[ThreadCall] = set()

    def is_going_on(self) -> bool:
        driver = self._runner.driver
        if driver.stopped:
            # Cancelled steps are given real time to clean up.
            return True
        attempts = [it for it in driver.supervisor.attempts.values() if it.task]
        # A thread outlives its timeout, and its retry fails if it comes too soon.
        self._threads.update(it.thread for it in attempts if it.thread)
        self._threads = {thread for thread in self._threads if thread.running}
        return bool(self._threads) or any(it.step.path not in self._resting for it in attempts)
