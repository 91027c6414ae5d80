"""Runs a definition's `imports`, which give the names of its types their meaning."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agentsandbox.definition import Definition, load
from agentsandbox.errors import PipelineError, Problem, did_you_mean
from agentsandbox.modules.imports import import_entry, importing
from agentsandbox.runtime.failures import user_traceback


@contextmanager
def imported(definition: Definition, allow: frozenset[str] | None) -> Iterator[None]:
    """In here, a type's name means what it does to that definition."""
    with importing:
        import_all(definition, allow)
        yield


def import_stored(source: Mapping[str, Any]) -> None:
    """Runs the `imports` of a stored program. Raises `PipelineError`."""
    if not source["imports"]:
        return
    file, folder = source["file"] and Path(source["file"]), Path(source["folder"])
    stub = {"imports": source["imports"], "modules": [{"id": "any", "type": "logger"}]}
    try:
        with importing:
            import_all(load(stub, file=file, folder=folder), None)
    except PipelineError:
        if folder.is_dir():
            raise
        raise folder_gone(folder) from None


def folder_gone(folder: Path) -> PipelineError:
    cause = f"the run's pipeline was in {folder}, and that folder is gone."
    remedy = (
        "Put it back, or name the file in its new place with --pipeline, which `resume` also takes."
    )
    return PipelineError(Problem(cause, remedy))


def import_all(definition: Definition, allow: frozenset[str] | None) -> None:
    if definition.provenance:
        _begin_served(definition)
    for position, entry in enumerate(definition.spec.imports):
        where = ("imports", position)
        if allow is not None:
            cause = 'a computed pipeline may not have "imports".'
            raise PipelineError(definition.problem(where, cause, "Import in the outer pipeline."))
        if entry.endswith(".py") and not (definition.folder / entry).is_file():
            beside = [file.name for file in definition.folder.glob("*.py")]
            remedy = did_you_mean(entry, beside, f"It was looked for in {definition.folder}.")
            raise PipelineError(definition.problem(where, f'there is no file "{entry}".', remedy))
        try:
            import_entry(entry, definition.folder)
        except (Exception, SystemExit) as error:
            cause = f'importing "{entry}" failed: {type(error).__name__}: {error}'
            remedy = user_traceback(error).rstrip().replace("\n", "\n  ")
            remedy = remedy or 'Install it, or name a file that ends in ".py".'
            raise PipelineError(definition.problem(where, cause, remedy)) from None


def _begin_served(definition: Definition) -> None:
    """Refuses the imports that are not granted before any has run, then runs the operator's."""
    from agentsandbox.runtime.trust.confining import check_import

    provenance = definition.provenance
    assert provenance
    if grants := provenance.grants:
        positions = range(len(definition.spec.imports))
        if found := [it for at in positions if (it := check_import(definition, at, grants))]:
            raise PipelineError(*found)
    import_stored({"imports": list(provenance.imports), "file": None, "folder": provenance.folder})
