"""One attempt at a module: preparing its call, making it, and collecting what it did."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from inspect import isawaitable
from pathlib import Path
from threading import RLock
from typing import Any

from agentsandbox.engine.events import Edit
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.errors import ConfigError
from agentsandbox.modules.signatures import MissingArgument
from agentsandbox.modules.step import Step
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.context import NEXT_TARGET, StepContext
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.inputs import input_of
from agentsandbox.runtime.limits import Ticket
from agentsandbox.runtime.rendering import nearest
from agentsandbox.runtime.threads import AsyncThreadCall, ThreadCall
from agentsandbox.values import NEW, snapshot

_ELSEWHERE = frozenset({"process", "worker"})


@dataclass(slots=True)
class Outcome:
    """What an attempt that returned has done, as private copies."""

    result: Any
    edits: Sequence[Edit] = ()
    read: Sequence[str] = ()
    """Through `self.context`."""
    target: Any = None
    """What it set `_next_target` to."""


def conclude(returned: Any, context: StepContext | None) -> Outcome:
    if context is None:
        return Outcome(snapshot(returned, "result", NEW))
    if returned is context:
        returned = dict(context)
        returned.pop(NEXT_TARGET, None)
    result = snapshot(returned, "result", NEW)
    edits, read, target = context.conclude()
    return Outcome(result, edits, read, target)


class Attempt(Ticket):
    """It is also the source of its `self.context`, which a thread may read at any time."""

    __slots__ = ("_about", "deadline", "lock", "mark", "task", "thread", "told", "woke")

    woke: float
    """When the event loop last gave it a turn."""

    def __init__(self, step: LiveStep, lock: RLock) -> None:
        self.step, self.lock = step, lock
        self.over, self.held, self.needs = False, 0, ()
        self.mark = 0
        """How much of the journal must be durable before it starts."""
        self.deadline: float | None = None
        self.task: asyncio.Task[None] | None = None
        self.thread: ThreadCall | None = None
        self.told: Step | None = None
        """What its module was given, if it has asked."""

    def __getitem__(self, key: str) -> Any:
        step = self.step
        self.lock.acquire()
        try:
            value = step.scope.get(key, step.view)
            # The list of an `append` key grows in place.
            return value.copy() if type(value) is list else value
        finally:
            self.lock.release()

    def keys(self) -> Iterable[str]:
        with self.lock:
            return self.step.scope.listing(self.step.view, strict=False).keys()

    async def make(self, about: Callable[["Attempt"], Step]) -> Outcome | Fault:
        """Raises whatever the module does."""
        step, self._about = self.step, about
        binding: Binding = step.node.binding
        signature = binding.signature
        assert signature
        if binding.run_in in _ELSEWHERE:
            return await self._elsewhere(binding, self._step())
        context = StepContext(self) if signature.is_class else None
        self.lock.acquire()
        try:
            call = signature.prepare(
                binding.rendered_config(step) if binding.varies else binding.config,
                input_of(step) if binding.input or binding.input_path else step.input,
                step.get,
                self._step,
                context,
            )
        except MissingArgument as error:
            remedy = "Add it to the config, or have a step before this one write it."
            raise ConfigError(f"{error} {nearest(step, error.name, remedy)}") from None
        finally:
            self.lock.release()
        if binding.run_in == "thread":
            self.thread = (AsyncThreadCall if signature.is_async else ThreadCall)(call)
            returned, failure = await self.thread
            if failure:
                return Fault.of(failure)
        elif signature.is_async:
            return conclude(await call(), context)
        else:
            returned = call()
        if type(returned) is not dict and isawaitable(returned):
            self.thread = None
            returned = await returned
        return conclude(returned, context)

    def _step(self) -> Step:
        self.told = self._about(self)
        return self.told

    async def _elsewhere(self, binding: Binding, about: Step) -> Outcome | Fault:
        if binding.run_in == "worker":
            from agentsandbox.runtime.remote import on_worker

            return await on_worker(self, about)
        from agentsandbox.runtime.processes import call_in_process

        assert binding.signature
        with self.lock:
            config, given = binding.rendered_config(self.step), input_of(self.step)
            call = call_in_process(
                binding.signature, config, given, self, about, _imports_of(self.step)
            )
        return await call


def _imports_of(step: LiveStep) -> list[str]:
    """The paths that its pipeline lists, and those around it."""
    paths: list[str] = []
    at: LiveStep | None = step
    while at:
        if type(at) is Nest and at.plan:
            definition = at.plan.definition
            paths += [str(definition.folder / entry) for entry in definition.spec.imports]
            if served := definition.provenance:
                paths += [str(Path(served.folder, entry)) for entry in served.imports]
        at = at.frame.owner
    return paths
