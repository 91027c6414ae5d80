"""The front door: a pipeline, ready to be run."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from agentsandbox.checks import Analysis, report_despite
from agentsandbox.definition import (
    Definition,
    Pipeline,
    PipelineNode,
    PipelineParser,
    check_input,
    load,
)
from agentsandbox.errors import DataError, InputError, PipelineError, Problem
from agentsandbox.runs import Runs
from agentsandbox.runtime.batches import RowSource, batch_run, out_path, refuse_to_lose_rows
from agentsandbox.runtime.blocking import run_blocking
from agentsandbox.runtime.claims import Claim, read_history
from agentsandbox.runtime.driver import Options
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.launch import begin, launch, refuse_if_interrupted
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.run import Run, check_id, new_id
from agentsandbox.runtime.runner import Runner
from agentsandbox.stores import Store
from agentsandbox.values import snapshot
from agentsandbox.values.numerals import DateOrder

if TYPE_CHECKING:
    from agentsandbox.workers import Broker

Input = Mapping[str, Any] | None

_logger = logging.getLogger("agentsandbox.check")


class Orchestrator:
    """Loads and checks a pipeline, or raises `PipelineError`. One serves many runs at once.

    `store` is a URL. By default it is `AGENTSANDBOX_STORE`, else SQLite in `.agentsandbox/`.
    `broker` is a URL too, for nodes with `run_in: worker`. By default it is `AGENTSANDBOX_BROKER`.
    """

    def __init__(
        self,
        pipeline: str | PathLike[str] | Mapping[str, Any] | Pipeline | Definition,
        store: str | Store | None = None,
        broker: "str | Broker | None" = None,
    ) -> None:
        definition = load(pipeline)
        try:
            self.library = Library.compile(definition)
        except PipelineError as error:
            raise type(error)(*report_despite(error, definition, variables=False).errors) from None
        self.definition = self.library.main.plan.definition
        self.analysis = Analysis(self.library)
        """What following the data through it has found."""
        self.analysis.raise_errors()
        _warn(self.analysis.warnings)
        self.runs = Runs(store, broker)
        """The runs in its store."""

    @cached_property
    def parser(self) -> PipelineParser:
        return PipelineParser(self.definition)

    @cached_property
    def nodes(self) -> dict[str, PipelineNode]:
        return self.parser.build_execution_graph()

    async def run(
        self, input: Input = None, *, run_id: str | None = None, wait: bool | None = None
    ) -> Any:
        """Runs the pipeline, and returns its final context or its `output`.

        A `run_id` used before gives the stored result, or resumes that run. Raises `RunFailed`,
        `RunCancelled` or `RunWaiting`, and `InputError` if nothing could be run.

        It stays for sleeps, and for what expires within a minute. With `wait` it also stays for
        answers and signals, and with `wait=False` only for sleeps that end within a minute.
        """
        run = await self._new_run(input, run_id)
        claimed = await launch(self.runs.store, run, any_input=input is None)
        options = Options(None, None, wait, self.runs.broker)
        return (await Runner(claimed, self.runs.store, options).execute()).unwrap()

    def run_sync(
        self, input: Input = None, *, run_id: str | None = None, wait: bool | None = None
    ) -> Any:
        """`run` for code that cannot await. It also works inside a notebook's event loop."""
        return run_blocking(self.run(input, run_id=run_id, wait=wait))

    async def run_each(
        self,
        rows: RowSource,
        *,
        key: str | None = None,
        input: Input = None,
        run_id: str | None = None,
        limit: int | None = None,
        out: str | PathLike[str] | None = None,
        encoding: str = "utf-8",
        date_order: DateOrder | None = None,
        wait: bool | None = None,
    ) -> list[dict[str, Any]]:
        """Runs the pipeline once for each row, as one run. `rows` are mappings, or a table's path.

        Returns each row with `run_status`, `run_error` and the keys that it wrote, and also writes
        them to `out`. If any failed, they are the `rows` of the `RunFailed`. `key` is a column
        that must not repeat, `input` goes to every row, and `limit` does only that many more.
        `encoding` is the table's, and `date_order` ("dmy" or "mdy") says how to read `02.01.2026`.
        """
        options = Options(limit, out_path(out), wait, self.runs.broker)
        run = await self._new_batch(rows, key, input, run_id, options, encoding, date_order)
        runner = Runner(await launch(self.runs.store, run), self.runs.store, options)
        results: list[dict[str, Any]] = (await runner.execute()).unwrap()
        return results

    def run_each_sync(self, rows: RowSource, **options: Any) -> list[dict[str, Any]]:
        """`run_each` for code that cannot await."""
        return run_blocking(self.run_each(rows, **options))

    async def start(
        self,
        input: Input = None,
        *,
        run_id: str | None = None,
        new: bool = True,
        wait: bool | None = True,
    ) -> RunHandle:
        """`run` in the background. It returns once the run is in the store.

        Unless `new`, it raises `Unfinished` if an interrupted run has the same input.
        """
        run = await self._new_run(input, run_id)
        return await self._start(run, Options(wait=wait), new, any_input=input is None)

    async def start_each(
        self,
        rows: RowSource,
        *,
        key: str | None = None,
        input: Input = None,
        run_id: str | None = None,
        limit: int | None = None,
        out: str | PathLike[str] | None = None,
        encoding: str = "utf-8",
        date_order: DateOrder | None = None,
        new: bool = True,
        wait: bool | None = True,
    ) -> RunHandle:
        """`run_each` in the background; see `start`."""
        options = Options(limit, out_path(out), wait)
        run = await self._new_batch(rows, key, input, run_id, options, encoding, date_order)
        return await self._start(run, options, new)

    async def reserve(self, input: Mapping[str, Any], run_id: str) -> Claim:
        """Stores a new run, for `runs.in_background` to begin. `RunBusy` if the id is taken."""
        return await begin(self.runs.store, await self._new_run(input, run_id), keep=True)

    async def close(self) -> None:
        """Interrupts the runs that `start` left going, and lets go of the store."""
        await self.runs.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _new_run(self, input: Input, run_id: str | None) -> Run:
        named = run_id is not None
        run_id = new_id() if run_id is None else check_id(run_id)
        if input is None and named and await self.runs.store.runs(run_id=run_id):
            return Run(run_id, named, self.library, {})
        try:
            given = snapshot(
                check_input(self.definition.spec, {} if input is None else input), "input"
            )
        except DataError as error:
            raise InputError(Problem(str(error))) from None
        run = Run(run_id, named, self.library, given)
        if self.analysis.depends_on_start or self.library.uses_workers:
            await self._check(run)
        return run

    async def _new_batch(
        self,
        rows: RowSource,
        key: str | None,
        input: Input,
        run_id: str | None,
        options: Options,
        encoding: str,
        date_order: DateOrder | None,
    ) -> Run:
        limit, out, reads = options.limit, options.out, self.analysis.columns()
        run = await batch_run(
            self.library, rows, key, input, run_id, limit, out, reads, encoding, date_order
        )
        if out and run.named and await self.runs.store.runs(run_id=run.id):
            # It may have begun with another copy of the rows.
            stored = await read_history(self.runs.store, run.id)
            refuse_to_lose_rows(stored.header.batch or {}, out)
        await self._check(run)
        return run

    async def _check(self, run: Run) -> None:
        if self.library.uses_workers:
            from agentsandbox.runtime.remote import NO_BROKER

            if not self.runs.broker:
                raise InputError(NO_BROKER)
            await self.runs.broker.check()
            run.fleet = self.runs.broker
        try:
            if run.batch and run.rows is not None:
                _warn(self.analysis.check_rows(run.input, run.batch["columns"], run.rows.as_given))
            else:
                _warn(self.analysis.check_run(run.input))
        except InputError:
            # A run that has begun may be past the steps that would need what is missing.
            if not (run.named and await self.runs.store.runs(run_id=run.id)):
                raise

    async def _start(
        self, run: Run, options: Options, new: bool, any_input: bool = False
    ) -> RunHandle:
        if not (new or run.named):
            await refuse_if_interrupted(self.runs.store, run)
        claimed = await launch(self.runs.store, run, any_input, keep=True)
        return self.runs.in_background(claimed, options)


def _warn(problems: Sequence[Problem]) -> None:
    for problem in problems:
        _logger.warning("%s", problem)
