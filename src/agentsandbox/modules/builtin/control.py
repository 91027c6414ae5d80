"""`router`, `set` and `pipeline`. In a run the engine does their work itself, with no attempt."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import model_validator

from agentsandbox.errors import PermanentError
from agentsandbox.modules.base import BaseModule, ModuleConfig
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.templates import compile_condition

T = TypeVar("T")
Targets = str | list[str] | None


class Rule(ModuleConfig):
    condition: str | bool | None = None
    """When the rule holds."""
    target: Targets = None
    """The node, or nodes, to go to."""
    default: Targets = None
    """In place of both: where to go when no rule holds."""

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.model_fields_set != {"default"} and (
            self.model_fields_set != {"condition", "target"} or self.condition is None
        ):
            raise ValueError('a rule needs "condition" and "target", or "default" alone')
        return self


class RouterConfig(ModuleConfig):
    rules: list[Rule] = []  # noqa: RUF012 (pydantic copies it)
    """Tried in order."""
    default: Targets = None
    """Where to go when no rule holds."""
    match: Literal["first", "all"] = "first"
    """Take the first rule that holds, or all of them."""

    @model_validator(mode="after")
    def _has_one_default(self) -> Self:
        defaults = sum(rule.condition is None for rule in self.rules) + (self.default is not None)
        if defaults > 1:
            raise ValueError("there is more than one default. Keep one, with a list if need be")
        if not self.rules and not defaults:
            raise ValueError('a router needs "rules"')
        return self


def compile_rules(
    config: Mapping[str, Any], compile: Callable[[int, Any], Callable[[T], bool]]
) -> Callable[[T], list[str]]:
    """The function that chooses targets. `compile` gets each rule's position and condition."""
    default, first = listed_targets(config.get("default")), config.get("match", "first") == "first"
    rules = []
    for position, rule in enumerate(config.get("rules", ())):
        if "condition" in rule:
            rules.append((compile(position, rule["condition"]), listed_targets(rule["target"])))
        else:
            default = listed_targets(rule["default"])

    def choose(names: T) -> list[str]:
        chosen: list[str] | None = None
        for holds, targets in rules:
            if holds(names):
                if first:
                    return targets
                chosen = chosen or []
                chosen += targets
        return default if chosen is None else list(dict.fromkeys(chosen))

    return choose


def routed_to(targets: list[str]) -> dict[str, Targets]:
    return {"routed_to": targets[0] if len(targets) == 1 else targets or None}


def listed_targets(targets: Targets) -> list[str]:
    return [targets] if isinstance(targets, str) else list(targets or ())


@ModuleRegistry.register("router")
class Router(BaseModule):
    """Go on to the target of the first rule that holds."""

    config_model = RouterConfig

    async def execute(self, input_data: Any = None) -> dict[str, Targets]:
        choose = compile_rules(self.config, lambda _, source: compile_condition(source).render)
        return routed_to(choose(self.context.__getitem__))


@ModuleRegistry.register("set")
class Set(BaseModule):
    """Write each key of the config to the context."""

    async def execute(self, input_data: Any = None) -> None:
        self.context.update(self.config)


class PipelineConfig(ModuleConfig):
    file: Path | None = None
    """A pipeline file, relative to this one."""
    name: str | None = None
    """The name of a pipeline in the same folder."""
    definition: Any = None
    """A pipeline computed during the run: a mapping, a list of nodes, or YAML text."""
    allow: list[str] | None = None
    """With `definition`, the only module types that it may use."""


@ModuleRegistry.register("pipeline")
class SubPipeline(BaseModule):
    """Run another pipeline as one node."""

    config_model = PipelineConfig

    async def execute(self, input_data: Any = None) -> None:
        raise PermanentError("To run a pipeline on its own, give it to an Orchestrator.")
