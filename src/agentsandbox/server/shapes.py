"""What the API's bodies are built on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, make_dataclass
from typing import Annotated, Any, ClassVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.responses import JSONResponse

from agentsandbox.definition import InputSpec
from agentsandbox.runtime.inspection.plain import shown
from agentsandbox.runtime.inspection.reports import StepStatus
from agentsandbox.stores import Status
from agentsandbox.stores.entries import is_storable


class Shape:
    """The base of a dataclass that is answered with. Times are seconds since the epoch."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar = ConfigDict(use_attribute_docstrings=True)


class Body(BaseModel):
    """The base of a request. An unknown key, such as `out`, is refused."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def _storable(text: str) -> str:
    if not is_storable(text):
        raise ValueError("it holds a NUL, or is not valid Unicode")
    return text


Text = Annotated[str, AfterValidator(_storable)]
"""For what a store is asked for."""

InPath = Annotated[str, AfterValidator(unquote), AfterValidator(_storable), Path()]
"""An id, in which `%2F` stands for a slash; see `Server`."""

LARGEST = 2**53
Number = Annotated[int, Field(ge=1, le=LARGEST)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=LARGEST)]

_PARTIAL = "Answer within a second, with as much of a long journal as has been read by then."


async def _patience(partial: Annotated[bool, Query(description=_PARTIAL)] = False) -> float | None:
    return 0.2 if partial else None


Patience = Annotated[float | None, Depends(_patience)]


@dataclass
class RunLine(Shape):
    run_id: str
    name: str
    """The pipeline's."""
    status: Status
    created_at: float
    updated_at: float
    """When a process last took it up or let it go."""
    wake_at: float | None


@dataclass
class StepLine(Shape):
    path: str
    node: str
    row: int | None
    """In a batch, counted from 1."""
    nests: bool
    status: StepStatus
    ready_at: float
    started_at: float | None
    ended_at: float | None
    attempts: int
    error: str | None


def plain(value: Any) -> Any:
    """`shown`, except that a key of the API's own is not taken for one that holds personal data."""
    if isinstance(value, Shape):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if type(value) is list and value and isinstance(value[0], Shape):
        return list(map(plain, value))
    if type(value) is dict and isinstance(next(iter(value.values()), None), Shape):
        return {shown(key): plain(each) for key, each in value.items()}
    return shown(value)


def reply(value: Any, status: int = 200, /, **exact: Any) -> JSONResponse:
    """The value masked, with the `exact` fields, by which a client asks for more, as they are."""
    data = plain(value)
    return JSONResponse(data | exact if exact else data, status)


def without(name: str, source: type, left_out: str, base: type) -> Any:
    """The shape of a dataclass that is answered with the fields of `base` in place of one."""
    kept = [(each.name, each.type) for each in fields(source) if each.name != left_out]
    return make_dataclass(name, kept, bases=(base,))


@dataclass
class FormField(Shape):
    """An input of a pipeline, or a field of a question."""

    name: str
    type: str
    """Such as str, int, date or list[str]. A final ? lets it be null."""
    required: bool
    default: Any
    choices: list[Any] | None
    description: str


def form_of(specs: Mapping[str, InputSpec], context: Mapping[str, Any] = {}) -> list[FormField]:
    return [
        FormField(
            name,
            spec.type,
            spec.required,
            context.get(name, spec.default),
            None if spec.choices is None else list(spec.choices),
            spec.description,
        )
        for name, spec in specs.items()
    ]
