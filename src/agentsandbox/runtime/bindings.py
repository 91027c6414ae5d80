"""What a node is bound to: its module, its config and its compiled templates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentsandbox.definition import Definition
from agentsandbox.engine.graph import Node
from agentsandbox.engine.steps import Nest
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.rendering import Render, Viewer

if TYPE_CHECKING:
    from agentsandbox.definition.provenance import Provenance
    from agentsandbox.runtime.remote import Remote


@dataclass(slots=True)
class Origin:
    """Where an agent is written."""

    definition: Definition
    node: Node
    key: str = ""
    """Of its pipeline in a library. It goes by place, so that it outlasts an edit of the config."""


@dataclass(slots=True)
class Binding:
    folder: Path
    allow: frozenset[str] | None
    """In a computed pipeline, the only types that it, and all that it nests, may use."""
    signature: Signature | None = None
    run_in: str = "inline"
    merge: bool = True
    code: bytes = b""
    """With `cache`, a digest of the module."""
    config: dict[str, Any] = field(default_factory=dict)
    templates: dict[str, Render] = field(default_factory=dict)
    """For the keys of `config` that are not constant."""
    varies: bool = False
    """Whether the config must be rendered for each attempt."""
    when: Render | None = None
    input: Render | None = None
    input_path: tuple[str, ...] = ()
    """The parts of `input_from_context`."""
    items: Render | None = None
    output: Render | None = None
    choose: Callable[[Viewer], list[str]] | None = None
    shared: tuple[tuple[str, Render | None], ...] = ()
    """The name and the key of each of the node's shared limits."""
    reads: list[str] = field(default_factory=list)
    """The keys that an attempt reads, apart from those read through `self.context`."""
    agent: Origin | None = None
    apart: bool = False
    """Whether the pipeline that it nests sees only its input."""
    checked: bool = False
    """Whether the data is followed through that pipeline before it starts."""
    closing: Callable[[Nest], Any] | None = None
    """In place of `output`, for the root of a generated pipeline."""
    remote: "Remote | None" = None
    """For a node that runs on a worker."""
    provenance: "Provenance | None" = None
    """For a node that nests a pipeline, that of its own."""

    def rendered_config(self, viewer: Viewer) -> dict[str, Any]:
        """It shares values with the definition and the context."""
        config = self.config
        if self.templates:
            config = config.copy()
            for key, render in self.templates.items():
                config[key] = render(viewer)
        return config


@dataclass(slots=True)
class GuardedBinding(Binding):
    guard: Callable[[Mapping[str, Any], Viewer], None] | None = None
    """Raises if a step with that config would reach more than its pipeline is granted."""

    def rendered_config(self, viewer: Viewer) -> dict[str, Any]:
        return self.guarded(Binding.rendered_config(self, viewer), viewer)

    def guarded(self, config: dict[str, Any], viewer: Viewer) -> dict[str, Any]:
        if self.guard:
            self.guard(config, viewer)
        return config
