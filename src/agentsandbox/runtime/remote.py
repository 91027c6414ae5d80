"""What the runtime knows of `run_in: worker`. The `workers` package does the rest."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol, cast

from agentsandbox.definition import Definition
from agentsandbox.engine.graph import Node
from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.base import BaseModule
from agentsandbox.modules.registry import ModuleType
from agentsandbox.modules.signatures import ENGINE_KEYS, Signature, signature_of
from agentsandbox.modules.step import Step
from agentsandbox.modules.waits import Wait
from agentsandbox.runtime.keys import Key
from agentsandbox.stores import Store

if TYPE_CHECKING:
    from agentsandbox.runtime.attempts import Attempt, Outcome
    from agentsandbox.runtime.driver import Driver
    from agentsandbox.runtime.failures import Fault
    from agentsandbox.runtime.library import Library

BROKER_VARIABLE = "AGENTSANDBOX_BROKER"
NO_BROKER = Problem(
    'the pipeline has a node with "run_in: worker", and no broker is set.',
    f"Give its URL as --broker, broker= or {BROKER_VARIABLE}, such as redis://localhost:6379/0.",
)


DESCRIBING = ("agent.offer", "agent.describe")
"""The steps of an agent's own that run where the tool that they describe does."""


class Fleet(Protocol):
    """The workers behind a broker."""

    async def check(self) -> None:
        """Raises if the broker has never been reached, and cannot be now."""

    async def key_for(self, library: "Library", store: Store) -> Key | None:
        """For a run that is to begin, by what workers announce. Raises if it lacks a key."""

    def attempt(
        self, attempt: "Attempt", about: Step, driver: "Driver"
    ) -> Awaitable["Outcome | Fault"]: ...


@dataclass(slots=True, eq=False)
class Remote:
    """What a worker needs to bind a node for itself, beyond the node's own keys."""

    config: dict[str, Any]
    """As it is written."""
    spellings: Mapping[str, str]
    """Its numbers and booleans as they were typed, for the fields that are text."""
    declared: frozenset[str]
    """The pipeline's own keys, which `env` and `secrets` do not hide."""
    grants: dict[str, list[str]] | None
    """In a pipeline that a server confines, all that it may reach."""
    source: bytes = b""
    """All of it, encoded for the first attempt and kept for the others."""
    tool: Node | None = None
    """For a step that describes an agent's tool: that tool, whose workers take the step."""


def bind_remote(node: Node, definition: Definition, declared: frozenset[str]) -> None:
    binding, place = node.binding, (*node.where, "config")
    signature = binding.signature
    name = signature.module.name
    steers = name.startswith("agent") and name not in DESCRIBING
    if signature.module.builtin and (signature.waits or steers):
        # They only wait or steer, which is the run's own business.
        binding.run_in = "inline" if signature.is_async else "thread"
        return
    spellings, written = definition.document.spellings, definition.document.at(place) or {}
    grants = definition.provenance and definition.provenance.grants
    binding.remote = Remote(
        {**node.spec.config, **{key: written[key] for key in ENGINE_KEYS if key in written}},
        {key: spellings[*place, key] for key in node.spec.config if (*place, key) in spellings},
        declared,
        grants.data() if grants else None,
    )


def on_worker(attempt: "Attempt", about: Step) -> Awaitable["Outcome | Fault"]:
    driver = cast("Driver", about._meter)
    if not driver.fleet:
        raise ConfigError(f"{NO_BROKER.cause} {NO_BROKER.remedy}")
    return driver.fleet.attempt(attempt, about, driver)


class _Absent(BaseModule):
    """Stands for code that only workers have, and so may do whatever any module can."""

    reads = ()

    async def execute(self, input_data: Any = None) -> Wait | Any:
        raise ConfigError('only workers have its code. Mock it, or list its file in "imports".')


@lru_cache(maxsize=1024)
def absent_signature(name: str) -> Signature:
    return signature_of(ModuleType(name, _Absent, True))


def is_absent(signature: Signature) -> bool:
    return signature.module.target is _Absent
