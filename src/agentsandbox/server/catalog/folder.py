"""The pipelines in the folder that is served."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from agentsandbox.definition.document import MAX_BYTES
from agentsandbox.definition.reading import parse, read_text
from agentsandbox.errors import PipelineError, Problem
from agentsandbox.runtime.references import is_offered, name_in

_LIKE_A_PIPELINE = re.compile(rb"""(^|[{,]\s*)modules\s*:|["']modules["']\s*:""", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    name: str
    text: str


@dataclass(slots=True)
class Scan:
    files: dict[str, File] = field(default_factory=dict)
    """By the name of the pipeline."""
    problems: dict[Path, list[Problem]] = field(default_factory=dict)


def scan(folder: Path, known: set[Path]) -> Scan:
    """A file of `known` has been a pipeline, so if it is none now, it is broken."""
    found = Scan()
    for path in sorted(folder.iterdir()):
        try:
            if not is_offered(path) or not (file := _read(path, path in known)):
                continue
            if (first := found.files.setdefault(file.name, file)) is not file:
                if path in known:
                    found.files[file.name], file, first = file, first, file
                cause = f'the name "{file.name}" is taken by {first.path.name}.'
                found.problems[file.path] = [Problem(cause, "Change it.", str(file.path))]
        except PipelineError as error:
            found.problems[path] = list(error.problems)
    return found


def _read(path: Path, known: bool) -> File | None:
    """None for other YAML, such as a Compose file, even if our reader would refuse it."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = f"the file cannot be read: {error.strerror}."
        raise PipelineError(Problem(cause, "Check its permissions.", str(path))) from None
    # Without marks and zeros, so that a file in UTF-16 is reported too.
    letters = content.translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    if not known and b"modules" not in letters:
        return None
    try:
        document = parse(read_text(path), str(path))
    except PipelineError:
        if known or _LIKE_A_PIPELINE.search(letters):
            raise
        return None
    if not known and not (isinstance(document.value, dict) and "modules" in document.value):
        return None
    return File(path, name_in(document, path), content.decode(errors="replace"))
