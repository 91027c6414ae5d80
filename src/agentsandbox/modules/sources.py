"""Reads a Python file together with the helper files that it imports, and runs none of them."""

import ast
import hashlib
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    """A folder, for a package with no `__init__.py`."""
    text: bytes
    uses: frozenset[str]
    """The helpers that it imports anywhere, also inside functions."""

    @property
    def package_folder(self) -> Path | None:
        if self.path.name == "__init__.py":
            return self.path.parent
        return None if self.path.suffix == ".py" else self.path


def read_sources(name: str, path: Path, roots: Collection[Path]) -> dict[str, Source]:
    """By module name. A helper is whatever Python would find directly in one of `roots`."""
    sources: dict[str, Source] = {}
    pending = {name: path} | _helpers([name.rpartition(".")[0]], roots)
    while pending:
        name, path = pending.popitem()
        text = path.read_bytes() if path.suffix == ".py" else b""
        is_package = Source(path, text, frozenset()).package_folder
        package = name if is_package else name.rpartition(".")[0]
        found = _helpers([package, *_imported(text, package)], roots)
        sources[name] = Source(path, text, frozenset(found))
        pending |= {other: found[other] for other in found if other not in sources}
    return sources


def locate(name: str, roots: Collection[Path]) -> Path | None:
    """None unless the module is in one of `roots`, and nothing installed has its name."""
    top, *rest = name.split(".")
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "agentsandbox":
        return None
    search = list(dict.fromkeys([*sys.path, *map(str, roots)]))
    if not (spec := PathFinder.find_spec(top, search)):
        return None
    places = [spec.origin] if spec.origin and not spec.submodule_search_locations else []
    places += spec.submodule_search_locations or ()
    for root in (Path(place).resolve().parent for place in places):
        if root in roots:
            base = root.joinpath(top, *rest)
            files = base / "__init__.py", base.with_suffix(".py")
            return next(filter(Path.is_file, files), base if base.is_dir() else None)
    return None


def digest_of_sources(sources: Mapping[str, Source]) -> str:
    """The same wherever the files are kept."""
    each = sorted(hashlib.sha256(source.text).digest() for source in sources.values())
    return hashlib.sha256(b"".join(each)).hexdigest()[:24]


def lineage(name: str) -> Iterator[str]:
    """`a`, `a.b` and `a.b.c`, for the last."""
    parts = name.split(".")
    return (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _helpers(names: Iterable[str], roots: Collection[Path]) -> dict[str, Path]:
    wanted = {each for name in names if name for each in lineage(name)}
    return {name: path for name in wanted if (path := locate(name, roots))}


@lru_cache(maxsize=256)
def _imported(text: bytes, package: str) -> tuple[str, ...]:
    """With `a.b` for `from a import b`, which may or may not be a module."""
    names: list[str] = []
    # Whoever runs the file reports that it cannot be parsed.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return tuple(names)
