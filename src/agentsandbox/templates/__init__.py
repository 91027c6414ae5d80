"""A restricted Jinja: jinja2 only parses, and what is allowed of its tree becomes closures.

Compile once, then call `render` with a function that gives each top-level name's value:

    compile_value({"to": "{{ user.email }}"}).render(context.__getitem__)
"""

from agentsandbox.templates.compiled import Compiled, Lookup
from agentsandbox.templates.compiler import (
    compile_condition,
    compile_expression,
    compile_template,
    compile_value,
    is_template,
)
from agentsandbox.templates.faults import MissingName
from agentsandbox.templates.template import Template

__all__ = [
    "Compiled",
    "Lookup",
    "MissingName",
    "Template",
    "compile_condition",
    "compile_expression",
    "compile_template",
    "compile_value",
    "is_template",
]
