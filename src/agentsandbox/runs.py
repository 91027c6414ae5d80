"""The runs in a store, by id, and the ways to move them."""

import asyncio
import os
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from agentsandbox.definition import Definition, Pipeline, load
from agentsandbox.errors import DataError, InputError, PipelineError, Problem, RunBusy
from agentsandbox.runtime import clock, launch
from agentsandbox.runtime.batches import later_out_path, refuse_to_lose_rows
from agentsandbox.runtime.claims import Claim, cancel_unread, claim, find_run, read_history
from agentsandbox.runtime.driver import Options
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.history import History, replay
from agentsandbox.runtime.inspection.names import find_row, find_step
from agentsandbox.runtime.keys import MissingKey
from agentsandbox.runtime.letters import Message
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.replaying import replayed
from agentsandbox.runtime.results import RunResult
from agentsandbox.runtime.run import Run, check_id, new_id
from agentsandbox.runtime.runner import Runner
from agentsandbox.stored_runs import StoredRuns
from agentsandbox.stores import FINISHED, Store

if TYPE_CHECKING:
    from agentsandbox.workers import Broker

PipelineSource = str | PathLike[str] | Mapping[str, Any] | Pipeline | Definition
Out = str | PathLike[str] | None

_CANCEL_POLL_SECONDS = 0.1


