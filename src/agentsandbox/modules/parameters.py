"""One named value that a module takes, and how a value is made to fit its annotation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ConfigDict, PydanticSchemaGenerationError, SecretStr, TypeAdapter
from pydantic_core import ErrorDetails, ValidationError

from agentsandbox.definition.scalars import show
from agentsandbox.errors import ConfigError
from agentsandbox.observe.redaction import remember_secret
from agentsandbox.templates import Template
from agentsandbox.values import SCALARS, read_only, snapshot

_VIEWS: dict[Any, type] = {Mapping: dict, Sequence: list}


@dataclass(eq=False)
class Parameter:
    name: str
    annotation: Any = Any
    required: bool = True
    default: Any = None
    description: str = ""

    classes: frozenset[Any] = field(init=False)
    """The alternatives of the annotation, without their arguments and apart from None."""
    exact: type | None = field(init=False)
    """A class whose instances need neither a check nor a copy."""

    def __post_init__(self) -> None:
        self.classes = frozenset(_alternatives(self.annotation))
        self.exact = self.annotation if any(self.annotation is cls for cls in SCALARS) else None

    @property
    def is_text(self) -> bool:
        """Whether `007` in a file means the text, and not the number."""
        return self.classes <= {str, Path, Template, SecretStr}

    @property
    def is_path(self) -> bool:
        """Whether it takes only paths, alone or in a list."""
        return _only_paths(self.annotation)

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(self.annotation)
        except PydanticSchemaGenerationError:
            return TypeAdapter(self.annotation, config=ConfigDict(arbitrary_types_allowed=True))

    @cached_property
    def _validate(self) -> Callable[[Any], Any]:
        return self.adapter.validator.validate_python

    @cached_property
    def _viewed(self) -> frozenset[type]:
        return frozenset(_VIEWS[cls] for cls in self.classes if cls in _VIEWS)

    def fit(self, value: Any) -> Any:
        """A private copy of the value, converted to the annotation, or `ConfigError`."""
        cls = type(value)
        if cls in self._viewed:
            return read_only(value.copy() if cls is list else value)
        value = self.private(value)
        if self.annotation is Any or self.annotation is cls:
            return value
        try:
            return self._validate(value)
        except ValidationError as error:
            raise ConfigError(misfit(error.errors()[0], self.name)) from None

    def private(self, value: Any) -> Any:
        """A copy that the module may change."""
        if type(value) is Template:
            plain = SCALARS.issuperset(map(type, value.values))
            return value if plain else Template(value.parts, snapshot(value.values))
        if SecretStr in self.classes and type(value) is str:
            remember_secret(value, passing=True)
        return snapshot(value)


def misfit(error: ErrorDetails, *outer: str) -> str:
    """One of pydantic's findings as a sentence."""
    place = ".".join(map(str, (*outer, *error["loc"])))
    if error["type"] == "missing":
        return f'"{place}" is missing.'
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should", 1)
    reason = reason.partition(", unable to parse")[0]
    if not place:
        return f"{reason.rstrip('.')}."
    return f'"{place}" is {show(error["input"])}, but {reason.rstrip(".")}.'


def _only_paths(annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _only_paths(arguments[0])
    if origin in (list, Union, UnionType) and arguments:
        return all(_only_paths(each) for each in arguments if each is not NoneType)
    return annotation is Path


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _alternatives(argument)
    elif annotation is not NoneType:
        yield origin or annotation
