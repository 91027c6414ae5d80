"""Finds `env.NAME` and `secrets.NAME` in a template's text, without compiling it."""

import re
from typing import NamedTuple

_READ = (
    r"""(?<![\w.'"])(env|secrets)\s*"""
    r"""(?:\.(?!get\()(\w+)|(?:\.get\(|\[)\s*["']([\w.-]+)["']\s*[]),])"""
)
_PLAIN = rf"\{{\{{\s*{_READ}\s*\}}\}}"


class Variable(NamedTuple):
    holder: str
    """`env` or `secrets`."""
    name: str


def variables_in(text: str) -> list[Variable]:
    """Those whose name is written out: `env.A`, `env["A"]` or `env.get("A", ...)`."""
    return _found(_READ, text)


def plain_variable(text: str) -> Variable | None:
    """The variable, if the text is `{{ env.A }}` or the like, and nothing else."""
    return variables_in(text)[0] if re.fullmatch(_PLAIN, text) else None


def split_plain_variables(text: str, instead: str) -> tuple[str, list[Variable]]:
    """The text with `instead` for each such tag, and their variables.

    A tag with a filter or a default stays, as it may give something else.
    """
    return re.sub(_PLAIN, instead, text), _found(_PLAIN, text)


def _found(pattern: str, text: str) -> list[Variable]:
    return [Variable(holder, a or b) for holder, a, b in re.findall(pattern, text)]
