"""JSON, with lines."""

import json
import re

from agentsandbox.definition.document import (
    MAX_DEPTH,
    MAX_VALUES,
    Document,
    Where,
    repeated_key,
    too_deep,
    too_many_values,
)
from agentsandbox.errors import PipelineError, Problem, code_fence

_TOKEN = re.compile(r'("[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*:)?|[][{}\n]|[^][{}\s,]+')


def read_json(text: str, name: str) -> Document:
    """The standard parser gives the value; a second pass, over valid text, gives the lines."""
    try:
        document = Document(json.loads(text), name)
    except json.JSONDecodeError as error:
        raise PipelineError(_explain(error, name)) from None
    except RecursionError:
        raise PipelineError(too_deep(name)) from None
    except ValueError:
        problem = Problem("a number has too many digits.", "Put it in quotes.", name)
        raise PipelineError(problem) from None
    _locate(text, name, document)
    return document


def _locate(text: str, name: str, document: Document) -> None:
    line = 1
    # For each open list or mapping: the position or key that is being read, and the keys so far.
    path: list[str | int] = []
    seen: list[dict[str, int]] = []
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in "]}":
            del path[-1], seen[-1]
        elif match[2]:
            key = path[-1] = json.loads(match[1]) if "\\" in token else match[1][1:-1]
            if key in seen[-1]:
                document.problems.append(repeated_key(key, name, line, seen[-1][key]))
            seen[-1][key] = document.lines[tuple(path)] = line
            document.spellings.pop(tuple(path), None)
            line += token.count("\n")
        else:
            if path and isinstance(path[-1], int):
                path[-1] += 1
            where: Where = tuple(path)
            document.lines.setdefault(where, line)
            if token in "[{":
                path.append(-1 if token == "[" else "")
                seen.append({})
            elif not match[1] and token != "null":
                document.spellings[where] = token
            if len(path) > MAX_DEPTH:
                raise PipelineError(too_deep(name, line))
            if len(document.lines) > MAX_VALUES:
                raise PipelineError(too_many_values(name, line))


def _explain(error: json.JSONDecodeError, name: str) -> Problem:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    line = error.lineno
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        remedy = "Remove the comma after the last item."
        line = line if rest.startswith(",") else before.count("\n") + 1
    elif rest.startswith("```"):
        return code_fence(name, line)
    elif rest.startswith(("//", "/*", "#")):
        remedy = "JSON has no comments. Remove this one, or write the file in YAML."
    elif rest.startswith(("'", "“", "‘", "{{")) or (before.endswith("{") and rest.startswith("{")):
        remedy = 'Put text, templates too, in straight double quotes: "{{ x }}".'
    else:
        remedy = f"Check the commas, quotes and brackets before column {error.colno}."
    reason = error.msg[0].lower() + re.sub(r"( starting)? at$", "", error.msg[1:])
    return Problem(f"this is not valid JSON: {reason}.", remedy, name, line)
