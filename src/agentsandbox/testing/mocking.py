"""Decides which nodes are mocked, and answers their calls."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import isawaitable
from typing import Any

from agentsandbox.definition import Where
from agentsandbox.engine.graph import MODULE, PIPELINE, Node
from agentsandbox.errors import PermanentError, Problem, did_you_mean
from agentsandbox.modules.registry import BUILTIN_WAITS
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.program import Program, compile_program
from agentsandbox.testing.names import Directory, nodes_in
from agentsandbox.testing.script import Call, Mock, Origin, Reply
from agentsandbox.testing.standins import kept_here, scripted, stand_in
from agentsandbox.testing.turns import Turns, seconds
from agentsandbox.values import snapshot

HARMLESS = frozenset({"router", "set", "pipeline", "logger", "fail", *BUILTIN_WAITS})
"""The built-in types that touch nothing outside the run."""
_OF_AN_AGENT = {f"agent.{name}" for name in ("begin", "approval", "review", "failed", "save")}


class Mocks:
    """With `real`, a node that is neither listed, harmless nor mocked may not be called."""

    def __init__(
        self,
        written: Mapping[str, Any],
        real: Sequence[str] | None,
        directory: Directory,
        origin: Origin,
        is_scripted: Callable[[str, Node], bool] = lambda path, node: False,
    ) -> None:
        self.is_scripted = is_scripted
        self._origin, self._directory = origin, directory
        self._turns = Turns[Reply]("mocks", written, directory, origin)
        self._guarded = real is not None
        self._real = [directory.name(it, ("real", n)) for n, it in enumerate(real or ())]
        self.resting: set[str] = set()
        """The steps that are in a `delay`."""
        self.failures: list[Problem] = []
        """What fails the case, even if the pipeline's `on_error` handles it."""
        for entries in self._turns.entries.values():
            for reply, where in entries:
                self._check(reply, where)

    def replaces(self, path: str, node: Node) -> bool:
        if self._turns.covering(path, node.spec.type):
            return True
        if not self._guarded or node.kind is not MODULE or self.is_scripted(path, node):
            return False
        module = node.binding.signature.module
        harmless = module.builtin and module.name in HARMLESS | _OF_AN_AGENT
        return not (harmless or self.is_listed(path, node.spec.type))

    def is_listed(self, path: str, type: str | None) -> bool:
        """Whether `real` has the node, or one that it is inside."""
        return any(
            name.covers(path, type) or any(path.startswith(f"{it}/") for it in name.nodes)
            for name in self._real
        )

    def refuse_unmatched(self, added: Mapping[str, Node]) -> None:
        """A name inside a computed pipeline can be judged only once that has been loaded."""
        known = {**self._directory.nodes, **added}
        for name in self._turns.entries:
            for path in name.nodes - known.keys():
                if any(each.startswith(f"{path.rpartition('/')[0]}/") for each in added):
                    cause, remedy = f'the run had no node "{name.text}".', did_you_mean(path, added)
                    raise self._origin.refusal(("mocks", name.text), cause, remedy)

    async def respond(self, node: str, type: str | None, call: Call) -> Any:
        path = call.step.path
        if not (found := self._turns.take(node, type, path)):
            remedy = 'If it is meant to, give it one under "mocks"'
            remedy += "." if self._turns.covering(node, type) else ', or list it under "real".'
            raise self._failure((), f'"{path}" was reached, and has no mock.', remedy)
        reply, where = found
        if not isinstance(reply, Mock):
            try:
                made = reply(call)
                made = await made if isawaitable(made) else made
            except AssertionError as error:
                raise self._failure(where, f'in the mock of "{path}": {error}') from error
            reply = made if isinstance(made, Mock) else Mock(made)
        if delay := seconds(reply.delay, self._origin, (*where, "delay")):
            self.resting.add(path)
            try:
                await asyncio.sleep(delay)
            finally:
                self.resting.discard(path)
        if reply.error is not None:
            raise _exception(reply)
        for key, value in reply.writes.items():
            if call.context is None:
                cause = f'the mock of "{path}" has "writes", but only a class has self.context.'
                raise self._failure((*where, "writes"), cause, 'Put the keys in "result".')
            # Read first, so that a reducer is given the difference.
            call.context.get(key)
            call.context[key] = snapshot(value)
        return reply.result

    def _failure(self, where: Where, cause: str, remedy: str = "") -> PermanentError:
        self.failures.append(self._origin.problem(where, cause, remedy))
        return PermanentError(cause)

    def _check(self, reply: Any, where: Where) -> None:
        about = f'the mock of "{where[1]}"'
        if isinstance(reply, Mock):
            seconds(reply.delay, self._origin, (*where, "delay"))
            if reply.error is not None and (reply.result is not None or reply.writes):
                remedy = "For an error and then a result, give a list of two mocks."
                raise self._origin.refusal(where, f"{about} has an error and a result.", remedy)
        elif not callable(reply):
            cause = f"{about} is neither a Mock nor a function."
            raise self._origin.refusal(where, cause, "For a result, write Mock(result).")


def _exception(mock: Mock) -> Exception:
    """Real classes differ in their arguments, so it has only their names."""
    if isinstance(mock.error, Exception):
        return mock.error
    named = Fault.named(mock.error_type, "")
    kind: type[Exception] = PermanentError if mock.permanent or named.permanent else Exception
    for name in reversed(list(named.classes)):
        kind = type(name, (kind,), {})
    return kind(mock.error)


class MockedLibrary(Library):
    """For one run. It changes the main program of `real`, which must not be used otherwise.

    Each node that nests a pipeline gets its own copy, so that `a/fetch` is not `b/fetch`.
    """

    def __init__(self, real: Library, mocks: Mocks) -> None:
        super().__init__(real.main, {})
        self._real, self._mocks = real, mocks
        self._paths: dict[int, str] = {}
        """Of the nodes that nest a pipeline, by the identity of their binding."""
        self.nodes: dict[str, Node] = {}
        self._mock(real.main, "")

    def for_one_run(self) -> Library:
        return self

    def add(self, key: str, program: Program) -> None:
        """A replay must find the copy that the run had."""
        if key not in self.nested:
            super().add(key, program)

    def find(self, binding: Binding, config: Mapping[str, Any]) -> tuple[str, Program]:
        key, program = self._real.find(binding, config)
        path = self._paths[id(binding)]
        if (key := f"{key} in:{path}") not in self.nested:
            plan = program.plan
            copy = compile_program(
                plan.definition,
                plan.root.binding.allow,
                program.source["versions"],
                program.generated,
            )
            self._mock(copy, f"{path}/")
            self.add(key, copy)
        return key, self.nested[key]

    def _mock(self, program: Program, prefix: str) -> None:
        for path, node in nodes_in(program.plan.root.body, prefix):
            self.nodes[path] = node
            if self._mocks.replaces(path, node):
                respond = partial(self._mocks.respond, path, node.spec.type)
                stand_in(node, program.plan.definition, respond)
                continue
            if self._mocks.is_scripted(path, node):
                scripted(node, program.plan.definition)
            if node.binding.run_in == "worker":
                kept_here(node)
            if node.kind is PIPELINE:
                self._paths[id(node.binding)] = path
