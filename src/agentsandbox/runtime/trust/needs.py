"""What a node's config reaches: files, variables, and settings that are the operator's."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic import SecretStr, ValidationError

from agentsandbox.definition import Definition, Where
from agentsandbox.definition.variables import plain_variable, split_plain_variables, variables_in
from agentsandbox.modules.parameters import Parameter
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.secret_fields import holds
from agentsandbox.runtime.trust.paths import is_possible, real
from agentsandbox.values import encode, fields_of

_WRITES = {
    ("data_fetcher", "file"): False,
    ("notification", "path"): True,
    ("pipeline", "file"): False,
    ("python", "read"): False,
    ("python", "write"): True,
    ("read_file", "path"): False,
    ("shell", "read"): False,
    ("shell", "write"): True,
    ("ticket_creator", "path"): True,
    ("write_file", "path"): True,
}
"""The paths of built-in modules that hold only data. Any other path is taken to be written."""

# They reach no more than `http` does: no variable's credential follows them to another address.
_OPEN = {"base_url", "headers", "prices", "extra_body", "conversation"}

SQLITE_URL = re.compile(r"sqlite(?:\+\w+)?://(?:/([^?\n]*))?")

_TAGS = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_CONDITIONS = ("when", "for_each", "condition", "approve")


class Use(NamedTuple):
    key: str
    path: Path
    writes: bool


def builtin_name(signature: Signature) -> str:
    return signature.module.name if signature.module.builtin else ""


def type_name(signature: Signature) -> str:
    """As the operator knows it, also for the steps that an agent is made of."""
    name = signature.module.bare_name
    return "mcp_tool" if builtin_name(signature) == "agent.offer" else name


def files_in(signature: Signature, config: Mapping[str, Any], folder: Path) -> Iterator[Use]:
    """`config` is rendered, and may be a part of the whole."""
    name = builtin_name(signature)
    for key, value in config.items():
        if (name, key) == ("sql_executor", "url"):
            yield from (Use(key, folder / file, True) for file in sqlite_files(text_of(value)))
        elif (name, key) == ("sentiment_analysis", "model"):
            if os.path.isdir(path := folder / _from_home(text_of(value))):  # noqa: PTH112 (it never raises)
                yield Use(key, path, False)
        elif name and (name, key) in _WRITES:
            # As the module will get them: a list may be given as any collection.
            for path in _paths(_fitted(signature.fields[key], value)):
                yield Use(key, folder / path, _WRITES[name, key])
        elif not name and key in signature.fields:
            yield from paths_given(signature.fields[key], value, folder)


def paths_given(parameter: Parameter, value: Any, folder: Path) -> Iterator[Use]:
    """A module may start a relative path at the pipeline's folder, or at the working one."""
    if not takes_paths(parameter):
        return
    value = _fitted(parameter, value)
    value = Path(value) if isinstance(value, str) and Path in parameter.classes else value
    for path in _paths(value):
        for each in {folder / path, path.absolute(), folder / _from_home(path)}:
            yield Use(parameter.name, each, True)


def takes_paths(parameter: Parameter) -> bool:
    return holds(Path, parameter.annotation)


def text_of(value: Any) -> str:
    """Also of the other values that a field of text takes."""
    value = value.get_secret_value() if isinstance(value, SecretStr) else value
    return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)


def sqlite_files(url: str) -> set[Path]:
    if not (found := SQLITE_URL.fullmatch(url)) or not found[1]:
        return set()
    # Whether the path is unquoted depends on SQLAlchemy's release.
    names = {found[1], unquote(found[1])} - {"", ":memory:"}
    return {_from_home(name) for name in names}


def import_name(entry: str, folder: Path) -> str:
    return str(real(folder / entry)) if entry.endswith(".py") and is_possible(entry) else entry


def reserved_keys(signature: Signature, config: Mapping[str, Any]) -> list[str]:
    """Those in `config` that are not settled by looking at a path."""
    name, reserved = builtin_name(signature), signature.model.reserved if signature.model else ()
    keys = [key for key in config if key in reserved and (name, key) not in _WRITES]
    is_sqlite = name == "sql_executor" and str(config.get("url")).startswith("sqlite://")
    if is_sqlite or (name and type_name(signature) == "mcp_tool"):
        keys = [key for key in keys if key != "url"]
    return [key for key in keys if not (name and key in _OPEN)]


def groups(signature: Signature, config: Mapping[str, Any]) -> Iterator[list[str]]:
    """The keys that may be repeated as the operator has written them.

    The reserved ones go together, since `args` mean something else to another `command`.
    """
    if keys := reserved_keys(signature, config):
        yield keys
    if builtin_name(signature) == "sql_executor" and "url" in config:
        yield ["url"]
    elif not signature.module.builtin:
        fields = signature.fields
        yield from ([key] for key in config if key in fields and takes_paths(fields[key]))


def settings_digest(config: Mapping[str, Any], keys: list[str], name: str) -> str | None:
    """None if they have a template other than a variable, since the definition can fill that."""
    values = {key: config[key] for key in sorted(keys)}
    rest, _ = split_plain_variables(str(values), "x")
    if re.search(r"\{[{%]", rest):
        return None
    return hashlib.sha256(encode([name, values])).hexdigest()[:24]


def is_variable(value: Any) -> bool:
    return isinstance(value, str) and bool(plain_variable(value))


def variables_of(definition: Definition) -> Iterator[tuple[Where, str, str]]:
    """The place, holder and name of each that is written out. Others show only when rendered."""
    for key in ("modules", "defaults", "output"):
        yield from _variables_in(definition.data.get(key), (key,))
    for name in webhook.secret if (webhook := definition.spec.webhook) else ():
        yield ("webhook", "secret"), "webhook", name


def _variables_in(value: Any, where: Where) -> Iterator[tuple[Where, str, str]]:
    if isinstance(value, str):
        parts = _TAGS.findall(value) or ([value] if where[-1] in _CONDITIONS else [])
        for part in parts:
            yield from ((where, *variable) for variable in variables_in(part))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if where[-1:] != ("config",) or key != "code":
                yield from _variables_in(item, (*where, key))


def _fitted(parameter: Parameter, value: Any) -> Any:
    """One that does not fit never reaches the module."""
    with suppress(ValidationError):
        return parameter.adapter.validate_python(value)
    return value


def _from_home(path: str | Path) -> Path:
    with suppress(RuntimeError, ValueError):
        return Path(path).expanduser()
    return Path(path)


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _paths(item)
    elif fields := value if isinstance(value, Mapping) else fields_of(value):
        yield from _paths([*fields, *fields.values()])
