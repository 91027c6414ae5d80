"""Imports the Python files and packages that a pipeline lists."""

import hashlib
import importlib
import sys
import threading
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from agentsandbox.modules.registry import ModuleRegistry

_files: dict[Path, tuple[str, bytes]] = {}
"""The name that each file has as a Python module, and its content when it was run."""

importing = threading.RLock()
"""Importing changes which module has a name, so it and the look-ups after it must not be split."""

loader: Callable[[str, Path], str | None] | None = None
"""While code is held, it imports the user's own entries, and gives their module names."""


def import_entry(entry: str, folder: Path) -> None:
    """Runs a file beside the pipeline, again if it has changed, or imports a package."""
    _search_also(folder)
    if path := entry.endswith(".py") and (folder / entry).resolve():
        _search_also(path.parent)
    if not (name := loader and loader(entry, folder)):
        if not path:
            importlib.import_module(entry)
            return
        source = path.read_bytes()
        name, known = _files.get(path) or _name_for(path, source)
        if known != source or name not in sys.modules:
            _run(name, path, source)
        _files[path] = (name, source)
    # Two projects in one process may each have a module of one name.
    ModuleRegistry.reinstate(name, {other for other, _ in _files.values()})


def name_of(path: Path) -> str:
    """The name that a file has, or would get, as a Python module."""
    return (_files.get(path) or _name_for(path, b""))[0]


def _search_also(folder: Path) -> None:
    """Last in the path, so that a user's `email.py` cannot hide the standard library's."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _name_for(path: Path, source: bytes) -> tuple[str, bytes]:
    for name in (path.stem, "__main__"):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file).resolve() == path:
            return name, source
    name = path.stem
    found = name.isidentifier() and name not in sys.modules and importlib.util.find_spec(name)
    if not found or not found.origin or Path(found.origin).resolve() != path:
        name = f"{name.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    return name, b""


def _run(name: str, path: Path, source: bytes) -> None:
    spec = spec_from_file_location(name, path)
    assert spec
    sys.modules[name] = module = module_from_spec(spec)
    try:
        # Not the loader: its cache of bytecode misses an edit made within the same second.
        exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
