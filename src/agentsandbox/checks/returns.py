"""What a module gives back, from its return annotation or else from its `return` statements."""

import ast
import inspect
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, get_type_hints

from agentsandbox.checks.shapes import ANY, NONE, Shape, Shapes, either, of_annotation, of_class
from agentsandbox.modules.signatures import cached_for_code

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_DISPLAYS: dict[type, type] = {ast.List: list, ast.ListComp: list, ast.JoinedStr: str}
_DISPLAYS |= {ast.Dict: dict, ast.DictComp: dict}


def returned_by(function: Any) -> Shapes:
    # A decorator copies the annotations of the function that it wraps, whatever it returns itself.
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        return ANY
    try:
        holder = SimpleNamespace(__annotations__={"it": function.__annotations__["return"]})
        shapes = of_annotation(get_type_hints(holder, function.__globals__)["it"])
    except Exception:
        # There is no annotation, or it cannot be evaluated at run time.
        return ANY
    return (_from_source(function.__code__) or shapes) if Shape(dict) in shapes else shapes


def _from_source(code: CodeType) -> Shapes | None:
    """None unless every `return` gives nothing, or a dict display with constant keys."""
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return None
    if not (tree := _parsed(code)):
        return None
    choices = [] if _always_leaves(tree.body) else [NONE]
    # The file may have been edited since it was imported.
    constants = {each for one in code.co_consts for each in (one if type(one) is tuple else (one,))}
    for value in _returned(tree):
        if value is None or (isinstance(value, ast.Constant) and value.value is None):
            choices.append(NONE)
            continue
        if not isinstance(value, ast.Dict):
            return None
        fields = {}
        for key, item in zip(value.keys, value.values, strict=True):
            if not isinstance(key, ast.Constant) or key.value not in constants:
                return None
            constant = isinstance(item, ast.Constant)
            cls = type(ast.literal_eval(item)) if constant else _DISPLAYS.get(type(item), object)
            fields[key.value] = of_class(cls)
        choices.append((Shape(dict, tuple(fields.items())),))
    return either(choices)


@cached_for_code
def _parsed(code: CodeType) -> _Function | None:
    """Only the function's own lines are parsed, which is far quicker than its file."""
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    last = max((end for _, end, _, _ in code.co_positions() if end), default=0)
    size = last - code.co_firstlineno + 1
    # A closing bracket may stand below the last line that has any code.
    for end in range(size, min(size + 4, len(lines) + 1)):
        source = "".join(lines[:end])
        indented = source[:1].isspace()
        try:
            found = ast.parse(f"if 1:\n{source}" if indented else source).body[0]
        except (SyntaxError, IndexError):
            continue
        found = found.body[0] if isinstance(found, ast.If) else found
        return found if isinstance(found, _Function) and found.name == code.co_name else None
    return None


def _returned(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, _Function | ast.ClassDef | ast.expr):
            yield from _returned(child)


def _always_leaves(body: list[ast.stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Raise)
