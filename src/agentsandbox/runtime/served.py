"""What the servers in this process offer to the runs that are taken up in it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from agentsandbox.definition import Definition
from agentsandbox.definition.provenance import Provenance
from agentsandbox.errors import PipelineError, Problem
from agentsandbox.values import encode
from agentsandbox.values.classes import earlier_modules

if TYPE_CHECKING:
    from agentsandbox.modules.editions import Edition
    from agentsandbox.runtime.library import Library

libraries: "WeakValueDictionary[bytes, Library]" = WeakValueDictionary()
"""By `identity`. Each is bound to the code that it was compiled with, which may be gone since."""

_finders: list[tuple[str, Callable[[str], Definition]]] = []
"""Each folder that is served, with the way to its stored definitions."""


@contextmanager
def serving(folder: str, find: Callable[[str], Definition]) -> Iterator[None]:
    _finders.append((folder, find))
    try:
        yield
    finally:
        _finders.remove((folder, find))
        if not _finders:
            libraries.clear()


@contextmanager
def classes_of(editions: Iterable["Edition | None"]) -> Iterator[None]:
    """Meanwhile, stored values come back as the classes that this code has."""
    family = {name: it for each in set(editions) if each for name, it in each.family().items()}
    token = earlier_modules.set({name: it.module for name, it in family.items()})
    try:
        yield
    finally:
        earlier_modules.reset(token)


def identity(sources: Mapping[str, Any]) -> bytes:
    """Of the definitions, their grants and their code."""
    return hashlib.sha256(encode(dict(sources))).digest()


def stored_definition(name: str, provenance: Provenance) -> Definition:
    """Raises `PipelineError`."""
    here = (find for folder, find in _finders if folder == provenance.folder)
    if find := provenance.find or next(here, None):
        return find(name)
    # A file of that name may be older than what has been saved since.
    cause = f'"{name}" is chosen during the run, so only a server can look it up.'
    raise PipelineError(Problem(cause, "Retry the run through the server."))
