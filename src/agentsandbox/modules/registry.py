"""Module types by name."""

import importlib
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

from agentsandbox.errors import ConfigError, did_you_mean

if TYPE_CHECKING:
    from agentsandbox.modules.editions import Edition

Target = TypeVar("Target", bound=Callable[..., Any])

_BUILTIN_PACKAGE = "agentsandbox.modules.builtin"
_BUILTIN_FILES = {
    "agent": "agent",
    "data_fetcher": "web.fetching",
    "fail": "basic",
    "http": "web.calling",
    "human": "waiting",
    "llm": "llm.node",
    "logger": "basic",
    "mcp_tool": "mcp",
    "notification": "notification",
    "pipeline": "control",
    "python": "sandbox",
    "read_file": "files",
    "remote": "remote.node",
    "router": "control",
    "sentiment_analysis": "sentiment",
    "set": "control",
    "shell": "sandbox",
    "sleep": "waiting",
    "sql_executor": "sql",
    "ticket_creator": "tickets",
    "wait": "waiting",
    "write_file": "files",
}
BUILTIN_WAITS = ("human", "wait", "sleep")
"""The built-in types that return a `Wait`."""
_VERSIONED = re.compile(r"v(\d+(?:\.\d+)*)\.(.+)")
_loading: ContextVar["Edition | None"] = ContextVar("loading", default=None)


@dataclass(frozen=True, slots=True, eq=False)
class ModuleType:
    """A registered function or class."""

    name: str
    target: Callable[..., Any]
    merge: bool
    edition: "Edition | None" = None
    """In a server or a worker, the text of the file that registered it."""

    @property
    def origin(self) -> str:
        """The Python module that defines it."""
        return getattr(self.target, "__module__", None) or ""

    @property
    def bare_name(self) -> str:
        """Its name with no version."""
        return without_version(self.name)

    @property
    def builtin(self) -> bool:
        return self.origin.startswith(_BUILTIN_PACKAGE)


