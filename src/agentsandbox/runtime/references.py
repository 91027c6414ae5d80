"""How a pipeline is named: by a node that nests it, on a command line, or in a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentsandbox.definition import parse_document, read_document
from agentsandbox.definition.document import Document
from agentsandbox.errors import PipelineError, Problem, did_you_mean

_WAYS = ("file", "name", "definition")

_SUFFIXES = (".yaml", ".yml", ".json")


def way_of(config: Mapping[str, Any]) -> str:
    ways = [way for way in _WAYS if config.get(way) is not None]
    if len(ways) != 1:
        cause = 'a "pipeline" needs exactly one of "file", "name" and "definition".'
        raise PipelineError(Problem(cause, "For example, write config: {file: other.yaml}."))
    if ways == ["definition"] and config.get("allow") is None:
        remedy = "List the module types that it may use, such as allow: [logger, set]."
        raise PipelineError(Problem('a "definition" needs "allow".', remedy))
    return ways[0]


def as_mapping(value: Any) -> Mapping[str, Any]:
    if isinstance(value, str):
        value = parse_document(value, "the definition")
    return value if isinstance(value, Mapping) else {"modules": value}


def is_pipeline_file(word: str) -> bool:
    return word.lower().endswith(_SUFFIXES)


def is_offered(file: Path) -> bool:
    """Whether a folder that is served offers a file of this name. Tests are not pipelines."""
    hidden, test = file.name.startswith("."), file.stem.lower().endswith(".test")
    return is_pipeline_file(file.name) and not (hidden or test)


def name_in(document: Document, file: Path) -> str:
    """The pipeline's name, without loading it."""
    name = document.as_text(document.at(("name",)), ("name",))
    return name if name and isinstance(name, str) else file.stem


def as_typed(file: Path) -> Path:
    """The path that errors show."""
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def file_named(name: str, folder: Path) -> Path:
    files: dict[str, list[Path]] = {}
    for file in sorted(file for file in folder.iterdir() if file.suffix in _SUFFIXES):
        try:
            data = read_document(file)
        except PipelineError:
            data = {"modules": None}
        if isinstance(data, dict) and "modules" in data:
            files.setdefault(str(data.get("name") or file.stem), []).append(file)
    if len(files.get(name, ())) == 1:
        return files[name][0]
    if name in files:
        both = " and ".join(file.name for file in files[name])
        raise PipelineError(Problem(f'{both} have the name "{name}".', 'Choose one with "file".'))
    remedy = did_you_mean(name, files, 'Put its file there, or give its path as "file".')
    raise PipelineError(Problem(f'no pipeline in {folder} is named "{name}".', remedy))
