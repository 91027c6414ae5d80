"""From text to jinja2's syntax tree, with hints for the habits of other languages."""

import re
from functools import cache

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser

from agentsandbox.templates.faults import Fault

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_STRING_OR_BRACE = re.compile(rf"{_STRING}|[{{}}]", re.DOTALL)
_OPENING_OR_QUOTE = re.compile(r"""\{\{|\\.|['"]""", re.DOTALL)
_TAG = re.compile(r"\{[{%](.*?)(?:[%}]\}|\Z)", re.DOTALL)

_LITERAL = "To keep braces as text, put them between `{% raw %}` and `{% endraw %}`."
_HINTS = (
    (r"[“”‘’]", "Use straight quotes (\" or '), not curly ones."),
    (r"[（），：＜＞＝！｜]", "Use ASCII punctuation, not the full-width forms."),
    (r"&&", "Write `and` for `&&`."),
    (r"\|\|", "Write `or` for `||`."),
    (r"[=!]==", "Write `==` or `!=`."),
    (r"=>|=<|<>", "Write `>=`, `<=` or `!=`."),
    (r"!(?!=)", "Write `not` for `!`."),
    (r"\?[?.]", "For a value that may be absent, write `a.b | default(...)`."),
    (r"\?.*:", "Write `a if condition else b`."),
    (r"\b(AND|OR|NOT)\b", "Write `and`, `or` and `not` in lower case."),
    (r"\bcontains\b", "Write `item in value`."),
    (r"\{\{", "Inside a tag, write names without `{{ }}`."),
    (r"^(?![-+]?\s*(set|with)\b).*(?<![=!<>])=(?!=)", "Write `==` to compare."),
    (r"\S\s+for\s.+\sin\s", "For a comprehension, use the filters `map` and `select`."),
)


@cache
def _environment(newline: str) -> Environment:
    return Environment(
        keep_trailing_newline=True, newline_sequence="\r\n" if newline == "\r\n" else "\n"
    )


def parse_text(source: str) -> list[nodes.Node]:
    # jinja2 rewrites every line ending to one kind, so tell it which kind the text has.
    environment = _environment("\r\n" if "\r\n" in source else "\n")
    try:
        return environment.parse(source).body
    except TemplateSyntaxError as error:
        unclosed_comment = "comment" in (error.message or "")
        tags = [] if unclosed_comment else _TAG.findall(source)
        raise _syntax_fault(error, tags, _LITERAL) from None


def parse_expression(source: str) -> nodes.Expr:
    """Parse a condition or a `for_each`, where `{{ }}` is optional and acts as parentheses."""
    if not source.strip():
        raise Fault("there is no expression", "Fill it in. A condition is like `score > 0.5`.")
    code = _without_braces(source)
    try:
        parser = Parser(_environment("\n"), code, state="variable")
        expression = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected {parser.stream.current.value!r}")
    except TemplateSyntaxError as error:
        remedy = 'Write one expression, such as `score > 0.7 and label == "urgent"`.'
        raise _syntax_fault(error, [code], remedy) from None
    return expression


def _syntax_fault(error: TemplateSyntaxError, tags: list[str], otherwise: str) -> Fault:
    # Quoted text and keyword arguments hold signs that are no mistake.
    code = [re.sub(rf"{_STRING}|(?<=[(,])\s*\w+=(?!=)", '""', tag) for tag in tags]
    hints = (hint for habit, hint in _HINTS if any(re.search(habit, tag) for tag in code))
    message = re.sub(r" at \d+$", "", error.message or "").rstrip(".")[:200]
    message = message.replace("'end of print statement'", "'}}'")
    message = message.replace("'end of statement block'", "'%}'")
    return Fault(f"the syntax is wrong: {message}", next(hints, otherwise), error.lineno)


def _without_braces(source: str) -> str:
    """Rewrite `{{ a }} > 1` as `(a) > 1`, and `"x-{{ a }}"` as `("x-" ~ (a) ~ "")`."""
    pieces: list[str] = []
    quote = ""
    quoted_from = position = 0
    while found := _OPENING_OR_QUOTE.search(source, position):
        token = found[0]
        pieces.append(source[position : found.start()])
        position = found.end()
        if token == "{{":
            if not quote and source[: found.start()].rstrip().endswith("}}"):
                raise Fault("two values stand side by side", "Put an operator between them.")
            inner, position = _inner_expression(source, position)
            pieces.append(f"{quote} ~ ({inner}) ~ {quote}" if quote else f"({inner})")
        elif token == quote:
            if len(pieces) > quoted_from + 2:
                pieces[quoted_from], token = f"({quote}", f"{quote})"
            pieces.append(token)
            quote = ""
        else:
            if not quote and token in ("'", '"'):
                quote, quoted_from = token, len(pieces)
            pieces.append(token)
    return "".join(pieces) + source[position:]


def _inner_expression(source: str, start: int) -> tuple[str, int]:
    """What stands between the `{{` before `start` and its `}}`, and the position after that."""
    depth = 0
    for found in _STRING_OR_BRACE.finditer(source, start):
        if depth == 0 and source.startswith("}}", found.start()):
            inner = re.sub(r"^-\s|-$", "", source[start : found.start()])
            if not inner.strip():
                raise Fault("`{{ }}` is empty")
            return inner, found.start() + 2
        depth += {"{": 1, "}": -1}.get(found[0], 0)
    raise Fault("a `{{` is never closed", "Add `}}`.")
