"""Takes up the runs that are due: abandoned, handed over, answered, or at the end of a sleep."""

import asyncio
from dataclasses import dataclass
from functools import partial

from agentsandbox.errors import AgentSandboxError
from agentsandbox.runs import Runs
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.server.keeping.live import LiveRuns, TooBusy, logger
from agentsandbox.stores import RunInfo

STALL_SECONDS = 5
_LONGEST_PAUSE = 60
_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class _Setback:
    pause: float
    until: float
    cause: str


class TakeUps:
    def __init__(self, runs: Runs, live: LiveRuns) -> None:
        self._runs, self._live = runs, live
        self._setbacks: dict[str, _Setback] = {}
        self._moved_at = 0.0
        """When there was last room, or a run last stopped."""

    async def take_due(self) -> bool:
        """Whether there may be more."""
        now, live = _now(), self._live
        # One that is still due would have been tried again by now.
        self._setbacks = {
            run_id: it for run_id, it in self._setbacks.items() if now < it.until + _LONGEST_PAUSE
        }
        if live.room > 0:
            self._moved_at, count = now, min(live.room, _AT_ONCE)
            due = (await self._due(count + len(self._setbacks)))[:count]
            taken = await asyncio.gather(*(self._take(info.id, 0) for info in due))
            return len(due) == _AT_ONCE and any(taken)
        if now > self._moved_at + STALL_SECONDS:
            # Every run here may be waiting for one that is due, and a child is the younger.
            self._moved_at = now
            for info in (await self._due(None))[-1:]:
                await self._take(info.id, spare=live.most)
        return False

    def ended(self, run_id: str, error: Exception | None) -> None:
        self._moved_at = _now()
        if error:
            self._set_back(run_id, error)
        else:
            self._setbacks.pop(run_id, None)

    async def _due(self, limit: int | None) -> list[RunInfo]:
        due, now = await self._runs.store.due(limit), _now()
        resting = {run_id for run_id, it in self._setbacks.items() if now < it.until}
        return [info for info in due if not (info.id in resting or self._live.handle(info.id))]

    async def _take(self, run_id: str, spare: int) -> bool:
        try:
            return bool(await self._live.launch(partial(self._carry_on, run_id), spare))
        except TooBusy:
            return False
        except Exception as error:
            self._set_back(run_id, error)
            return True

    async def _carry_on(self, run_id: str) -> RunHandle | None:
        # Since it was listed, someone may have taken it up and then paused it.
        for info in await self._runs.store.runs(run_id=run_id):
            if info.abandoned or info.status == "waiting":
                return await self._runs.carry_on(run_id, wait=False)
        return None

    def _set_back(self, run_id: str, error: Exception) -> None:
        """The run stays due, since another server may have the code or the key that it needs."""
        last = self._setbacks.get(run_id)
        pause = min(2 * last.pause, _LONGEST_PAUSE) if last else 1
        self._setbacks[run_id] = _Setback(pause, _now() + pause, str(error))
        if not last or last.cause != str(error):
            trace = None if isinstance(error, AgentSandboxError) else error
            logger.warning('Run "%s" cannot go on here yet: %s', run_id, error, exc_info=trace)


def _now() -> float:
    return asyncio.get_running_loop().time()
