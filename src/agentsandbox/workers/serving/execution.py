"""Executes jobs, on an event loop of their own: a step that blocks it cannot stop a heartbeat."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from agentsandbox.engine.events import PATCH, Edit
from agentsandbox.errors import ConfigError, DataError, did_you_mean
from agentsandbox.modules.signatures import MissingArgument, Signature, signature_of
from agentsandbox.modules.step import Step, Trace
from agentsandbox.modules.waits import Wait
from agentsandbox.observe import tracing
from agentsandbox.observe.redaction import current_era, cuts_no_secret, masked
from agentsandbox.runtime.agents.viewing import with_supplied
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.calling import make_call
from agentsandbox.runtime.context import StepContext
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.processes.relay import record_fields
from agentsandbox.values import diff, patch, snapshot
from agentsandbox.values.carrying import carried
from agentsandbox.workers.parcels import pack_ending
from agentsandbox.workers.serving.job import Job
from agentsandbox.workers.serving.nodes import bind
from agentsandbox.workers.serving.values import Blobs, Seen, Values

_current: ContextVar[Job] = ContextVar("job")
_CLOSE_SECONDS = 5
_NOTHING: dict[str, Any] = {}


class _Relay(logging.Handler):
    """Sends `step.log` to the run as well."""

    def emit(self, record: logging.LogRecord) -> None:
        if job := _current.get(None):
            try:
                job.post("log", masked(record_fields(record)))
            except Exception:
                self.handleError(record)


_relay = _Relay()


class Steps:
    def __init__(self, folder: Path, finish: Callable[[Job, bytes], object]) -> None:
        self._folder, self._finish, self.blobs = folder, finish, Blobs()
        self._tasks: set[asyncio.Task[None]] = set()
        started = Future[asyncio.Future[None]]()

        async def serve() -> None:
            started.set_result(stop := asyncio.get_running_loop().create_future())
            await stop

        self._thread = threading.Thread(
            target=lambda: asyncio.run(serve()), name="agentsandbox-steps", daemon=True
        )
        self._thread.start()
        self._stop = started.result()
        self.loop = self._stop.get_loop()
        Step().log.logger.addHandler(_relay)

    def start(self, jobs: list[Job]) -> None:
        self.loop.call_soon_threadsafe(self._start, jobs)

    def cancel(self, job: Job) -> None:
        """A thread cannot be stopped, and keeps its slot until it ends."""
        if job.signature.is_async:
            self.loop.call_soon_threadsafe(lambda: job.task and job.task.cancel())

    def close(self) -> None:
        """Blocks, while what `step.resource` keeps is closed."""
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self._stop.set_result, None)
        self._thread.join(_CLOSE_SECONDS)

    def _start(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._tasks.add(task := self.loop.create_task(self._execute(job)))
            task.add_done_callback(self._tasks.discard)

    async def _execute(self, job: Job) -> None:
        # Held, so that no secret of this attempt's is forgotten while it runs.
        _era, job.task, _ = current_era(), asyncio.current_task(), _current.set(job)
        try:
            parcel = b"" if job.over else _packed(job, await self._attempt(job))
        except GeneratorExit:
            raise
        except BaseException as error:
            parcel = _packed(job, Fault.of(error))
        job.task = None
        self._finish(job, parcel)

    async def _attempt(self, job: Job) -> Outcome | Fault:
        order, signature, values = job.order, job.signature, Values(job, self.blobs)
        await values.fetch()
        supplied, seen = values.open(order.tool) or (_NOTHING, _NOTHING)
        if order.describes == "agent.describe":
            return _described(supplied["outline"], signature)
        if order.describes:
            signature = _of_agents(order.describes)
        binding, guard = bind(signature, values.open(order.node), frozenset(supplied), self._folder)
        viewer: Any = Seen(seen, values) if order.tool else values
        config = with_supplied(binding, binding.rendered_config(viewer), supplied)
        given = binding.input(viewer) if binding.input else values.open(order.input)
        # The context must not fill what a model has left out.
        fill = _NOTHING.__getitem__ if order.tool else values.get
        if guard:
            guard.check(config, fill, lambda: given)
        run_id, path, node_id, attempt, salt, pipeline = order.step
        trace = Trace(*order.trace) if order.trace else None
        ways = (job.emit, job.point_of_no_return, pipeline, trace, job)
        step = Step(run_id, path, node_id, attempt, self._folder, salt, *ways)
        context = StepContext(values) if signature.is_class else None
        try:
            work = signature.prepare(config, given, fill, lambda: step, context)
        except MissingArgument as error:
            remedy = "Add it to the config, or have a step before this one write it."
            raise ConfigError(
                f"{error} {did_you_mean(error.name, values.keys(), remedy)}"
            ) from None
        with _in_trace(trace):
            ending = await make_call(work, signature.is_async, context)
        step._end_text(whole=isinstance(ending, Outcome))
        if isinstance(ending, Outcome) and type(ending.result) is Wait and not signature.waits:
            raise DataError("it returned a Wait, so its return annotation must name that class.")
        if isinstance(ending, Outcome) and ending.edits:
            ending.edits = [_for_any_scheduler(edit, values) for edit in ending.edits]
        return ending


def _described(outline: Any, signature: Signature) -> Outcome:
    from agentsandbox.modules.builtin.agent.keys import OFFERS
    from agentsandbox.runtime.agents.pending import described

    return Outcome(snapshot({OFFERS: [described(outline, signature)]}))


def _of_agents(name: str) -> Signature:
    from agentsandbox.modules.builtin.agent.steps import TYPES

    return signature_of(TYPES[name])


def _for_any_scheduler(edit: Edit, values: Values) -> Edit:
    """One that lacks an object's class can replace the object, but not patch it."""
    key, how, change = edit
    if how != PATCH or (old := carried(before := values.get(key))) is before:
        return edit
    return key, how, diff(old, carried(patch(before, change)), cuts_no_secret)


def _packed(job: Job, ending: Outcome | Fault) -> bytes:
    try:
        return pack_ending(ending, job.cipher)
    except Exception as error:
        return pack_ending(Fault.of(error), None)


def _in_trace(trace: Trace | None) -> AbstractContextManager[None]:
    if not (trace and trace.headers and tracing.active()):
        return nullcontext()
    from agentsandbox.observe.tracing.spans import continued

    return continued(trace.headers, flush=False)
