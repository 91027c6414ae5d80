"""Values and modules in a form that another process can rebuild, by importing their code."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from agentsandbox.errors import ConfigError, DataError
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.runtime.processes.homes import Home, no_runs, sources
from agentsandbox.values import classes, decode, encode

_spellings: dict[tuple[str, str], bytes] = {}


def pack(value: Any) -> list[Any]:
    """The encoded value, and the homes of its classes, since `decode` never imports."""
    data = encode(value)
    names = {name[0] for name in list(classes._last_seen) if _spelling(name) in data}
    return [data, [list(Home.of(name)) for name in names]]


def _spelling(name: tuple[str, str]) -> bytes:
    if name not in _spellings:
        _spellings[name] = b"".join(map(encode, name))
    return _spellings[name]


def unpack(
    parcel: list[Any], importing: Callable[[], AbstractContextManager[None]] = nullcontext
) -> Any:
    data, homes = parcel
    for home in homes:
        with importing():
            Home(*home).load()
    try:
        return decode(data)
    except DataError:
        with importing():
            sources.import_own()
        return decode(data)


def address_of(module: ModuleType) -> list[Any]:
    target = module.target
    edition = module.edition and module.edition.family().get(module.origin)
    loaded = edition.module if edition else sys.modules.get(module.origin)
    exported = _exported(loaded, _qualname(target)) is target
    home = list(Home.of(module.origin))
    return [home, module.name, _qualname(target), exported, _line(target)]


def find_target(
    home: list[Any], name: str, qualname: str, exported: bool, line: int
) -> Callable[..., Any]:
    """In a worker: the function or class at an address."""
    with no_runs():
        loaded = Home(*home).load()
        if exported and callable(target := _exported(loaded, qualname)):
            return target  # type: ignore[no-any-return]
        # A closure or a lambda is found only if importing a file registers it again.
        origin = loaded.__name__ if loaded else ""
        if not (entry := _registered(origin, name, qualname, line)):
            sources.import_own()
            entry = _registered(origin, name, qualname, line)
    if entry:
        return entry.target
    raise ConfigError(
        f'"{name}" cannot run in a process, which has to import it: {_obstacle(home, qualname)}. '
        'Define it at the top level of a file, or use "run_in: thread".'
    )


def _registered(origin: str, name: str, qualname: str, line: int) -> ModuleType | None:
    entry = ModuleRegistry._by_origin.get(origin, {}).get(name)
    same = entry and (_qualname(entry.target), _line(entry.target)) == (qualname, line)
    return entry if same else None


def _obstacle(home: list[Any], qualname: str) -> str:
    file = Home(*home).file
    if qualname.endswith("<lambda>"):
        return "it is a lambda"
    if "<locals>" in qualname:
        return f"it is defined inside {qualname.rpartition('.<locals>')[0]}()"
    if not file or file.startswith("<"):
        return "it is defined in a notebook or at a prompt"
    return f"importing {file} does not define it"


def _exported(found: Any, qualname: str) -> Any:
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def _qualname(target: Callable[..., Any]) -> str:
    return getattr(target, "__qualname__", "")


def _line(target: Callable[..., Any]) -> int:
    return getattr(getattr(target, "__code__", None), "co_firstlineno", 0)
