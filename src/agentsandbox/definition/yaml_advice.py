"""Names the likely mistake behind a YAML parser's complaint."""

import re

from yaml import MarkedYAMLError

from agentsandbox.definition.document import too_deep
from agentsandbox.errors import Problem, code_fence

_TEMPLATE = r"\{\{.*?\}\}|\{%.*?%\}"
_HAS_TEMPLATE = re.compile(_TEMPLATE)
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
_WHOLLY_QUOTED = re.compile(_QUOTED)
_LEAD = re.compile(rf"""\s*(?:-\s+)*(?:(?:{_QUOTED}|[^\s"'{{\[#][^:#{{]*):\s+)?(?:&\S+\s+)?""")
_BLOCK_VALUE = re.compile(rf"(?:{_QUOTED})?(?:{_TEMPLATE}|(?!\s#).)*+")
_FLOW_VALUE = re.compile(
    rf"#.*|(?:{_QUOTED}|{_TEMPLATE}|[^][{{}},:\s])(?:{_TEMPLATE}|(?!:\s|\s#)[^][{{}},])*+"
)
_INDEXED = re.compile(r"[\w.]{1,60}\[[^\]]{0,60}\]+\??")
# The patterns can take quadratic time, and nobody wants a longer line shown back.
_LONGEST_LINE = 2000


def quote_templates(lines: list[str], index: int) -> str:
    """A line with quotes around each value whose template would be misread without them."""
    line = lines[index]
    if len(line) > _LONGEST_LINE or not _HAS_TEMPLATE.search(line) or "“{" in line:
        return line
    start = lead.end() if (lead := _LEAD.match(line)) else 0
    rest = line[start:]
    opens_flow = rest.startswith(("[", "{")) and not _HAS_TEMPLATE.match(rest)
    continues_flow = index > 0 and lines[index - 1].rstrip().endswith((",", "[", "{"))
    if opens_flow or continues_flow:
        return line[:start] + _FLOW_VALUE.sub(_quote, rest)
    if rest.startswith(("{", '"', "'")) or ": " in rest:
        return line[:start] + _BLOCK_VALUE.sub(_quote, rest, count=1)
    return line


def _quote(match: re.Match[str]) -> str:
    value = match[0].rstrip()
    if value.startswith("#") or _WHOLLY_QUOTED.fullmatch(value) or not _HAS_TEMPLATE.search(value):
        return match[0]
    space = match[0][len(value) :]
    if '"' in value or "\\" in value:
        return "'" + value.replace("'", "''") + "'" + space
    return f'"{value}"{space}'


def suspect_lines(error: MarkedYAMLError, lines: list[str]) -> list[int]:
    """Where the parser stopped, then where the thing that it was reading began."""
    marks = (error.problem_mark, error.context_mark)
    return [min(mark.line, len(lines) - 1) for mark in marks if mark]


def unquoted_template(quoted_line: str, name: str, line: int) -> Problem:
    cause = "a template is not in quotes, so YAML reads its braces as a mapping."
    example = quoted_line.strip() if len(quoted_line) <= _LONGEST_LINE else '"{{ x }}"'
    return Problem(cause, f"Quote the whole value: {example}", name, line)


def curly_quotes(name: str, line: int) -> Problem:
    remedy = "Use straight quotes (\" or '). To keep the curly ones, put straight ones around them."
    return Problem("a value is in curly quotes, which are not quotes to YAML.", remedy, name, line)


def explain(error: MarkedYAMLError, lines: list[str], name: str) -> Problem:
    """The problem to report for a syntax error."""
    suspects = suspect_lines(error, lines) or [0]
    stopped, began = suspects[0], suspects[-1]
    said = f"{error.context or ''} {error.problem or ''}"
    if "nesting" in said:
        return too_deep(name, stopped + 1)
    if re.match(r"[ -]*\t", lines[stopped]):
        return Problem("this line is indented with a tab.", "Use spaces.", name, stopped + 1)
    if lines[stopped].lstrip().startswith("```"):
        return code_fence(name, stopped + 1)
    for index in range(max(min(began, stopped - 1), 0), stopped + 1):
        if re.match(r"[\s-]*\w+:\u00a0|[ -]*\u00a0", lines[index]):
            cause = "this line has a no-break space, as text copied from a web page often does."
            return Problem(cause, "Type its spaces again.", name, index + 1)
    if re.search(r"[:\[,-]\s*[“‘]", lines[stopped]):
        return curly_quotes(name, stopped + 1)
    for index in (stopped, began, max(stopped - 1, 0)):
        if re.match(r"[\s-]*\w+：", lines[index]):
            cause = 'a key ends with the full-width colon "：".'
            return Problem(cause, 'Write ": ", a plain colon and a space.', name, index + 1)

    index = stopped
    if "single document" in said:
        cause, remedy = "a second document starts here.", 'Remove the "---", or split the file.'
    elif "duplicate anchor" in said:
        cause, remedy = "an anchor is defined twice.", "Give this one another name."
    elif "escape" in said or "hexdecimal" in said:
        cause = "a backslash in double quotes starts an escape that YAML does not have."
        remedy = "Use single quotes, in which a backslash is itself."
    elif "quoted scalar" in said:
        cause, remedy, index = "a quote is never closed.", "Close it.", began
    elif "flow" in said and (indexed := _INDEXED.search(lines[stopped])):
        cause = "inside { } or [ ], YAML reads the brackets of unquoted text as a list."
        remedy = f'Quote the text: "{indexed[0]}".'
    elif "flow" in said:
        cause = 'a "[" or "{" is not closed, or a comma is missing inside it.'
        remedy, index = "Close it, and quote any text inside that holds brackets or commas.", began
    elif "expected ':'" in said:
        cause, index = 'this line has no ": " after its key.', began
        remedy = 'Write "key: value", with a space after the colon.'
    elif "mapping values" in said:
        cause = 'a ": " stands where no key can start.'
        remedy = "If it is part of a text, quote the text. If not, check this line's indentation "
        remedy += "and the colon on the line above."
    elif "cannot start any token" in said:
        cause, remedy = "a value starts with a character that YAML reserves.", "Quote the value."
    else:
        cause = f"this is not valid YAML: {error.problem}."
        remedy = "Line up the keys of a mapping and the dashes of a list, and quote a value whole."
    return Problem(cause, remedy, name, index + 1)
