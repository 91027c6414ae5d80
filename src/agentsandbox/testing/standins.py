"""Puts a stand-in in the place of a node's module, and leaves the rest of the node as it is."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from agentsandbox.definition import Definition
from agentsandbox.engine.graph import MODULE, Node
from agentsandbox.errors import ConfigError, TemplateError
from agentsandbox.modules.environment import Variables
from agentsandbox.modules.registry import ModuleType
from agentsandbox.modules.signatures import MissingArgument, Signature, signature_of
from agentsandbox.modules.step import Step
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.configs import compile_config
from agentsandbox.runtime.rendering import OUTSIDE, Render, Viewer, renderer
from agentsandbox.templates import Compiled, Template, compile_value
from agentsandbox.testing.script import Call
from agentsandbox.values import snapshot

Respond = Callable[[Call], Awaitable[Any]]

_NO_MODULE = ModuleType("group", lambda: None, True)


def stand_in(node: Node, definition: Definition, respond: Respond) -> None:
    """A router, a group or a nested pipeline becomes a node that runs a module."""
    # A copy, since nodes may share a binding.
    binding: Binding = replace(node.binding, run_in="inline", output=None)
    real = binding.signature or signature_of(_NO_MODULE)
    pretends = _do_without_variables(node, binding, real, definition)
    binding.signature = _StandIn(real, respond, node.kind is MODULE, pretends)
    node.binding, node.kind, node.body, node.has_output = binding, MODULE, None, False
    node.policy = replace(node.policy, cache=0, run_in="inline")


def kept_here(node: Node) -> None:
    """A case needs no broker, so what would run on a worker runs in its own process."""
    run_in = "inline" if node.binding.signature.is_async else "thread"
    node.binding = replace(node.binding, run_in=run_in)
    node.policy = replace(node.policy, run_in=None)


def scripted(node: Node, definition: Definition) -> None:
    """For a node that a scripted model answers, which needs no secrets and must stay in reach."""
    node.binding = binding = replace(node.binding, run_in="inline")
    _do_without_variables(node, binding, binding.signature, definition)
    node.policy = replace(node.policy, cache=0, run_in="inline")


def arguments(
    signature: Signature | None, config: Mapping[str, Any], get: Callable[[str], Any]
) -> dict[str, Any]:
    """A private copy of the config, with what the module takes from the context."""
    found = {key: str(it) if isinstance(it, Template) else it for key, it in config.items()}
    for parameter in signature.parameters if signature else ():
        if parameter.name not in config:
            with suppress(KeyError):
                found[parameter.name] = get(parameter.name)
    copy: dict[str, Any] = snapshot(found)
    return copy


class _StandIn(Signature):
    def __init__(self, real: Signature, respond: Respond, checks: bool, pretends: bool) -> None:
        vars(self).update(vars(real))
        self.is_class, self.is_async, self.waits = real.is_class, True, True
        self._real, self._respond, self._checks, self._pretends = real, respond, checks, pretends

    def prepare(
        self,
        config: Mapping[str, Any],
        given: Any,
        get: Callable[[str], Any],
        step: Callable[[], Step],
        context: MutableMapping[str, Any] | None,
    ) -> Callable[[], Any]:
        try:
            # The real call is prepared and never made, so that arguments which do not fit fail.
            if self._checks:
                self._real.prepare(config, given, get, step, context)
        except ConfigError as error:
            # A placeholder need not look like the URL or the number that it stands for.
            if isinstance(error, MissingArgument) or not self._pretends:
                raise
        call = Call(snapshot(given), arguments(self, config, get), step(), context)
        return partial(self._respond, call)


def _do_without_variables(
    node: Node, binding: Binding, signature: Signature, definition: Definition
) -> bool:
    """Says whether its input or config reads `env` or `secrets`."""
    declared = frozenset([*definition.spec.context, *definition.spec.inputs])
    outside = OUTSIDE - declared
    if outside.isdisjoint(binding.reads):
        return False

    def rendered(compiled: Compiled) -> Render:
        render = renderer(compiled, None, declared | outside)
        real = Variables(definition.folder, secret=False)

        def render_for(viewer: Viewer) -> Any:
            try:
                # The real environment first, or `env.X | default(...)` would never apply.
                return render(_Pretending(viewer, outside, real))
            except TemplateError:
                return render(_Pretending(viewer, outside, _Placeholders("env", real)))

        return render_for

    config = {key: node.spec.config[key] for key in binding.templates if key != "definition"}
    _, templates = compile_config(config, signature, (), definition.folder)
    binding.templates = binding.templates | {key: rendered(it) for key, it in templates.items()}
    if binding.input and type(binding) is Binding:
        binding.input = rendered(compile_value(node.spec.input))
    return True


class _Pretending:
    def __init__(self, viewer: Viewer, outside: frozenset[str], env: Mapping[str, str]) -> None:
        self.scope, self.view = viewer.scope, viewer.view
        self._viewer, self._outside, self._env = viewer, outside, env

    def get(self, key: str) -> Any:
        if key not in self._outside:
            return self._viewer.get(key)
        return self._env if key == "env" else _Placeholders(key, {})


class _Placeholders(Mapping[str, str]):
    def __init__(self, holder: str, known: Mapping[str, str]) -> None:
        self._holder, self._known = holder, known

    def __getitem__(self, name: str) -> str:
        return self._known.get(name, f"<{self._holder}.{name}>")

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
