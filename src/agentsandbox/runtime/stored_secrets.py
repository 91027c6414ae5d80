"""Learns a stored run's secrets that no variable holds, so that this process masks them too.

They are the values of its fields that are typed as secret. A module of the pipeline's own is not
imported, so which of its fields those are is read from the text of its file, or else from what its
worker has announced.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from agentsandbox.engine.events import Pinned
from agentsandbox.engine.graph import MODULE, Node
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import PermanentError
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.signatures import signature_of
from agentsandbox.observe.redaction import remember_secret
from agentsandbox.runtime.inputs import replayed_input
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.rendering import Render, renderer
from agentsandbox.runtime.secret_fields import remember_in, secret_fields
from agentsandbox.templates import compile_value


class SecretFinder:
    """Literals are known once it is made, and any other value once its step has been `noted`."""

    def __init__(self, library: Library) -> None:
        self._versions = library.main.source["versions"]
        plans = library.all_plans
        files = {
            plan.definition.folder / entry
            for plan in plans
            for entry in plan.definition.spec.imports
            if entry.endswith(".py")
        }
        self._declared = list(map(_declared_in, files))
        self._fields = cache(self._fields_of)
        self._announced: dict[str | None, Mapping[str, list[str]]] = {}
        for plan in plans:
            for node in plan.nodes:
                if node.kind is MODULE and node.spec.config:
                    self._remember(node, literals_of(node.spec.config))

    def learn(self, pinned: Pinned, live: Iterable[LiveStep]) -> None:
        """The first steps of a type have started before a worker is found for them."""
        if pinned.secret:
            self._announced[pinned.type] = pinned.secret
            for step in live:
                self.note(step)

    def note(self, step: LiveStep) -> None:
        """While the step still sees its own context."""
        node = step.node
        if type(step) is not LiveStep or node.kind is not MODULE:
            return
        if self._announced and node.spec.type in self._announced:
            remember_announced(step, self._announced[node.spec.type])
        annotations, names = self._fields(node.spec.type or "")
        if not annotations and not names:
            return
        values = _with_texts(node.spec.config, partial(_rendered, step))
        # A parameter that the config does not fill is filled from the context.
        for key in {*annotations, *names} - values.keys():
            with suppress(PermanentError, LookupError):
                values[key] = step.get(key)
        self._remember(node, values)

    def _remember(self, node: Node, values: Mapping[str, Any]) -> None:
        annotations, names = self._fields(node.spec.type or "")
        for key in annotations.keys() & values.keys():
            remember_in(annotations[key], values[key], passing=True)
        for text in _texts_under(names, values) if names else ():
            remember_secret(text, passing=True)

    def _fields_of(self, type: str) -> tuple[Mapping[str, Any], set[str]]:
        """The annotations of a module that is at hand, and the names that a file declares."""
        names = {name for text, found in self._declared if type in text for name in found}
        with suppress(KeyError, PermanentError):
            module = ModuleRegistry.resolve(self._versions.get(type, type))
            return secret_fields(signature_of(module)), names
        return {}, names


def remember_announced(step: LiveStep, secret: Mapping[str, list[str]]) -> None:
    """`secret` has the names that are secret in each field, of a module that only workers have."""
    for key, names in secret.items():
        with suppress(PermanentError, LookupError):
            for text in _texts_under(set(names), {key: _given(step, key)}):
                remember_secret(text, passing=True)


def _given(step: LiveStep, key: str) -> Any:
    spec, render = step.node.spec, partial(_rendered, step)
    if key == "input_data":
        return _with_texts(spec.input, render) if spec.has_input else replayed_input(step)
    return _with_texts(spec.config[key], render) if key in spec.config else step.get(key)


def _rendered(step: LiveStep, text: str) -> Any:
    """None for what reads a variable, since the store has only the name of such a secret."""
    with suppress(PermanentError, LookupError):
        return _renderer(text)(step)
    return None


@lru_cache(maxsize=1024)
def _renderer(text: str) -> Render:
    return renderer(compile_value(text), None, frozenset())


def literals_of(value: Any) -> Any:
    """A value of a pipeline file, with None in place of each template."""
    return _with_texts(value, lambda text: None if "{{" in text or "{%" in text else text)


def _with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _declared_in(file: Path) -> tuple[str, set[str]]:
    """Its text, and the parameters and fields in it that are annotated with `SecretStr`."""
    try:
        text = file.read_bytes().decode("utf-8-sig", errors="replace")
        parts = ast.walk(ast.parse(text)) if "SecretStr" in text else ()
    except (OSError, SyntaxError, ValueError):
        return "", set()
    return text, {
        part.arg if isinstance(part, ast.arg) else ast.unparse(part.target)
        for part in parts
        if isinstance(part, ast.arg | ast.AnnAssign)
        and part.annotation
        and "SecretStr" in ast.unparse(part.annotation)
    }


def _texts_under(names: set[str], value: Any, inside: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _texts_under(names, item, inside or key in names)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_under(names, item, inside)
    elif inside and isinstance(value, str):
        yield value
