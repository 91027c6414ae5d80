"""Each call of a tool is a run."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import Any

from agentsandbox.errors import AgentSandboxError, InputError, Problem, did_you_mean
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runs import Runs
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.results import RunResult
from agentsandbox.runtime.run import new_id

Report = Callable[[float, None, str], Awaitable[None]]
"""Sends a progress notification."""

_logger = logging.getLogger("agentsandbox.mcp")
_PREFIX = "mcp-"
_TICK_SECONDS = 0.1
_HEARTBEAT_TICKS = 100
_MOST_STEPS = 5


class Calls:
    def __init__(self, offers: Mapping[str, Orchestrator], runs: Runs) -> None:
        self.offers, self._runs = offers, runs
        self.stopping = False
        """Once set, a call that is cut off leaves its run to be resumed: nobody cancelled it."""
        self._chores: set[asyncio.Task[Any]] = set()

    async def run(self, tool: str, arguments: dict[str, Any], report: Report) -> RunResult:
        """Raises `InputError` if nothing could be run."""
        self._refuse_if_stopping()
        pipeline = self.offers[tool]
        _check_declared(arguments, list(pipeline.definition.spec.inputs))
        starting = self._keep(pipeline.start(arguments, run_id=_PREFIX + new_id(), wait=False))
        try:
            return await _follow(await asyncio.shield(starting), report)
        except asyncio.CancelledError:
            if not self.stopping:
                # Not here, where the SDK would cancel each await again.
                self._keep(_cancel(starting))
            raise

    async def fetch(self, run_id: str, report: Report) -> RunResult:
        """Carries a run on as far as it can go now. Giving up on this call cancels nothing."""
        self._refuse_if_stopping()
        is_a_call = run_id.startswith(_PREFIX) and run_id.isprintable()
        found = await self._runs.store.runs(run_id=run_id) if is_a_call else []
        if not found or all(
            found[0].name != it.definition.spec.name for it in self.offers.values()
        ):
            cause = f'no call of these tools has the run id "{run_id}".'
            raise InputError(Problem(cause, 'Give the "run_id" of an earlier result.'))
        handle = await asyncio.shield(self._keep(self._runs.carry_on(run_id, wait=False)))
        return await _follow(handle, report) if handle else RunResult(run_id, "running", {})

    async def close(self) -> None:
        """Interrupts the runs that are going on."""
        self.stopping = True
        await asyncio.gather(*self._chores, return_exceptions=True)
        await self._runs.close()

    def _refuse_if_stopping(self) -> None:
        if self.stopping:
            raise InputError(Problem("the server is stopping.", "Call again once it is back."))

    def _keep(self, work: Any) -> asyncio.Task[Any]:
        self._chores.add(task := asyncio.create_task(work))
        task.add_done_callback(self._chores.discard)
        return task


def _check_declared(arguments: Mapping[str, Any], inputs: list[str]) -> None:
    """A run from Python may also override `context`, which a client must not."""
    takes = f"It takes {', '.join(inputs) or 'none'}."
    problems = [
        Problem(f'the tool has no input "{name}".', did_you_mean(name, inputs, takes))
        for name in arguments
        if name not in inputs
    ]
    if problems:
        raise InputError(*problems)


async def _cancel(starting: Awaitable[RunHandle]) -> None:
    try:
        result = await (await starting).cancel()
        _logger.info("Run %s: %s.", result.run_id, result.status)
    except AgentSandboxError as error:
        _logger.warning("A call was cancelled, and no run with it: %s", error)


async def _follow(handle: RunHandle, report: Report) -> RunResult:
    """It looks at intervals, so that a run of many small steps floods no client."""
    stopped, said, numbers = asyncio.create_task(handle.wait()), "", count(1)
    try:
        for tick in count():
            # A client may give up on a call that says nothing for long.
            if (now := _describe(handle)) != said or tick % _HEARTBEAT_TICKS == 0:
                await report(next(numbers), None, said := now)
            if (await asyncio.wait([stopped], timeout=_TICK_SECONDS))[0]:
                break
    finally:
        stopped.cancel()
    try:
        result = stopped.result()
    except (AgentSandboxError, OSError) as error:
        return RunResult(handle.run_id, "interrupted", {}, [str(error)])
    _logger.info("Run %s of %s: %s.", result.run_id, handle.name, result.status)
    return result


def _describe(handle: RunHandle) -> str:
    progress = handle.progress()
    running = f"; running {', '.join(progress.running[:_MOST_STEPS])}" if progress.running else ""
    return f"Run {handle.run_id}: {progress.steps_done:,} done{running}"
