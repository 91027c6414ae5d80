"""`Runs` for code that cannot await."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from agentsandbox.runs import Runs
from agentsandbox.runtime.blocking import run_blocking
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.results import RunResult
from agentsandbox.stores import Store

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Runs, P], Coroutine[Any, Any, T]],
) -> "Callable[Concatenate[SyncRuns, P], T]":
    @wraps(method, updated=())
    def call(self: "SyncRuns", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(method(self.runs, *args, **kwargs))

    return call


def _to_its_stop(
    method: Callable[Concatenate[Runs, P], Coroutine[Any, Any, RunHandle]],
) -> "Callable[Concatenate[SyncRuns, P], RunResult]":
    @wraps(method, updated=())
    async def follow(runs: Runs, /, *args: P.args, **kwargs: P.kwargs) -> RunResult:
        return await _stopped(await method(runs, *args, **kwargs))

    return _blocking(follow)


async def _stopped(handle: RunHandle) -> RunResult:
    try:
        return await handle.wait()
    finally:
        # After Ctrl-C, nothing is left to follow the run.
        if not handle.done:
            await handle.interrupt()


class SyncRuns:
    """The methods of `Runs`, with no `await`. One that moves a run returns when that stops."""

    def __init__(self, store: str | Store | None = None, broker: str | None = None) -> None:
        self.runs = Runs(store, broker)

    find = _blocking(Runs.find)
    show = _blocking(Runs.show)
    profile = _blocking(Runs.profile)
    profile_pipeline = _blocking(Runs.profile_pipeline)
    inbox = _blocking(Runs.inbox)
    answer = _blocking(Runs.answer)
    answer_all = _blocking(Runs.answer_all)
    signal = _blocking(Runs.signal)
    cancel = _blocking(Runs.cancel)
    prune = _blocking(Runs.prune)
    prune_conversations = _blocking(Runs.prune_conversations)
    is_over_budget = _blocking(Runs.is_over_budget)
    close = _blocking(Runs.close)
    resume = _to_its_stop(Runs.resume)
    retry = _to_its_stop(Runs.retry)
    fork = _to_its_stop(Runs.fork)

    def carry_on(self, run_id: str, *, wait: bool | None = None) -> RunResult | None:
        """`resume` after an answer or a signal. None if a process has the run, and will do it."""

        async def follow() -> RunResult | None:
            handle = await self.runs.carry_on(run_id, wait=wait)
            return await _stopped(handle) if handle else None

        return run_blocking(follow())