class ModuleRegistry:
    """The module types of this process. A later registration of a name replaces an earlier one."""

    _users: ClassVar[dict[str, ModuleType]] = {}
    _builtins: ClassVar[dict[str, ModuleType]] = {}
    _by_origin: ClassVar[dict[str, dict[str, ModuleType]]] = {}

    @classmethod
    def register(cls, name: str, *, merge: bool = True) -> Callable[[Target], Target]:
        """Register a class or function as `name`, which may start with a version: `v2.scorer`.

        With `merge=False` a returned dict stays whole under `<id>_output`, so that data from
        outside cannot overwrite a key of the context.
        """
        if not isinstance(name, str):
            raise TypeError('register needs a name: write @ModuleRegistry.register("name").')

        def add(target: Target) -> Target:
            entry = ModuleType(name, target, merge)
            # Not what an installed package registers, as it is not run again after an edit.
            if (edition := _loading.get()) and edition.is_running_at(sys._getframe()):
                entry = ModuleType(name, target, merge, edition)
                if not edition.current:
                    return target
            (cls._builtins if entry.builtin else cls._users)[name] = entry
            cls._by_origin.setdefault(entry.origin, {})[name] = entry
            return target

        return add

    @classmethod
    def resolve(cls, name: str) -> ModuleType:
        """What `type: name` means: that very name, else its highest version. Raises KeyError."""
        if name not in cls._users:
            _load_plugins()
        if found := cls._users.get(name) or cls._highest(name):
            return found
        if name in _BUILTIN_FILES:
            importlib.import_module(f"{_BUILTIN_PACKAGE}.{_BUILTIN_FILES[name]}")
            return cls._builtins[name]
        raise KeyError(f'no module type is called "{name}". {did_you_mean(name, cls.names())}')

    @classmethod
    def get_module(cls, name: str, config: dict[str, Any] | None = None) -> Any:
        """An instance of the module, to call outside a pipeline. Raises KeyError."""
        from agentsandbox.modules.standalone import instantiate

        return instantiate(cls.resolve(name), config or {})

    @classmethod
    def names(cls) -> list[str]:
        """Every type that a pipeline can use now."""
        _load_plugins()
        return sorted({*cls._users, *_BUILTIN_FILES})

    @classmethod
    def registered(cls) -> set[ModuleType]:
        """The types registered so far, apart from the built-in ones. It imports nothing."""
        return set(cls._users.values())

    @classmethod
    def name_of(cls, target: Callable[..., Any]) -> str:
        """The name of a function or class, which is registered if need be."""
        for entry in (*cls._users.values(), *cls._builtins.values()):
            if entry.target is target:
                return entry.name
        wanted = name = getattr(target, "__name__", type(target).__name__).strip("<>")
        # Two lambdas or closures share a name, and must not replace each other.
        count = 1
        while name in cls._users or name in _BUILTIN_FILES:
            name = f"{wanted}_{(count := count + 1)}"
        cls.register(name)(target)
        return name

    @classmethod
    def reinstate(cls, origin: str, rivals: Collection[str]) -> None:
        """Gives a Python module back the names that one of `rivals` has since taken."""
        for name, entry in cls._by_origin.get(origin, {}).items():
            if name not in cls._users or cls._users[name].origin in rivals:
                cls._users[name] = entry

    @classmethod
    @contextmanager
    def on_behalf_of(cls, edition: "Edition") -> Iterator[None]:
        token = _loading.set(edition)
        try:
            yield
        finally:
            _loading.reset(token)

    @classmethod
    def withdraw(cls, origin: str, edition: "Edition") -> None:
        """Forgets the types that a Python module has defined or registered."""
        for table in (cls._users, *cls._by_origin.values()):
            for name, entry in list(table.items()):
                if entry.edition is edition or (not entry.edition and entry.origin == origin):
                    del table[name]

    @classmethod
    @contextmanager
    def all_or_nothing(cls) -> Iterator[None]:
        """An error undoes what editions have registered and withdrawn meanwhile."""
        before = [(table, dict(table)) for table in (cls._users, *cls._by_origin.values())]
        try:
            yield
        except BaseException:
            for table in (cls._users, *cls._by_origin.values()):
                for name in [name for name, entry in table.items() if entry.edition]:
                    del table[name]
            for table, entries in before:
                table.update(entries)
            raise

    @classmethod
    def _highest(cls, name: str) -> ModuleType | None:
        return cls._users.get(highest_version(name, cls._users) or "")


def without_version(name: str) -> str:
    return match[2] if (match := _VERSIONED.fullmatch(name)) else name


def highest_version(name: str, among: Collection[str]) -> str | None:
    versions = {
        tuple(map(int, match[1].split("."))): known
        for known in among
        if (match := _VERSIONED.fullmatch(known)) and match[2] == name
    }
    return versions[max(versions)] if versions else None


@cache
def _load_plugins() -> None:
    """An entry point names a Python module that registers types, or one function or class."""
    from importlib.metadata import entry_points

    own = dict(ModuleRegistry._users)
    for point in entry_points(group="agentsandbox.modules"):
        try:
            loaded = point.load()
        except Exception as error:
            raise ConfigError(
                f'the installed modules "{point.value}" cannot be loaded: {error!r}. '
                f"Repair or uninstall {point.dist.name if point.dist else 'their package'}."
            ) from error
        if callable(loaded):
            ModuleRegistry.register(point.name)(loaded)
    ModuleRegistry._users.update(own)


@overload
def module(target: Target, /) -> Target: ...
@overload
def module(name: str | None = None, /, *, merge: bool = True) -> Callable[[Target], Target]: ...
def module(name: Any = None, /, *, merge: bool = True) -> Any:
    """Register a function as a module type, under its own name or the one given.

    Its parameters are filled by name from the node's `config`, then from the context.
    `input_data` gets the step's input, and `step` gets the `Step`.
    """
    if callable(name):
        return ModuleRegistry.register(name.__name__)(name)
    return lambda target: ModuleRegistry.register(name or target.__name__, merge=merge)(target)
