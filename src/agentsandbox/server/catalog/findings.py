"""What checking a text has found, in a form that an editor can place."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from agentsandbox.errors import Problem

Severity = Literal["error", "warning"]

_NODE = re.compile(r'node "(.*?)"[ :,]')


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Severity
    cause: str
    remedy: str = ""
    line: int | None = None
    node: str | None = None
    file: str | None = None
    """None for the text itself; else the pipeline that it nests, which `line` is in."""


def findings(problems: Iterable[Problem], severity: Severity, label: str) -> list[Finding]:
    """`label` is what the problems call the text."""
    return [
        Finding(
            severity,
            problem.cause,
            problem.remedy,
            problem.line,
            named[1] if (named := _NODE.match(problem.cause)) else None,
            None if problem.file == label else problem.file,
        )
        for problem in problems
    ]
