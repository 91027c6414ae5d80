"""The ways in which a setting may be written: how each is read, and its JSON Schema."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike, fspath
from typing import Any

from agentsandbox.definition.document import Document, Where
from agentsandbox.errors import did_you_mean


class Mistake(Exception):
    """A value does not fit. `cause` goes on from "…, which": "is not a duration"."""

    def __init__(self, cause: str, remedy: str, inside: Where = (), private: bool = False) -> None:
        self.cause, self.remedy = cause, remedy
        self.private = private
        """Whether the value may be a secret, and so must not be shown."""
        self.inside = inside
        """The way to the part that is wrong, if it is not the whole value."""


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    """How one key is written. Every field of the models is annotated with its form."""

    read: Callable[[Any], Any]
    """From what was written to the field's value. Raises `Mistake`."""
    schema: dict[str, Any]
    plain: Callable[[Document, Any, Where], Any] | None = None
    """Restores typed text, and spells Python objects as a file would. Its result is stored."""
    nested: Any = None
    """The model whose keys a mapping holds."""
    takes_null: bool = False
    """Whether null is a value. Otherwise it is the same as leaving the key out."""
    needs: str = ""
    """The key that a mapping of `nested` cannot do without."""


_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400}
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_UNIT = "|".join(sorted(_SECONDS, key=len, reverse=True))
_PART = re.compile(rf"({_AMOUNT}) ?({_UNIT})")
_DURATION = re.compile(rf"{_AMOUNT}|(?:{_AMOUNT} ?(?:{_UNIT}) ?)+")
_RATE = re.compile(rf"({_AMOUNT}) ?/ ?({_AMOUNT})? ?({_UNIT})")
_ID = re.compile(r"(?!\s)[^/\[\]#\x00-\x1f\x7f]+(?<!\s)")


def plain_text(document: Document, value: Any, where: Where) -> Any:
    if isinstance(value, list | tuple):
        return [
            item if type(item) is str else plain_text(document, item, (*where, index))
            for index, item in enumerate(value)
        ]
    if isinstance(value, type) and issubclass(value, BaseException):
        return value.__name__
    return fspath(value) if isinstance(value, PathLike) else document.as_text(value, where)


def _plain_duration(document: Document, value: Any, where: Where) -> Any:
    return value.total_seconds() if isinstance(value, timedelta) else value


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise Mistake("is not text", "Write text, in quotes if need be.")
    return value


def _name(value: Any) -> str:
    if not _text(value).strip():
        raise Mistake("is blank", "Write a name.")
    return str(value)


def _literal(value: Any) -> str:
    if "{{" in _name(value):
        raise Mistake("is not a fixed name", 'Put the part that varies under "key".')
    return str(value)


def _id(value: Any) -> str:
    if not _ID.fullmatch(_text(value)):
        remedy = "An id is not empty, has no space at either end, and holds none of / [ ] #."
        raise Mistake("cannot be an id", remedy)
    return str(value)


