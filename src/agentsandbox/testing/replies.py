"""Has a scripted model answer the nodes that a case names under `replies`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

from agentsandbox.engine.graph import Node
from agentsandbox.errors import PermanentError, Problem
from agentsandbox.modules.builtin.llm import ModelConfig, endpoints
from agentsandbox.modules.step import Step
from agentsandbox.runtime.inspection.names import node_of, within_row
from agentsandbox.testing.completions import ModelRequest
from agentsandbox.testing.model import ScriptedModel
from agentsandbox.testing.names import Directory
from agentsandbox.testing.script import Origin
from agentsandbox.testing.turns import Turns


class Replies:
    """The nodes run their real code. Only the address that they call is changed."""

    def __init__(self, written: Mapping[str, Any], directory: Directory, origin: Origin) -> None:
        self._turns, self._origin = Turns[Any]("replies", written, directory, origin), origin
        self._batch = directory.batch
        self._due: dict[int, Any] = {}
        self._tickets = count()
        for path, node in directory.nodes.items():
            if (names := self._turns.covering(path, node.spec.type)) and not _asks_a_model(node):
                cause = f'node "{path}" calls no model.'
                raise origin.refusal(("replies", names[0].text), cause, 'Put it under "mocks".')

    def covers(self, path: str, node: Node) -> bool:
        if node.spec.type == "agent.model":
            return any(self._turns.covering(it, "agent") for it in _holders(path))
        return bool(self._turns.covering(path, node.spec.type))

    @contextmanager
    def served(self, nodes: Mapping[str, Node], failures: list[Problem]) -> Iterator[None]:
        """For the runs that are started inside it. `nodes` may grow meanwhile."""

        def address(step: Step) -> str | None:
            for path in _holders(step.path):
                name = node_of(within_row(path) if self._batch else path)
                kind = nodes[name].spec.type if name in nodes else None
                if found := self._turns.take(name, kind, path):
                    self._due[ticket := next(self._tickets)] = found[0]
                    return f"{model.url}?{ticket}"
                if self._turns.covering(name, kind):
                    cause = f'"{path}" was reached, and has no reply.'
                    failures.append(self._origin.problem((), cause, 'Give it one under "replies".'))
                    raise PermanentError(cause)
            return None

        if not self._turns.entries:
            yield
            return
        with ScriptedModel(self._reply) as model:
            before = endpoints.stand_in.set(address)
            try:
                yield
            finally:
                endpoints.stand_in.reset(before)

    def _reply(self, request: ModelRequest) -> Any:
        reply = self._due.pop(int(request.path.partition("?")[2]))
        return reply(request) if callable(reply) else reply


def _holders(path: str) -> Iterator[str]:
    """The step and those around it, innermost first: an agent's calls are steps inside it."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def _asks_a_model(node: Node) -> bool:
    signature = node.binding and node.binding.signature
    return bool(signature and signature.model and issubclass(signature.model, ModelConfig))
