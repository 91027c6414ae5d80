"""What the steps inside an agent see: the agent's own keys, and apart from them the user's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsandbox.engine.steps import LiveStep
from agentsandbox.runtime.bindings import Binding, GuardedBinding
from agentsandbox.runtime.rendering import Viewer
from agentsandbox.templates import Template


class Outside:
    """The context as the agent's node sees it, with some values in front.

    The user's templates are rendered against it, so no key or node of the agent can hide theirs.
    """

    __slots__ = ("_around", "_front", "scope", "view")

    def __init__(self, step: LiveStep, front: Mapping[str, Any]) -> None:
        agent = step.frame.owner
        while agent and not agent.node.is_agent:
            agent = agent.frame.owner
        assert agent
        binding = agent.node.binding
        self._around: Viewer = binding.seen(agent) if type(binding) is InnerBinding else agent
        self.scope, self.view, self._front = self._around.scope, self._around.view, front

    def get(self, key: str) -> Any:
        if key not in self._front:
            return self._around.get(key)
        if self._front[key] is OMITTED:
            raise KeyError(key)
        return self._front[key]


OMITTED: Any = object()
"""An argument that the model has left out, which no key of the context may stand in for."""


class _Complete(dict[str, Any]):
    """A config that claims every parameter, so that none is filled from the context."""

    def __contains__(self, key: object) -> bool:
        return True


def nothing(step: LiveStep) -> dict[str, Any]:
    return {}


def with_supplied(
    binding: Binding, config: Mapping[str, Any], supplied: Mapping[str, Any]
) -> dict[str, Any]:
    """Adds data, such as a model's arguments, in the process that has rendered the config."""
    signature, config = binding.signature, dict(config)
    for name, value in supplied.items():
        if signature and (field := signature.fields.get(name)) and value is not None:
            module = signature.module
            if module.builtin and (module.name, name) == ("mcp_tool", "arguments"):
                value = value | field.fit(config.get(name, {}))
            elif Template in field.classes and not module.builtin:
                # Only the pipeline's author writes the parts that are not escaped.
                value = Template(("", ""), (value,))
            elif isinstance(value, str | Path) and field.is_path:
                value = binding.folder / value
        config[name] = value
    return config


@dataclass(slots=True)
class InnerBinding(GuardedBinding):
    front: Callable[[Any], Mapping[str, Any]] = nothing
    """What the node's templates see in front of the user's context."""
    supply: Callable[[Any], Mapping[str, Any]] = nothing
    """What is added to its config, as data."""

    def seen(self, step: Any) -> Viewer:
        return Outside(step, self.front(step))

    def written_config(self, step: Any) -> dict[str, Any]:
        return Binding.rendered_config(self, self.seen(step)) if self.templates else self.config

    def rendered_config(self, viewer: Viewer) -> dict[str, Any]:
        config = with_supplied(self, self.written_config(viewer), self.supply(viewer))
        config = _Complete(config) if self.signature and self.signature.parameters else config
        return self.guarded(config, viewer)

    def setting(self, key: str, step: LiveStep) -> Any:
        """One key of the config, as its module would get it."""
        assert self.signature
        field = self.signature.fields[key]
        if key in self.templates:
            return field.fit(self.templates[key](self.seen(step)))
        return field.fit(self.config[key]) if key in self.config else field.default
