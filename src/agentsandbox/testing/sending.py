"""Plays the people and the systems that a run waits for."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any

from agentsandbox.definition import Where
from agentsandbox.engine.graph import Node
from agentsandbox.errors import InputError, did_you_mean
from agentsandbox.modules.registry import BUILTIN_WAITS
from agentsandbox.modules.waits import check_answer
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.runtime.inspection.names import node_of, within_row
from agentsandbox.runtime.letters import Question, storable
from agentsandbox.testing.names import Directory
from agentsandbox.testing.script import Answer, Answering, Origin, Signal
from agentsandbox.testing.turns import Turns, seconds

_SENDER = "test"


class Sender:
    """Raises `InputError` for all that can be seen to be wrong before the run."""

    def __init__(
        self,
        answers: Mapping[str, Any],
        signals: Sequence[Signal],
        directory: Directory,
        origin: Origin,
    ) -> None:
        self._origin, self._signals = origin, signals
        self._answers = Turns[Answering]("answers", answers, directory, origin)
        self._tasks: list[asyncio.Task[None]] = []
        for name, entries in self._answers.entries.items():
            nodes = [it for path, it in directory.nodes.items() if name.covers(path, it.spec.type)]
            if nodes and not any(_waits_as(node) in ("human", "custom") for node in nodes):
                remedy = 'For a result use "mocks", and for a "wait" node use "signals".'
                cause = f'"{name.text}" asks no question.'
                raise origin.refusal(("answers", name.text), cause, remedy)
            known = len(nodes) == 1 and _waits_as(nodes[0]) == "human"
            if known and "fields" not in nodes[0].binding.templates:
                for entry, where in entries:
                    self._checked(entry, nodes[0].binding.config.get("fields") or {}, where)
        for position, signal in enumerate(signals):
            self._check_signal(signal, ("signals", position), directory)

    async def serve(self, handle: RunHandle, nodes: Mapping[str, Node]) -> None:
        """Until the run stops. `nodes` has each node by its path, also those added on the way."""
        try:
            for position, signal in enumerate(self._signals):
                after = seconds(signal.after, self._origin, ("signals", position, "after"))
                self._start(self._signal(handle, signal, after))
            async for event in handle.events():
                if event.kind == "waiting" and isinstance(question := event.data, Question):
                    node = node_of(within_row(question.step) if question.row else question.step)
                    found = self._answers.take(node, nodes[node].spec.type, question.step)
                    if found and (answer := self._checked(found[0], question.fields, found[1])):
                        self._start(self._answer(handle, question, answer))
        finally:
            for task in self._tasks:
                task.cancel()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(work))

    async def _signal(self, handle: RunHandle, signal: Signal, after: float) -> None:
        await asyncio.sleep(after)
        await handle.signal(signal.name, signal.values, by=_SENDER)

    async def _answer(self, handle: RunHandle, question: Question, answer: Answer) -> None:
        await asyncio.sleep(float(answer.after))
        # The values have been checked, so this can only say that they came too late.
        with suppress(InputError):
            await handle.answer(question.id, answer.values, by=_SENDER)

    def _checked(self, entry: Answering, fields: Mapping[str, Any], where: Where) -> Answer | None:
        if entry is None:
            return None
        answer = entry if isinstance(entry, Answer) else Answer(entry)
        try:
            storable(check_answer(fields, answer.values))
        except InputError as error:
            about, place = f'in the answer to "{where[1]}", ', self._origin.problem
            problems = (place(where, about + it.cause, it.remedy) for it in error.problems)
            raise InputError(*problems) from None
        return Answer(answer.values, seconds(answer.after, self._origin, (*where, "after")))

    def _check_signal(self, signal: Signal, where: Where, directory: Directory) -> None:
        """As for a real one, it is the step that hears it which checks its fields."""
        storable(signal.values)
        seconds(signal.after, self._origin, (*where, "after"))
        names = []
        for node in directory.nodes.values():
            if (kind := _waits_as(node)) == "custom" or "signal" in node.binding.templates:
                return
            names += [str(node.binding.config["signal"])] if kind == "wait" else []
        if signal.name not in names and not directory.open:
            remedy = did_you_mean(signal.name, names, 'Name the "signal" of a "wait" node.')
            raise self._origin.refusal(where, f'nothing waits for "{signal.name}".', remedy)


def _waits_as(node: Node) -> str | None:
    signature = node.binding.signature
    if not signature or not signature.waits:
        return None
    name: str = signature.module.name
    return name if signature.module.builtin and name in BUILTIN_WAITS else "custom"
