"""Writes a pipeline as YAML that reads back the same under the 1.2 core schema."""

import re
from datetime import date
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from agentsandbox.definition.document import Document, Where
from agentsandbox.definition.keys import subject
from agentsandbox.definition.scalars import is_curly_quoted, plain_value, show, spell
from agentsandbox.errors import PipelineError, Problem

_TEXT, _OTHER = "text", "other"
# YAML 1.1 parsers take these for line breaks, unless they are escaped.
_ODD_BREAK = re.compile("[\x85\u2028\u2029]")
_LONGEST_INLINE_LIST = 60


class _Dumper(yaml.SafeDumper):
    def resolve(self, kind: type[Node], value: Any, implicit: Any) -> str:
        """The emitter quotes a scalar whose tag is not the one that it would be read with."""
        if kind is not ScalarNode:
            return _OTHER
        return _TEXT if not implicit[0] or isinstance(plain_value(value), str) else _OTHER

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def write_yaml(document: Document) -> str:
    """Raises `PipelineError` for a value that would read back as something else."""
    root = _node(document, document.value, ())
    text: str = yaml.serialize(root, Dumper=_Dumper, allow_unicode=True, width=100)
    return text


def _node(document: Document, value: Any, where: Where) -> Node:
    if isinstance(value, str):
        return _text(value)
    if value is None or type(value) in (bool, int, float):
        return ScalarNode(_OTHER, document.spellings.get(where) or spell(value))
    if isinstance(value, list | tuple):
        items = [_node(document, item, (*where, index)) for index, item in enumerate(value)]
        words = [item.value for item in items if isinstance(item, ScalarNode)]
        inline = len(words) == len(items) and len(", ".join(words)) <= _LONGEST_INLINE_LIST
        return SequenceNode(_OTHER, items, flow_style=inline)
    if isinstance(value, dict) and not any(isinstance(key, tuple) for key in value):
        pairs = [
            (_node(document, key, where), _node(document, item, (*where, key)))
            for key, item in value.items()
        ]
        return MappingNode(_OTHER, pairs, flow_style=False)
    if isinstance(value, date | Decimal | PurePath) and _is_declared(document, where):
        return _text(str(value))
    owner, key = subject(document, where)
    cause = f'{owner} has {show(value)} in "{key}", which YAML cannot hold.'
    remedy = 'Use text, numbers, lists and dicts, or give the value a type in "inputs".'
    raise PipelineError(Problem(cause, remedy))


def _text(value: str) -> ScalarNode:
    style = None
    if _ODD_BREAK.search(value) or is_curly_quoted(value) or value == "<<":
        style = '"'
    elif "\n" in value:
        style = "|"
    elif not isinstance(plain_value(value), str) or value.startswith("{"):
        style = "'" if '"' in value else '"'
    return ScalarNode(_TEXT, str.__str__(value), style=style)


def _is_declared(document: Document, where: Where) -> bool:
    """Whether `inputs` names a type that turns this value's text back into the value."""
    if where[:2] == ("schedule", "input"):
        where = ("inputs", *where[2:])
    if len(where) < 2 or where[0] not in ("inputs", "context"):
        return False
    declared = document.at(("inputs", where[1]))
    kind = declared.get("type") if isinstance(declared, dict) else declared
    return any(name in str(kind) for name in ("date", "decimal", "path"))
