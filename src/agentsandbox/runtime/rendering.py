"""Templates as they are rendered for a step: against its context, the environment and outputs."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from agentsandbox.engine.scope import Scope
from agentsandbox.engine.views import View
from agentsandbox.errors import TemplateError, did_you_mean
from agentsandbox.modules.environment import GrantedVariables, Variables
from agentsandbox.templates import Compiled, MissingName
from agentsandbox.templates.access import KEYED_ONLY

OUTSIDE = frozenset({"env", "secrets"})


class Viewer(Protocol):
    """A step, or any other place from which the context is seen."""

    scope: Scope
    view: View

    def get(self, key: str) -> Any: ...


@dataclass(slots=True)
class Viewpoint:
    scope: Scope
    view: View

    def get(self, key: str) -> Any:
        return self.scope.get(key, self.view)


Render = Callable[[Viewer], Any]


def renderer(
    compiled: Compiled,
    folder: Path | None,
    declared: frozenset[str],
    granted: Collection[str] | None = None,
) -> Render:
    """With no `folder`, the environment is out of reach. `declared` are the pipeline's own keys.

    With `granted`, only those variables can be read.
    """
    render, plain = compiled.render, KEYED_ONLY.isdisjoint(compiled.names)

    def look_further(viewer: Viewer) -> Callable[[str], Any]:
        def lookup(name: str) -> Any:
            if name not in KEYED_ONLY or name in declared or (name in OUTSIDE and not folder):
                return viewer.get(name)
            try:
                value = viewer.get(name)
                # Data must not be able to stand in for `env.URL`, and so redirect a secret.
                if name == "outputs" or value is None or isinstance(value, str | int | float):
                    return value
            except KeyError:
                pass
            if folder and name in OUTSIDE:
                if granted is not None:
                    return GrantedVariables(folder, name == "secrets", granted)
                return Variables(folder, secret=name == "secrets")
            return _Outputs(viewer)

        return lookup

    def render_for(viewer: Viewer) -> Any:
        try:
            return render(viewer.get if plain else look_further(viewer))
        except MissingName as error:
            raise TemplateError(error.cause, nearest(viewer, error.name, error.remedy)) from None

    return render_for


def nearest(viewer: Viewer, name: str, otherwise: str = "") -> str:
    """A remedy for a name that is not in the context."""
    keys = [key for key in viewer.scope.listing(viewer.view, strict=False) if type(key) is str]
    return did_you_mean(name, keys, otherwise)


class _Outputs(Mapping[str, Any]):
    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer

    def __getitem__(self, node_id: str) -> Any:
        return self._viewer.scope.output(node_id, self._viewer.view)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
