"""What every command that moves a run does: follow it, report it, and give the exit code."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import click

from agentsandbox.cli import exits
from agentsandbox.cli.console import Console
from agentsandbox.cli.endings import Stop, report
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.interrupts import interrupts_deferred
from agentsandbox.cli.logs import logs_shown
from agentsandbox.cli.places import Followed, Place
from agentsandbox.cli.progress import Meter
from agentsandbox.cli.text import harmless
from agentsandbox.cli.tokens import Tokens, worth_showing
from agentsandbox.errors import AgentSandboxError

Begin = Callable[[], Coroutine[Any, Any, Followed | None]]

_TICK_SECONDS = 0.1


class BrokeOff(AgentSandboxError):
    """The run began, and then its store or its result file failed."""

    def __init__(self, run_id: str, cause: Exception) -> None:
        super().__init__(str(cause))
        self.run_id = run_id


def follow(console: Console, runs: Place, begin: Begin, hints: Hints, wait: bool) -> int:
    """`begin` starts or takes up a run in the store of `runs`, which is closed afterwards."""
    stop = to_its_stop(console, runs, begin, hints, wait)
    return report(console, stop, hints) if stop else exits.SUCCEEDED


def to_its_stop(
    console: Console, runs: Place, begin: Begin, hints: Hints, wait: bool
) -> Stop | None:
    """On a terminal, that includes asking its questions. None if another process has the run."""
    stop = asyncio.run(_Follower(console, hints, wait).follow(runs, begin))
    offered: set[str] = set()
    while stop and stop.result.questions and not stop.interrupted and console.can_ask:
        from agentsandbox.cli.asking import offer

        run_id, out, seconds = stop.result.run_id, stop.result.out, stop.seconds
        try:
            if not offer(console, runs, stop.result.questions, offered):
                break
        except KeyboardInterrupt:
            console.say("")
            abort = click.Abort()
            abort.add_note(f"Your answers are kept. To go on:\n{hints.on_run('resume', run_id)}")
            raise abort from None
        begin = partial(runs.carry_on, run_id, wait=wait, out=out)
        if stop := asyncio.run(_Follower(console, hints, wait).follow(runs, begin)):
            stop.seconds += seconds
        else:
            console.say(f"Another process has taken run {run_id} up, and has your answers.")
    return stop


class _Follower:
    def __init__(self, console: Console, hints: Hints, wait: bool) -> None:
        self._console, self._hints = console, hints
        self._to_announce = wait and hints.durable and not console.quiet
        self.meter = Meter(console)
        self._handle: Followed | None = None
        self._stopping: asyncio.Future[Any] | None = None

    async def follow(self, runs: Place, begin: Begin) -> Stop | None:
        work = asyncio.create_task(self._work(runs, begin))
        with interrupts_deferred(lambda: self._stop(work), self._last_words):
            try:
                await self._watch(work)
            finally:
                self._console.erase_status()
                if self._stopping:
                    # `work` ends in the same way, and is the one that is reported.
                    await asyncio.gather(self._stopping, return_exceptions=True)
                await runs.close()
        if work.cancelled():
            abort = click.Abort()
            if self._hints.server:
                look = self._hints.command("runs")
                abort.add_note(f"The server may have begun all the same. To see:\n{look}")
            raise abort
        return work.result()

    async def _work(self, runs: Place, begin: Begin) -> Stop | None:
        self._handle = handle = await begin()
        if not handle:
            return None
        try:
            if worth_showing(self._console, handle, bool(self._hints.server)):
                await Tokens(self._console).show(handle.events())
            result = await handle.wait()
        except (AgentSandboxError, OSError) as error:
            broken = BrokeOff(handle.run_id, error)
            if self._hints.server:
                broken.add_note("That has not stopped the run. To follow it again:")
                broken.add_note(self._hints.on_run("resume", handle.run_id))
            elif self._hints.durable:
                broken.add_note("What the run had recorded is kept. Once that is mended, type:")
                broken.add_note(self._hints.on_run("resume", handle.run_id))
            raise broken from error
        counts, causes = await runs.summary(result)
        return Stop(result, counts, causes, self.meter.elapsed, self._stopping is not None)

    async def _watch(self, work: asyncio.Task[Stop | None]) -> None:
        with logs_shown(self._console) as logs:
            while not (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                logs.flush()
                if self.meter.due and not self._stopping:
                    self._show_progress()

    def _show_progress(self) -> None:
        progress = self._handle.progress() if self._handle else None
        if self._to_announce and self._handle and progress and not progress.running:
            self._to_announce = False
            look = self._hints.on_run("show", self._handle.run_id)
            self._console.say(f"Staying with the run. To see what it waits for:\n{look}")
        self.meter.show(progress)

    def _stop(self, work: asyncio.Task[Stop | None]) -> None:
        if not self._handle:
            work.cancel()
        elif not self._handle.done:
            self._stopping = asyncio.create_task(self._handle.interrupt())

    def _last_words(self) -> str:
        words = "Stopped."
        if self._handle and self._hints.durable:
            words += f" To go on:\n{self._hints.on_run('resume', self._handle.run_id)}"
        if not self._console.records:
            return harmless(words)
        # The process ends before what is written to the descriptor could be made into a record.
        self._console.say(words)
        return ""