def _names(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return (_name(value),)
    if not isinstance(value, list):
        raise Mistake("is neither a name nor a list", "Write one name, or a list: [a, b].")
    for index, item in enumerate(value):
        if not isinstance(item, str) or not item:
            raise Mistake("is not a name", "Write a list of names: [a, b].", (index,))
    return tuple(dict.fromkeys(value) if len(value) > 1 else value)


def _exception_names(value: Any) -> tuple[str, ...]:
    names = _names(value)
    if not all(part.isidentifier() for name in names for part in name.split(".")):
        raise Mistake("does not name exception classes", "Write [TimeoutError, ConnectionError].")
    return names


def _context_key(value: Any) -> str:
    if "{{" in _text(value) or not all(value.split(".")):
        raise Mistake("is not a key of the context", "Write a key such as reply or order.total.")
    return str(value)


def _variable(value: Any) -> str:
    if value == "index":
        raise Mistake("is the name of the item's position", "Choose another name.")
    if not _text(value).isidentifier():
        raise Mistake("a template could not read", "Use letters, digits and underscores.")
    return str(value)


def _seconds(value: Any) -> float:
    if isinstance(value, str) and _DURATION.fullmatch(value):
        parts = _PART.findall(value) or [(value, "s")]
        value = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    if type(value) not in (int, float) or not 0 <= value < 1e18:
        raise Mistake("is not a duration", "Write seconds, or 500ms, 30s, 5m, 2h, 1d or 1h30m.")
    return float(value)


def _timeout(value: Any) -> float:
    if value in (None, "none", "None", math.inf):
        return math.inf
    if not (seconds := _seconds(value)):
        raise Mistake("leaves no time at all", 'For no limit, write "timeout: none".')
    return seconds


def _rate(value: Any) -> dict[str, float]:
    if isinstance(value, str) and (match := _RATE.fullmatch(value)):
        count, period = float(match[1]), float(match[2] or 1) * _SECONDS[match[3]]
        # A number of hundreds of digits is read as infinity, or as zero.
        if count and 0 < period / count < 1e18:
            return {"count": count, "period": period}
    raise Mistake("is not a rate", "Write a count per time, such as 100/s, 20/min or 5/10s.")


def _backoff(value: Any) -> float:
    if type(value) not in (int, float) or not 1 <= value < 1e18:
        raise Mistake("is not a number of 1 or more", "2 doubles each delay; 1 keeps it the same.")
    return float(value)


def _amount(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < 1e18:
        raise Mistake("is not an amount", "Write a number such as 2.50, with no currency sign.")
    return float(value)


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Mistake("is neither true nor false", "Write true or false; yes and no are text.")
    return value


def _condition(value: Any) -> str | bool:
    if isinstance(value, bool) or (isinstance(value, str) and value.strip()):
        return value
    raise Mistake("is not a condition", 'Write true, false or an expression: "score > 0.7".')


def _items(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        raise Mistake("is not a list", 'Write a list, or a template that gives one: "{{ rows }}".')
    return value


def _choices(value: Any) -> Any:
    if not isinstance(value, list | tuple) or not value:
        raise Mistake("lists no choices", "Write a list: [low, high].")
    return value


def _join(value: Any) -> str | int:
    if value in ("all", "any"):
        return "all" if value == "all" else 1
    if type(value) is int and value >= 1:
        return value
    raise Mistake("is not a way to join", "Write all, any, or how many edges must be live.")


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Mistake("is not a mapping", 'Write "key: value" lines under it, or {key: value}.')
    for key in value:
        if not isinstance(key, str):
            raise Mistake(f"has the key {key!r}", "Its keys are names, so write them as text.")
    return value


def _nodes(value: Any) -> Any:
    if not isinstance(value, list | tuple) or not value:
        raise Mistake("lists no nodes", 'Start each node on its own line, with "- id: ".')
    return value


def whole_number(least: int | None) -> Form:
    def read(value: Any) -> int:
        if type(value) is int and (least is None or value >= least):
            return value
        bound = "" if least is None else f" of {least} or more"
        raise Mistake(f"is not a whole number{bound}", "Write one in digits, with no quotes.")

    return Form(read, {"type": "integer"} | ({} if least is None else {"minimum": least}))


def one_of(*words: str, hint: str = "") -> Form:
    def read(value: Any) -> str:
        if isinstance(value, str) and value in words:
            return value
        listed = f"{', '.join(words[:-1])} or {words[-1]}"
        raise Mistake(f"is not {listed}", did_you_mean(str(value), words, hint or "Choose one."))

    return Form(read, {"enum": list(words)})


def retry(model: type) -> Form:
    def read(value: Any) -> Any:
        if type(value) is int and value >= 0:
            return {"times": value}
        if isinstance(value, dict):
            return value
        remedy = "Write 0 for none, a count, or {times, delay, backoff, max_delay, on}."
        raise Mistake("is not a number of extra attempts", remedy)

    return Form(read, {"type": "integer", "minimum": 0}, nested=model)


def rate(model: type) -> Form:
    schema = {"type": "string", "pattern": f"^{_RATE.pattern}$"}
    return Form(lambda value: model(**_rate(value)), schema)


def or_shared(plain: Form, model: type) -> Form:
    """A limit within one run, or a mapping for one that runs share."""

    def read(value: Any) -> Any:
        return value if isinstance(value, dict) else plain.read(value)

    return Form(read, plain.schema, nested=model, needs="limit")


def error_policy(goto: type) -> Form:
    words = one_of("abort", "continue", "skip", hint="To go to a handler, write {goto: id}.")
    return Form(
        lambda v: v if isinstance(v, dict) else words.read(v),
        words.schema,
        nested=goto,
        needs="goto",
    )


def section(model: type) -> Form:
    return Form(_mapping, {}, nested=model)


_TEXT: dict[str, Any] = {"type": ["string", "number", "boolean"]}
_TIME = {"type": ["string", "number"], "pattern": f"^(?:{_DURATION.pattern})$", "minimum": 0}

ANY = Form(lambda value: value, {}, takes_null=True)
TEXT = Form(_text, _TEXT, plain_text)
NAME = Form(_name, _TEXT, plain_text)
LITERAL = Form(_literal, _TEXT, plain_text)
ID = Form(_id, _TEXT | {"pattern": r"^[^/\[\]#]+$"}, plain_text)
NAMES = Form(_names, {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}, plain_text)
EXCEPTIONS = Form(_exception_names, NAMES.schema, plain_text)
CONTEXT_KEY = Form(_context_key, _TEXT, plain_text)
VARIABLE = Form(_variable, {"type": "string"})
DURATION = Form(_seconds, _TIME, _plain_duration)
TIMEOUT = Form(_timeout, {"anyOf": [_TIME, {"const": "none"}]}, _plain_duration, takes_null=True)
BACKOFF = Form(_backoff, {"type": "number", "minimum": 1})
AMOUNT = Form(_amount, {"type": "number", "minimum": 0})
BOOLEAN = Form(_boolean, {"type": "boolean"})
CONDITION = Form(_condition, {"type": ["string", "boolean"]})
ITEMS = Form(_items, {"type": ["string", "array"]})
CHOICES = Form(_choices, {"type": "array", "minItems": 1})
JOIN = Form(_join, {"anyOf": [{"enum": ["all", "any"]}, {"type": "integer", "minimum": 1}]})
MAPPING = Form(_mapping, {"type": "object"})
NODES = Form(_nodes, {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/node"}})
COUNT = whole_number(1)
REDUCER = one_of("append", "merge", "sum", "max", "min")
