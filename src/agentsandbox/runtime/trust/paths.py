"""Which files a definition may read and write."""

import os
from collections.abc import Iterable
from pathlib import Path

from agentsandbox.definition.provenance import Grants
from agentsandbox.errors import Problem

_CODE = (".py", ".pyc", ".pyw", ".pyd", ".pth", ".so")
_PIPELINES = (".yaml", ".yml")
_NEVER = "No option allows that."


def real(path: str | Path) -> Path:
    """With links and `..` followed. Unlike `Path.resolve`, it does not raise for a loop."""
    return Path(os.path.realpath(path))


def is_possible(path: str | Path) -> bool:
    try:
        return b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False


def objection(path: Path, writes: bool, grants: Grants, served: Path) -> Problem | None:
    """`served` is the server's folder. The cause goes on from "may not"."""
    if not is_possible(path):
        return Problem(f"use {str(path)!r:.80}, which cannot be a path.")
    target, verb = real(path), "write" if writes else "read"
    if _is_private(target, grants) or _is_private(path, grants):
        return Problem(f"{verb} {path}, where the server keeps secrets or runs.", _NEVER)
    roots = [it for it in map(Path, grants.write if writes else grants.read) if _in(target, it)]
    # Such as .git and .ssh, unless they are named themselves.
    if all(any(part[0] == "." for part in target.relative_to(it).parts) for it in roots):
        return Problem(f"{verb} {target}.", f"To allow it, serve with --allow-path {target}")
    # A write may replace a link, or follow it, so both ends count.
    if writes and (end := real(path.parent) / path.name) != target and end.name != "..":
        inside = any(_in(end, Path(it)) for it in grants.write)
        if not inside or _is_run(end, grants, served):
            return Problem(f"write {path}, which is a link.", "Name the file that it leads to.")
    if writes and _is_run(target, grants, served):
        remedy = f"{_NEVER} Write data into a folder of its own, and not as Python or YAML."
        return Problem(f"write {target}, since the server may run what is there.", remedy)
    return None


def _in(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder)


def _folded(path: str | Path) -> Path:
    """What is forbidden stays so on a disk that ignores case, or dots and spaces at the end."""
    return Path(str(path).casefold().rstrip(". ") or path)


def _overlaps(path: Path, others: Iterable[str | Path]) -> bool:
    """A folder stands for all that is in it."""
    path = _folded(path)
    return any(_in(path, other) or _in(other, path) for other in map(_folded, others))


def _is_private(path: Path, grants: Grants) -> bool:
    path = _folded(os.path.normpath(path))
    if path.name.startswith(".env") or ".agentsandbox" in path.parts:
        return True
    # The sandbox, which alone takes a whole folder, hides that one by itself.
    return _overlaps(path, (it for it in grants.private if ".agentsandbox" not in Path(it).parts))


def _is_run(path: Path, grants: Grants, served: Path) -> bool:
    folded, served = _folded(path), _folded(served)
    if folded.suffix in _CODE or _in(served, folded) or _overlaps(path, grants.fixed):
        return True
    if folded.suffix == ".json":
        return folded.parent == served
    return _in(folded, served) and folded.suffix in _PIPELINES
