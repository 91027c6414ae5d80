"""From a class to its stored name and back. A stored name is never imported."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple

from agentsandbox.errors import DataError
from agentsandbox.values.kinds import Code, Kind
from agentsandbox.values.registry import can_rebuild


class _Sighting(NamedTuple):
    cls: type
    exported: type | None
    """What its module had under that name at the time. If that changes, the file was reloaded."""


_last_seen: dict[tuple[str, str], _Sighting] = {}

earlier_modules: ContextVar[Mapping[str, object] | None] = ContextVar("modules", default=None)
"""By name. For a run whose files have been reloaded since it began, those that it still uses."""


def forget_replaced() -> None:
    """Lets go of the classes whose files have been reloaded."""
    for name, seen in list(_last_seen.items()):
        if seen.exported is not None and _exported(*name) is not seen.cls:
            _last_seen.pop(name, None)


def name_class(cls: type) -> tuple[str, str]:
    """The module and qualified name to store. This process will read them back as `cls`."""
    name = (_module_of(cls), cls.__qualname__)
    _last_seen[name] = _Sighting(cls, _exported(*name))
    return name


def find_class(module: str, qualname: str, kind: Kind) -> type:
    """The loaded class that a stored name means."""
    if (earlier := earlier_modules.get()) and module in earlier:
        own = _inside(earlier[module], qualname)
        if own is not None and can_rebuild(kind, own):
            return own
    exported = _exported(module, qualname)
    seen = _last_seen.get((module, qualname))
    if seen is not None and exported in (None, seen.exported) and can_rebuild(kind, seen.cls):
        return seen.cls
    if exported is not None and can_rebuild(kind, exported):
        return exported
    cls = _search(module, qualname, kind)
    _last_seen[module, qualname] = _Sighting(cls, exported)
    return cls


def may_be_loaded(module: str, qualname: str, kind: Kind) -> bool:
    """Whether `find_class` is worth its search. An unrelated class of that name does not count."""
    seen = _last_seen.get((module, qualname))
    if seen or module in (earlier_modules.get() or ()):
        return True
    files = _same_file(module, len(sys.modules))
    if files and ("<locals>" in qualname or "[" in qualname):
        return True
    found = (_exported(name, qualname) for name in (module, *files, "__main__"))
    return any(cls is not None and can_rebuild(kind, cls) for cls in found)


@lru_cache(maxsize=256)
def _same_file(module: str, loaded: int) -> list[str]:
    """The modules that may be that one under another name. `loaded` makes an import count."""
    stem = _stem(module)
    names = (name for name in list(sys.modules) if stem in name and _stem(name) == stem)
    return [name for name in names if not name.startswith("agentsandbox.")]


def _stem(module: str) -> str:
    # A file whose own name is taken is imported with a hash of its path after that.
    return re.sub(r".*\.|_[0-9a-f]{8}$", "", module)


def _module_of(cls: type) -> str:
    # A spawned child process runs its parent's script under this other name.
    return "__main__" if cls.__module__ == "__mp_main__" else cls.__module__


def _exported(module: str, qualname: str) -> type | None:
    return _inside(sys.modules.get(module), qualname)


def _inside(found: object, qualname: str) -> type | None:
    for name in qualname.split("."):
        # Not getattr: a module's `__getattr__` may import things.
        found = getattr(found, "__dict__", {}).get(name)
    return found if isinstance(found, type) else None


def _search(module: str, qualname: str, kind: Kind) -> type:
    """Find a class that was defined in a function, or whose file has another module name now."""
    # Within one module the later definition wins, as it does for a name in Python.
    by_module = {
        _module_of(cls): cls
        for cls in _loaded_classes()
        if cls.__qualname__ == qualname and can_rebuild(kind, cls)
    }
    if module in by_module:
        return by_module[module]
    if len(by_module) == 1:
        return by_module.popitem()[1]
    cause = f'A stored value needs the class "{qualname}" of module "{module}", which is not loaded'
    if by_module:
        cause += f" (these have one of that name: {', '.join(sorted(by_module))})"
    raise DataError(f"{cause}. {_remedy(module, qualname, kind)}")


def _remedy(module: str, qualname: str, kind: Kind) -> str:
    if "<locals>" in qualname:
        function = qualname.rpartition(".<locals>")[0]
        remedy = f"Call {function}() first, or move the class to the top level of its file"
    elif module == "__main__":
        remedy = 'Use the script that defines it, or import it from a file listed in "imports"'
    else:
        remedy = f'Import "{module}" first, or list it in the pipeline\'s "imports"'
    if kind.code is Code.REGISTERED:
        remedy += ", and pass the class to register_value with dump and load"
    elif kind.code is Code.ATTRIBUTES:
        remedy += "; it must be a dataclass, or passed to register_value"
    return f"{remedy}."


def _loaded_classes() -> Iterator[type]:
    """Every class in the process; those with the same base come in order of definition."""
    classes: list[type] = [object]
    found = {id(object)}
    for base in classes:
        subclasses: list[type] = type.__subclasses__(base)
        for cls in subclasses:
            if id(cls) not in found:
                found.add(id(cls))
                classes.append(cls)
                yield cls
