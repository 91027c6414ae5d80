"""Config that is typed as secret, at any depth, is known as one before its module sees it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr

from agentsandbox.definition.variables import variables_in
from agentsandbox.modules.environment import Variables
from agentsandbox.modules.signatures import Signature, cached_for_code
from agentsandbox.observe.redaction import remember_secret
from agentsandbox.runtime.rendering import Render, Viewer
from agentsandbox.runtime.sealing import texts_in


@cached_for_code
def secret_fields(signature: Signature) -> Mapping[str, Any]:
    """The annotation of each field that has a secret somewhere in it."""
    fields = signature.fields.items()
    return {name: it.annotation for name, it in fields if holds_secrets(it.annotation)}


def holds_secrets(annotation: Any) -> bool:
    return holds(SecretStr, annotation)


def holds(cls: type, annotation: Any, above: tuple[Any, ...] = ()) -> bool:
    """Whether the annotation has that class in it, at any depth."""
    if annotation is cls:
        return True
    inner = [*get_args(annotation), *_fields(annotation).values()]
    return annotation not in above and any(holds(cls, it, (*above, annotation)) for it in inner)


def secret_names(name: str, annotation: Any, above: tuple[Any, ...] = ()) -> set[str]:
    """Of this field and those inside it, the ones whose texts are secret."""
    if annotation is SecretStr:
        return {name}
    if annotation in above:
        return set()
    inner = [*((name, it) for it in get_args(annotation)), *_fields(annotation).items()]
    return {found for key, it in inner for found in secret_names(key, it, (*above, annotation))}


def remember_in(annotation: Any, value: Any, passing: bool = False) -> list[str]:
    found = list(_secrets(annotation, value))
    for text in found:
        remember_secret(text, passing=passing)
    return found


def remembering(render: Render, annotation: Any, written: Any, folder: Path) -> Render:
    """`written` is the field as the pipeline has it."""
    read = (each for text in texts_in(written) for each in variables_in(text))
    names = {name for holder, name in read if holder == "env"}
    plain, secret = Variables(folder, secret=False), Variables(folder, secret=True)

    def render_and_remember(viewer: Viewer) -> Any:
        found = remember_in(annotation, value := render(viewer), passing=True)
        for name in names:
            # That ties it to its name, which is all that the store then gets.
            if plain.get(name) in found:
                secret.get(name)
        return value

    return render_and_remember


def secrets_written(annotation: Any, written: Any) -> Iterator[str]:
    """The texts of a field, as the pipeline has it, that are secret or may render a secret."""
    return _secrets(annotation, written, templates=True)


def is_bare_address(value: str) -> bool:
    """A field may be secret because its URL can hold a password or a token, and yet hold none."""
    return bool(
        re.fullmatch(r"sqlite[\w+]*:[^?]*|[\w+]+://([\w.-]+@)?[\w.-]+(:\d+)?(/\w{0,19})?", value)
    )


def is_harmless(value: str) -> bool:
    """The path of a webhook is its password, however short."""
    return not value or (is_bare_address(value) and not re.match(r"https?://[^/]+/.", value))


def _secrets(annotation: Any, value: Any, templates: bool = False) -> Iterator[str]:
    """By the annotation alone, since the error of a value that does not fit would quote it."""
    arguments = get_args(annotation)
    if annotation is SecretStr and type(value) is str:
        yield value
    elif templates and type(value) is str and ("{{" in value or "{%" in value):
        if holds_secrets(annotation):
            yield value
    elif get_origin(annotation) in (Annotated, Union, UnionType):
        for alternative in arguments:
            yield from _secrets(alternative, value, templates)
    elif isinstance(value, Mapping):
        fields = _fields(annotation)
        for key, item in value.items():
            yield from _secrets(arguments[-1] if arguments else fields.get(key), item, templates)
    elif isinstance(value, list | tuple) and arguments:
        fixed = get_origin(annotation) is tuple and len(arguments) == len(value)
        for index, item in enumerate(value):
            inner = arguments[index if fixed and ... not in arguments else 0]
            yield from _secrets(inner, item, templates)


def _fields(annotation: Any) -> dict[str, Any]:
    if get_origin(annotation) or not isinstance(annotation, type):
        return {}
    if issubclass(annotation, BaseModel):
        return {it.alias or name: it.annotation for name, it in annotation.model_fields.items()}
    # A dataclass or a TypedDict.
    return dict(getattr(annotation, "__annotations__", {}))