class Runs(StoredRuns):
    """It needs no pipeline file, since each run keeps its own definition.

    A method that moves a run returns its handle. It takes `pipeline`, an edited definition to
    move to; `wait`, as `Orchestrator.run` does; and `out`, a file for a batch's rows. `budget`
    replaces limits from now on, as in `{"tokens": 200_000}`; None lifts one, and `node` chooses
    the budget of the pipeline that this node nests.
    """

    def __init__(
        self, store: str | Store | None = None, broker: "str | Broker | None" = None
    ) -> None:
        super().__init__(store)
        broker = broker or os.environ.get("AGENTSANDBOX_BROKER") or None
        self._owns_broker = isinstance(broker, str)
        self.broker = _open_broker(broker) if isinstance(broker, str) else broker
        """For `run_in: worker`."""
        self._handles: WeakSet[RunHandle] = WeakSet()

    async def resume(
        self,
        run_id: str,
        *,
        pipeline: PipelineSource | None = None,
        wait: bool | None = None,
        out: Out = None,
        budget: launch.NewBudget = None,
    ) -> RunHandle:
        """Goes on with a run. For a finished one it runs nothing, and gives its result."""
        info = await find_run(self.store, run_id)
        options = Options(None, await self._out_path(run_id, out), wait)
        claimed = await launch.take_up(self.store, info, edit=_loaded(pipeline), budget=budget)
        return self.in_background(claimed, options)

    async def retry(
        self,
        run_id: str,
        *,
        pipeline: PipelineSource | None = None,
        wait: bool | None = None,
        out: Out = None,
        budget: launch.NewBudget = None,
    ) -> RunHandle:
        """Redoes the failures that `on_error` did not handle, and goes on from there.

        It takes the run's own file as it is now, if the graph in it is the same.
        """
        info = await find_run(self.store, run_id)
        options = Options(None, await self._out_path(run_id, out), wait)
        if pipeline is not None and info.status == "succeeded":
            cause = f'run "{run_id}" has succeeded, so the edited pipeline has nothing to redo.'
            raise InputError(Problem(cause, "Fork it from a step, or start a new run."))
        claimed = await launch.retry(self.store, info, _loaded(pipeline), budget)
        return self.in_background(claimed, options)

    async def fork(
        self,
        run_id: str,
        step: str,
        values: Mapping[str, Any] | None = None,
        *,
        row: int | None = None,
        key: Any = None,
        text: bool = False,
        new_run_id: str | None = None,
        pipeline: PipelineSource | None = None,
        wait: bool | None = None,
        out: Out = None,
        budget: launch.NewBudget = None,
    ) -> RunHandle:
        """Starts a new run from the state before `step`, with `values` changed in it.

        `step`, `row` and `key` are as for `show`. With `text`, the values are as typed in a shell.
        """
        from agentsandbox.checks.settable import refuse_unread
        from agentsandbox.runtime.edits import compile_edit
        from agentsandbox.runtime.inspection.standins import readable
        from agentsandbox.runtime.redoing import fork_opening, forked

        named = new_run_id is not None
        options = Options(None, await self._out_path(run_id, out), wait)
        new_run_id = check_id(new_run_id) if named else new_id()
        history, edit = await read_history(self.store, run_id), _loaded(pipeline)

        def new_history() -> tuple[History, Run]:
            # The journal may need classes that only the new imports now have.
            edited = compile_edit(history, edit) if edit else None

            def check(added: Collection[str], there: Collection[str]) -> None:
                refuse_unread(edited or Library.restore(history.sources), added, there)

            seen = readable(history)
            path = find_step(seen, step, find_row(seen, row, key))
            opening = fork_opening(history, new_run_id, named, options.out)
            return forked(history, opening, path, values or {}, text, check, bound=not edit)

        fork, run = await replayed(self.store, new_history)
        claimed = await launch.begin_fork(
            self.store, fork, None if edit else run, edit, history.key, budget, self.broker
        )
        return self.in_background(claimed, options)

    async def cancel(self, run_id: str) -> RunResult:
        """Stops a run for good, in whichever process it is, and waits until it has stopped.

        Without the key of an encrypted run, the result has its status and nothing else.
        """
        try:
            return await self._cancel(run_id)
        except MissingKey:
            return RunResult(run_id, (await cancel_unread(self.store, run_id)).status, {})

    async def _cancel(self, run_id: str) -> RunResult:
        posted = False
        while (info := await find_run(self.store, run_id)).status not in FINISHED:
            try:
                claimed = await claim(self.store, info, lambda it: (_replay_anyhow(it), []))
            except RunBusy:
                if not posted:
                    [posted] = await self.store.post(
                        [Message("cancel", clock.now()).letter(run_id)]
                    )
                await asyncio.sleep(_CANCEL_POLL_SECONDS)
            else:
                if self.broker:
                    await self.broker.call_off(claimed.run)
                return await self.in_background(claimed, Options()).cancel()
        try:
            handle = await self.resume(run_id)
        except (DataError, PipelineError):
            history = await read_history(self.store, run_id)
            run = await replayed(self.store, lambda: _replay_anyhow(history))
            handle = self.in_background(Claim(run, resumed=True), Options())
        return await handle.wait()

    async def carry_on(
        self, run_id: str, *, wait: bool | None = None, out: Out = None
    ) -> RunHandle | None:
        """`resume` after an answer or a signal. None if a process has the run, and will do it.

        It begins none of the rows that a `limit` has held back.
        """
        info = await find_run(self.store, run_id)
        options = Options(None, await self._out_path(run_id, out), wait)
        try:
            claimed = await launch.take_up(self.store, info)
        except RunBusy:
            return None
        if info.status in ("waiting", "partial") or (claimed.run.batch or {}).get("limited"):
            options.limit = 0
        return self.in_background(claimed, options)

    async def _out_path(self, run_id: str, out: Out) -> str | None:
        """Asked before the run is taken up, since from then on it remembers the path."""
        path = later_out_path(out)
        if path and Path(path).exists():
            batch = (await read_history(self.store, run_id)).header.batch
            refuse_to_lose_rows(batch or {}, path)
        return path

    def in_background(self, claimed: Claim, options: Options) -> RunHandle:
        """Executes a run until it stops, or until `close`."""
        options.fleet = self.broker
        self._handles.add(handle := RunHandle(Runner(claimed, self.store, options)))
        return handle

    async def close(self) -> None:
        """Interrupts the runs that are going on in the background, and lets go of the store."""
        going = [handle.interrupt() for handle in self._handles if not handle.done]
        # A run's own error belongs to whoever waits on its handle.
        await asyncio.gather(*going, return_exceptions=True)
        if self.broker and self._owns_broker:
            await self.broker.close()
        await self.store.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


def _replay_anyhow(history: History) -> Run:
    """A run whose code is gone or broken can still be cancelled."""
    from agentsandbox.runtime.inspection.standins import readable

    try:
        return replay(history, bound=False)
    except (DataError, PipelineError):
        return replay(readable(history), bound=False)


def _open_broker(url: str) -> "Broker":
    from agentsandbox.workers import open_broker

    return open_broker(url)


def _loaded(pipeline: PipelineSource | None) -> Definition | None:
    return None if pipeline is None else load(pipeline)
