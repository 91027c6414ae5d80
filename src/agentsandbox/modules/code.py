"""The code of a process that stays up: loaded once, and replaced only whole and on request."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agentsandbox.modules import imports
from agentsandbox.modules.editions import Edition
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.sources import Source, digest_of_sources, locate, read_sources


@dataclass(frozen=True, slots=True)
class Entry:
    """A file or a package of the user's own that is listed as an import."""

    name: str
    path: Path
    roots: frozenset[Path]
    written: str

    @classmethod
    def of(cls, entry: str, folder: Path) -> "Entry | None":
        """None for an installed package."""
        if not entry.endswith(".py"):
            roots = frozenset([folder.resolve()])
            return cls(entry, path, roots, entry) if (path := locate(entry, roots)) else None
        path = (folder / entry).resolve()
        roots = frozenset([folder.resolve(), path.parent])
        return cls(imports.name_of(path), path, roots, str(path))

    def read(self) -> dict[str, Source]:
        return read_sources(self.name, self.path, self.roots)


class Code:
    """There is one, `code`, since a process has one `sys.modules`."""

    def __init__(self) -> None:
        self.failures: dict[Path, BaseException] = {}
        """The files whose last edit could not be loaded, and whose earlier text is in use."""
        self.generation = 0
        """Rises whenever code is replaced."""
        self._entries: dict[str, Entry] = {}
        self._editions: dict[str, Edition] = {}
        self._users = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        """Meanwhile, whatever is imported for a pipeline changes only through `reload`."""
        self._users += 1
        imports.loader = self._require
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                imports.loader = None
                self._forget()

    @property
    def folders(self) -> set[Path]:
        return {root for entry in self._entries.values() for root in entry.roots}

    @property
    def files(self) -> set[Path]:
        return {it.source.path for it in self._editions.values() if it.source.path.suffix == ".py"}

    def entries_for(self, editions: Iterable[Edition | None]) -> list[str]:
        """Imports that would bring these in, as they can be written in any folder."""
        found = set()
        for wanted in filter(None, editions):
            entries = sorted(self._entries.values(), key=lambda it: it.name != wanted.name)
            having = (it for it in entries if wanted.name in self._editions[it.name].family())
            found |= {it.written for it in islice(having, 1)}
        return sorted(found)

    def reload(self) -> bool:
        """Runs the files that have changed, and those that import them. Says if there were any."""
        with imports.importing:
            importlib.invalidate_caches()
            before, self.failures = self.generation, {}
            # The entries that share a helper take its edit together, or not at all.
            kept: dict[str, Source] = {}
            # A pipeline that still lists a file which is gone says so.
            entries = [it for it in self._entries.values() if it.path.exists()]
            while entries:
                try:
                    self._replace(entries, kept)
                    break
                except _Failed as failed:
                    self.failures.setdefault(failed.entry.path, failed.error)
                    if failed.entry not in entries:
                        break
                    entries.remove(failed.entry)
                    kept |= self._sources_in_use(failed.entry)
            return self.generation != before

    def digest(self, entries: Iterable[str], folder: Path) -> str:
        """Of the code that these imports stand for in this process."""
        sources: dict[str, Source] = {}
        for entry in filter(None, (Entry.of(each, folder) for each in entries)):
            with suppress(OSError):
                sources |= self._sources_in_use(entry) or entry.read()
        return digest_of_sources(sources)

    def _sources_in_use(self, entry: Entry) -> dict[str, Source]:
        edition = self._editions.get(entry.name)
        return {name: it.source for name, it in edition.family().items()} if edition else {}

    def _require(self, written: str, folder: Path) -> str | None:
        with imports.importing:
            if not (entry := Entry.of(written, folder)) or entry.name == "__main__":
                return None
            if entry.name not in self._entries:
                try:
                    self._replace([entry], {name: it.source for name, it in self._editions.items()})
                except _Failed as failed:
                    raise failed.error from None
                self._entries[entry.name] = entry
            return entry.name

    def _replace(self, entries: list[Entry], kept: Mapping[str, Source]) -> None:
        """Loads the entries as they are on disk, apart from `kept`. A failure changes nothing."""
        old, modules, files = self._editions, dict(sys.modules), dict(imports._files)
        entry, sources, new = entries[0], dict[str, Source](), dict[str, Edition]()
        try:
            with ModuleRegistry.all_or_nothing():
                for entry in entries:
                    sources |= {name: kept.get(name, it) for name, it in entry.read().items()}
                stale = _stale(old, sources)
                sources = {name: it.source for name, it in old.items()} | sources
                for entry in entries:
                    _add(new, entry.name, sources, old.keys() - stale)
                for name in stale:
                    _add(new, name, sources, old.keys() - stale)
                self._switch(stale, new)
                for entry in dict.fromkeys([*self._entries.values(), *entries]):
                    self._editions[entry.name].load()
                    imports._files[entry.path] = entry.name, sources[entry.name].text
        except (Exception, SystemExit) as error:
            self._switch_back(old, new, modules)
            imports._files.clear()
            imports._files.update(files)
            raise _Failed(entry, error) from None
        self.generation += bool(stale)

    def _switch(self, stale: set[str], new: dict[str, Edition]) -> None:
        for name in stale:
            self._editions[name].current = False
            ModuleRegistry.withdraw(name, self._editions[name])
            sys.modules.pop(name, None)
        self._editions = self._editions | new
        for name, edition in new.items():
            edition.uses = {each: self._editions[each] for each in edition.source.uses}
            if (module := sys.modules.get(name)) and _is_from(module, edition.source):
                edition.borrow(module)

    def _switch_back(
        self, old: dict[str, Edition], new: dict[str, Edition], modules: Mapping[str, object]
    ) -> None:
        self._editions = old
        for name, edition in new.items():
            edition.current = False
            sys.modules.pop(name, None)
            if name in modules:
                sys.modules[name] = modules[name]  # type: ignore[assignment]
            if name in old:
                old[name].current = True

    def _forget(self) -> None:
        with imports.importing:
            for name, edition in self._editions.items():
                if not edition.borrowed:
                    edition.current = False
                    ModuleRegistry.withdraw(name, edition)
                    sys.modules.pop(name, None)
                    imports._files.pop(edition.source.path, None)
            self._entries, self._editions, self.failures = {}, {}, {}


class _Failed(Exception):
    def __init__(self, entry: Entry, error: BaseException) -> None:
        self.entry, self.error = entry, error


def _stale(old: Mapping[str, Edition], sources: Mapping[str, Source]) -> set[str]:
    """A package goes as a whole, since it holds its modules as attributes."""
    stale = {name for name in old.keys() & sources.keys() if old[name].source != sources[name]}
    while True:
        tops = {name.partition(".")[0] for name in stale}
        more = {
            name
            for name, edition in old.items()
            if name.partition(".")[0] in tops or edition.source.uses & stale
        }
        if more == stale:
            return stale
        stale = more


def _add(new: dict[str, Edition], name: str, sources: Mapping[str, Source], kept: set[str]) -> None:
    if name not in new and name not in kept:
        new[name] = Edition(name, sources[name])
        for each in sources[name].uses:
            _add(new, each, sources, kept)


def _is_from(module: object, source: Source) -> bool:
    file = getattr(module, "__file__", None)
    return Path(file).resolve() == source.path if file else source.path.is_dir()


code = Code()
