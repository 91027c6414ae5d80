"""What a module type takes, and how it is called."""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping, MutableMapping
from functools import cached_property, lru_cache, partial
from types import SimpleNamespace
from typing import Any, Optional, TypeVar, cast, get_type_hints

from pydantic import ValidationError

from agentsandbox.definition.shape import ENGINE_KEYS as ENGINE_KEYS
from agentsandbox.errors import ConfigError
from agentsandbox.modules.base import BaseModule, ModuleConfig
from agentsandbox.modules.parameters import Parameter, misfit
from agentsandbox.modules.registry import ModuleType
from agentsandbox.modules.step import Step
from agentsandbox.templates import Template
from agentsandbox.values import snapshot

Cached = TypeVar("Cached", bound=Callable[..., Any])

_OTHER = Parameter("")
_caches: list[Any] = []


class MissingArgument(ConfigError):
    def __init__(self, name: str) -> None:
        super().__init__(f'"{name}" is in neither its config nor the context.')
        self.name = name


class Signature:
    """`prepare` makes private copies at once, and gives the call to make later, anywhere."""

    is_class = False
    takes_input = True
    takes_step = True
    input_annotation: Any = Any

    def __init__(self, module: ModuleType, function: Callable[..., Any]) -> None:
        self.module = module
        self.is_async = inspect.iscoroutinefunction(function)
        self.waits = "Wait" in str(getattr(function, "__annotations__", {}).get("return"))
        self.reads: Collection[str] | None = getattr(module.target, "reads", None)
        self.model: type[ModuleConfig] | None = None
        self.parameters: list[Parameter] = []
        """Those filled from `config`, then from the context."""
        self.fields: dict[str, Parameter] = {}
        """All that `config` may hold."""
        self.open = False
        """Whether `config` may hold other keys too."""

    def prepare(
        self,
        config: Mapping[str, Any],
        given: Any,
        get: Callable[[str], Any],
        step: Callable[[], Step],
        context: MutableMapping[str, Any] | None,
    ) -> Callable[[], Any]:
        raise NotImplementedError

    def _adopt(self, model: type[ModuleConfig]) -> None:
        self.model = model
        self.open = model.model_config.get("extra") != "forbid"
        for name, info in model.model_fields.items():
            key, default = info.alias or name, info.get_default(call_default_factory=True)
            about = info.description or ""
            self.fields[key] = Parameter(key, info.annotation, info.is_required(), default, about)

    def _copy(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.fields.get(key, _OTHER).private(value) for key, value in config.items()}

    def for_model(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of the part of `config` that `model` describes."""
        if not self._not_for_model.isdisjoint(config):
            config = {key: config[key] for key in config if key not in self._not_for_model}
        return self._copy(config)

    @cached_property
    def _not_for_model(self) -> frozenset[str]:
        return frozenset([*ENGINE_KEYS, *(parameter.name for parameter in self.parameters)])

    def _validated(self, config: Mapping[str, Any]) -> ModuleConfig:
        assert self.model
        try:
            return self.model.model_validate(self.for_model(config))
        except ValidationError as error:
            raise ConfigError(f"in its config, {misfit(error.errors()[0])}") from None


class FunctionSignature(Signature):
    def __init__(self, module: ModuleType) -> None:
        super().__init__(module, module.target)
        self._input: Parameter | None = None
        self._step = self._config = ""
        self._takes_rest = False
        for name, declared in inspect.signature(module.target).parameters.items():
            self._add(name, declared, _annotation(module.target, declared))
        self.takes_input, self.takes_step = self._input is not None, bool(self._step)

    def _add(self, name: str, declared: inspect.Parameter, annotation: Any) -> None:
        required = declared.default is declared.empty
        if not required and declared.default is None and annotation is not Any:
            annotation = Optional[annotation]  # noqa: UP045 (not every annotation has `|`)
        if declared.kind is declared.VAR_KEYWORD:
            self.open = self._takes_rest = True
        elif declared.kind is declared.POSITIONAL_ONLY and required:
            raise ConfigError(f'its parameter "{name}" cannot be given by name.')
        elif declared.kind in (declared.VAR_POSITIONAL, declared.POSITIONAL_ONLY):
            pass
        elif annotation is Step or (name == "step" and annotation in (Any, Step | None)):
            self._step = name
        elif name == "input_data":
            self._input, self.input_annotation = Parameter(name, annotation), annotation
        elif type(annotation) is type(ModuleConfig) and issubclass(annotation, ModuleConfig):
            self._config = name
            self._adopt(annotation)
        else:
            self.fields[name] = Parameter(name, annotation, required, declared.default)
            self.parameters.append(self.fields[name])

    def prepare(
        self,
        config: Mapping[str, Any],
        given: Any,
        get: Callable[[str], Any],
        step: Callable[[], Step],
        context: MutableMapping[str, Any] | None,
    ) -> Callable[[], Any]:
        arguments: dict[str, Any] = {}
        for parameter in self.parameters:
            name = parameter.name
            try:
                value = config[name] if name in config else get(name)
            except KeyError:
                if parameter.required:
                    raise MissingArgument(name) from None
                continue
            if type(value) is not parameter.exact:
                if Template in parameter.classes and name not in config:
                    # Only the pipeline's author writes the parts that are not escaped.
                    value = value if value is None else Template(("", ""), (value,))
                value = parameter.fit(value)
            arguments[name] = value
        if self._input:
            arguments["input_data"] = self._input.fit(given)
        if self._step:
            arguments[self._step] = step()
        if self._config:
            arguments[self._config] = self._validated(config)
        elif self._takes_rest:
            arguments = self._rest_of(config) | arguments
        return partial(self.module.target, **arguments)

    def _rest_of(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return self._copy({key: config[key] for key in config if key not in self.fields})


class ClassSignature(Signature):
    is_class = True

    def __init__(self, module: ModuleType) -> None:
        execute = getattr(module.target, "execute", None)
        if (
            not isinstance(module.target, type)
            or not execute
            or not issubclass(module.target, BaseModule)
        ):
            raise ConfigError("its class must extend BaseModule, and define execute.")
        super().__init__(module, execute)
        self.open = True
        self.takes_input = len(inspect.signature(execute).parameters) > 1
        if model := getattr(module.target, "config_model", None):
            self._adopt(model)

    def prepare(
        self,
        config: Mapping[str, Any],
        given: Any,
        get: Callable[[str], Any],
        step: Callable[[], Step],
        context: MutableMapping[str, Any] | None,
    ) -> Callable[[], Any]:
        if self.model:
            self._validated(config)
        own = self._copy(config) if config else {}
        return partial(
            self._execute, own, snapshot(given) if self.takes_input else None, step, context
        )

    def _execute(self, config: dict[str, Any], given: Any, step: Any, context: Any) -> Any:
        instance = self.module.target(config)
        instance._make_step = step
        context.holder = instance
        instance.set_context(context)
        return instance.execute(given) if self.takes_input else instance.execute()


def cached_for_code(function: Cached) -> Cached:
    """For a cache whose keys would keep a module's code alive after it has been replaced."""
    _caches.append(cached := lru_cache(maxsize=1024)(function))
    return cast(Cached, cached)


def clear_code_caches() -> None:
    for cached in _caches:
        cached.cache_clear()


@cached_for_code
def signature_of(module: ModuleType) -> Signature:
    """Raises `ConfigError` for a function or class that cannot be a module."""
    return (ClassSignature if isinstance(module.target, type) else FunctionSignature)(module)


def _annotation(target: Callable[..., Any], declared: inspect.Parameter) -> Any:
    """Any, also for a name that exists only for type checkers or inside a function."""
    if declared.annotation is declared.empty:
        return Any
    home = sys.modules.get(getattr(target, "__module__", ""))
    names = getattr(inspect.unwrap(target), "__globals__", vars(home) if home else {})
    holder = SimpleNamespace(__annotations__={"it": declared.annotation})
    try:
        return get_type_hints(holder, names, include_extras=True)["it"]
    except NameError:
        return Any
