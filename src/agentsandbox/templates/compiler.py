"""The four ways to compile, and the walk over nested values."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from agentsandbox.errors import TemplateError
from agentsandbox.templates import simple
from agentsandbox.templates.compiled import Compiled, Lookup, always
from agentsandbox.templates.faults import FAILURES, describe, report
from agentsandbox.templates.template import Template

_Form = Literal["value", "condition", "expression", "template"]


def compile_value(value: Any) -> Compiled:
    """Compile the templates in the strings of any nested dicts, lists and scalars; not in keys.

    A string that is exactly one `{{ x }}` keeps the value's type. Any other gives text.
    """
    try:
        return _nested(value) or _constant(value)
    except RecursionError:
        raise TemplateError("The value is nested too deeply, or holds itself.") from None


def compile_condition(source: str | bool) -> Compiled:
    """Compile a condition, which renders to a bool. Each `{{ }}` in it acts as parentheses."""
    if isinstance(source, bool):
        return _constant(source)
    if not isinstance(source, str):
        raise TemplateError(
            f"A condition cannot be {describe(source)}.",
            'Write true, false, or an expression in quotes, such as "{{ score }} > 0.7".',
        )
    return _string(source, "condition")


def compile_expression(source: Any) -> Compiled:
    """Compile a `for_each`: `{{ xs }}`, a bare `xs`, or a list that may hold templates."""
    return _string(source, "expression") if isinstance(source, str) else compile_value(source)


def compile_template(source: str) -> Compiled:
    """Compile text that renders to a `Template`, with its values kept apart from its literals."""
    return _string(source, "template") if is_template(source) else _constant(Template((source,)))


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def _constant(value: Any) -> Compiled:
    return Compiled(always(value), constant=True)


# Large enough that the checks find again all that binding a big pipeline has compiled.
@lru_cache(maxsize=32768)
def _string(source: str, form: _Form) -> Compiled:
    try:
        compiled: Compiled | None = getattr(simple, form)(source)
        if compiled is None:
            from agentsandbox.templates import full

            compiled = getattr(full, form)(source)
    except FAILURES as error:
        raise report(error, source) from None
    inner = compiled.render

    def render(lookup: Lookup) -> Any:
        try:
            return inner(lookup)
        except FAILURES as error:
            raise report(error, source) from None

    return replace(compiled, render=render)


def _nested(value: Any) -> Compiled | None:
    """`None` if `value` holds no template."""
    if isinstance(value, str):
        return _string(value, "value") if is_template(value) else None
    if not isinstance(value, dict | list | tuple):
        return None
    templated = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        try:
            if compiled := _nested(item):
                templated[key] = compiled
        except TemplateError as error:
            error.where = (key, *error.where)
            raise
    return _container(value, templated) if templated else None


def _container(value: Any, templated: dict[Any, Compiled]) -> Compiled:
    copy = (dict(value) if isinstance(value, dict) else list(value)).copy
    renders = [(key, compiled.render) for key, compiled in templated.items()]
    is_tuple = isinstance(value, tuple)

    def render(lookup: Lookup) -> Any:
        result = copy()
        try:
            for key, render_item in renders:
                result[key] = render_item(lookup)
        except TemplateError as error:
            # One compiled string serves every place that repeats it, so it cannot know its own.
            error.where = (key, *error.where)
            raise
        return tuple(result) if is_tuple else result

    names = frozenset[str]().union(*[item.names for item in templated.values()])
    required = frozenset[str]().union(*[item.names - item.optional for item in templated.values()])
    return Compiled(render, names, optional=names - required)
