"""Finds `env.NAME` and `secrets.NAME` in a template's text, without compiling it."""

import re
from typing import NamedTuple

_HOLDER, _LOOKUP = r"(env|secrets)\s*", r"(?:\.get\(|\[)"
_READ = rf"""(?<![\w.'"]){_HOLDER}(?:\.(?!get\()(\w+)|{_LOOKUP}\s*["']([\w.-]+)["']\s*[]),])"""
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


def with_any_name(text: str) -> str:
    """Makes `env[name]` plain too, for a caller who need not know which variable is read."""
    return re.sub(rf"(\{{\{{\s*{_HOLDER}{_LOOKUP})[^]),{{}}]*", r"\1'_'", text)


def _found(pattern: str, text: str) -> list[Variable]:
    return [Variable(holder, a or b) for holder, a, b in re.findall(pattern, text)]
