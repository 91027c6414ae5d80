"""Brings a Python module that the other process has into this one."""

import ast
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from agentsandbox.errors import ConfigError
from agentsandbox.modules import imports, registry

_SCRIPT = "__mp_main__"
"""What multiprocessing calls the script in a child, so that its main block stays shut."""
_REMEDY = (
    'Put the code that runs the pipeline under `if __name__ == "__main__":`, '
    'or move the module to a file listed in "imports".'
)


class Home(NamedTuple):
    name: str
    file: str | None
    package: str | None

    @classmethod
    def of(cls, name: str) -> "Home":
        names = getattr(sys.modules.get(name), "__dict__", {})
        return cls(name, names.get("__file__"), names.get("__package__"))

    def load(self) -> ModuleType | None:
        """None if it exists only in the other process's memory."""
        if self.name in ("__main__", _SCRIPT):
            return self._load_script()
        if self.name in sys.modules or self.name in sources.files or self._is_importable():
            return importlib.import_module(self.name)
        # A test runner or a plugin loader may have imported it by its path.
        spec = spec_from_file_location(self.name, self.file) if self.file else None
        if not spec or not spec.loader:
            return None
        sys.modules[self.name] = module = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[self.name]
            raise
        return module

    def _is_importable(self) -> bool:
        importlib.invalidate_caches()
        try:
            spec = find_spec(self.name)
        except (ImportError, ValueError):
            return False
        return spec is not None and self.file in (None, spec.origin)

    def _load_script(self) -> ModuleType | None:
        before = sys.modules["__main__"]
        if getattr(before, "__file__", None) == self.file:
            return before
        if not self.file or not (path := Path(self.file)).is_file():
            return None
        tree = ast.parse(path.read_bytes(), path)
        if not any(map(_is_main_test, ast.walk(tree))):
            raise ConfigError(
                f"its process must import {path.name}, which would run all of that script "
                f"again. {_REMEDY}"
            )
        script = ModuleType(_SCRIPT)
        script.__file__, script.__package__ = self.file, self.package
        sys.modules["__main__"] = sys.modules[_SCRIPT] = script
        try:
            exec(compile(tree, path, "exec", dont_inherit=True), vars(script))
        except BaseException:
            sys.modules["__main__"] = sys.modules[_SCRIPT] = before
            raise
        return script


def _is_main_test(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and all(
        word in ast.unparse(node) for word in ("__name__", "'__main__'")
    )


class _RunBegun(BaseException):
    """Not an `Exception`, which the importing code might catch and carry on from."""


@contextmanager
def no_runs() -> Iterator[None]:
    """While a worker imports: a file that ran its pipeline then would start workers for ever."""
    from agentsandbox.runtime.run import Run

    def refuse(*_: Any, **__: Any) -> None:
        raise _RunBegun

    original = Run.__init__
    Run.__init__ = refuse  # type: ignore[method-assign]
    try:
        yield
    except _RunBegun:
        cause = "its process must import its file, which runs a pipeline on being imported."
        raise ConfigError(f"{cause} {_REMEDY}") from None
    finally:
        Run.__init__ = original  # type: ignore[method-assign]


def code_for(
    module: registry.ModuleType,
) -> tuple[dict[str, tuple[Path, bytes]], dict[str, object]]:
    """The texts that a worker must run, and for each a mark of its edition."""
    files = imported_files()
    marks = {name: edition_of(name) for name in (module.origin, *files)}
    for name, each in module.edition.family().items() if module.edition else ():
        if each.source.path.suffix == ".py":
            files[name], marks[name] = (each.source.path, each.source.text), each.spec
    return files, marks


def imported_files() -> dict[str, tuple[Path, bytes]]:
    """The files of every pipeline's `imports`, as this process ran them, by module name."""
    return {
        name: (path, source)
        for path, (name, source) in list(imports._files.items())
        if name != "__main__" and name in sys.modules
    }


def edition_of(name: str) -> object:
    """Something that is replaced whenever the Python module is run again."""
    return getattr(sys.modules.get(name), "__spec__", None)


class _Sources:
    """An import hook that gives a worker the parent's text of a file, whatever the disk holds."""

    def __init__(self) -> None:
        self.files: dict[str, tuple[Path, bytes]] = {}
        self.own: list[str] = []
        """The paths that the present step's pipelines list. The rest are other pipelines'."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.files:
            return None
        file = str(self.files[name][0])
        return spec_from_file_location(name, file, loader=_SourceLoader(name, file))

    def import_own(self) -> None:
        """For what one file defines and another registers."""
        own = {Path(path).resolve() for path in self.own}
        for name, (path, _) in self.files.items():
            if path in own:
                with suppress(Exception):
                    importlib.import_module(name)


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(sources.files[fullname][1], self.path, "exec", dont_inherit=True)


sources = _Sources()
