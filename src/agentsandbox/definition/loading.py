"""The one way in for a pipeline, whether it is a file, a dict or built in Python."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentsandbox.definition.document import MAX_NODES, Document, Where, private_copy
from agentsandbox.definition.links import missing_targets
from agentsandbox.definition.model import PipelineSpec
from agentsandbox.definition.reading import parse, read_text
from agentsandbox.definition.scalars import show
from agentsandbox.definition.shape import holds_names, read_pipeline
from agentsandbox.errors import PipelineError, Problem

if TYPE_CHECKING:
    from agentsandbox.definition.builder import Pipeline
    from agentsandbox.definition.provenance import Provenance

_VERY_MANY = 500_000
_have_aged = False


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    """A pipeline whose shape is right and whose edges all lead somewhere."""

    spec: PipelineSpec = field(repr=False)
    file: Path | None
    """Absolute."""
    folder: Path
    """Where its relative paths start: the file's folder, else the working directory at loading."""
    document: Document = field(repr=False)
    provenance: "Provenance | None" = field(default=None, repr=False)
    """Only a server's definitions have one. Whatever is made from a definition must keep it."""

    @property
    def data(self) -> dict[str, Any]:
        """The plain dict as written, with text fields as text. It shares values with `spec`."""
        data: dict[str, Any] = self.document.value
        return data

    def problem(self, where: Where, cause: str, remedy: str = "") -> Problem:
        """A problem in this file, on the line of the deepest part of `where` that exists."""
        return self.document.problem(where, cause, remedy)

    def typed_text(self, where: Where) -> str | None:
        """The scalar at `where` as typed: "007" for 7. None for null, and for a dict's numbers."""
        value = self.document.at(where)
        return value if isinstance(value, str) else self.document.spellings.get(where)

    def with_text(self, places: Iterable[Where]) -> "Definition":
        """This definition with the scalars at `places` as typed text, in `data` and in `spec`.

        `data` holds no spellings, so this is how they survive being stored with a run.
        """
        old = self.document
        spelled = [where for where in places if where in old.spellings]
        if not spelled:
            return self
        new = Document(private_copy(old.value), old.name, old.lines, old.spellings)
        for where in spelled:
            new.at(where[:-1])[where[-1]] = old.spellings[where]
        return define(new, self.file, self.folder, self.provenance)


def load(
    source: "str | PathLike[str] | Mapping[str, Any] | Pipeline | Definition",
    *,
    file: Path | None = None,
    folder: Path | None = None,
) -> Definition:
    """Read and check a pipeline. Raises `PipelineError` with every mistake found.

    `file` and `folder` say where a pipeline that is not read from its file belongs.
    """
    name = fspath(file) if file else None
    with collector_paused():
        if isinstance(source, Definition):
            if not file and not folder:
                return source
            return define(source.document, file or source.file, folder, source.provenance)
        if isinstance(source, str | PathLike):
            document = parse(read_text(source), fspath(source), holds_names)
            return define(document, file or Path(source), folder)
        if isinstance(source, Mapping):
            return define(Document(private_copy(source), name), file, folder)
        if hasattr(source, "to_document"):
            return define(source.to_document(), file or source.file, folder)
    cause = f"a pipeline cannot be loaded from {show(source)}."
    raise PipelineError(Problem(cause, 'Give a path, a dict with "modules", or a Pipeline.'))


def reload(data: dict[str, Any], file: Path | None, folder: Path) -> Definition:
    """The definition that once had this `data`, which the caller gives up."""
    with collector_paused():
        return define(Document(data, fspath(file) if file else None, checked=True), file, folder)


def define(
    document: Document,
    file: Path | None,
    folder: Path | None,
    provenance: "Provenance | None" = None,
) -> Definition:
    """Check a document that the caller gives up."""
    if not document.checked and _nodes_in(document.value) > MAX_NODES:
        cause = f"the pipeline has more than {MAX_NODES:,} nodes."
        remedy = 'Repeat a node with "for_each" or a loop, in place of writing it out each time.'
        raise PipelineError(document.problem(("modules",), cause, remedy))
    file = Path(file).resolve() if file else None
    folder = Path(folder).resolve() if folder else file.parent if file else Path.cwd()
    spec = read_pipeline(document, file.stem if file else "pipeline", folder)
    definition = Definition(spec, file, folder, document, provenance)
    missing = [] if document.checked else missing_targets(definition)
    # A mistake under an anchor is met once for each alias.
    problems = dict.fromkeys(document.problems + missing)
    if problems:
        raise PipelineError(*sorted(problems, key=lambda problem: problem.line or 0))
    return definition


def _nodes_in(written: Any) -> int:
    """Of a pipeline or a node whose shape is yet to be checked."""
    nodes = written.get("modules") if type(written) is dict else None
    if not isinstance(nodes, list | tuple):
        return 0
    return len(nodes) + sum([_nodes_in(n) for n in nodes if type(n) is dict and "modules" in n])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes many objects and no garbage; searching them doubles its time."""
    # Only then, or a thread that overlaps another's pause could leave it off for good.
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            _age_a_large_load()
            gc.enable()


def _age_a_large_load() -> None:
    """Moves all objects to the oldest generation, sparing the two searches on the way there.

    Only once, since the collector does not count them towards its next full search. And not if the
    application has frozen objects, which this would thaw.
    """
    global _have_aged
    if not _have_aged and gc.get_count()[0] > _VERY_MANY and not gc.get_freeze_count():
        _have_aged = True
        gc.freeze()
        gc.unfreeze()
