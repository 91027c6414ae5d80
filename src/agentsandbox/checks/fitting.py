"""Whether a value cannot fit a use. A rule objects only if every shape it may have fails."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from agentsandbox.checks.shapes import COLLECTIONS, NUMBERS, Shape, Shapes, in_words

Objection = tuple[str, str] | None
"""A cause, to follow the node's name, and a remedy."""

_COMPOUND: frozenset[type] = COLLECTIONS | {dict, NoneType}
_SIMPLE: frozenset[type] = NUMBERS | {str, NoneType}
_NEVER_FITS: dict[Any, frozenset[type]] = {
    **dict.fromkeys((int, float, bool, date, datetime), _COMPOUND),
    Decimal: _COMPOUND - {list, tuple},
    **dict.fromkeys((str, bytes, Path), _COMPOUND | NUMBERS),
    **dict.fromkeys(COLLECTIONS, _SIMPLE | {dict}),
    **dict.fromkeys((dict, Mapping), _SIMPLE | COLLECTIONS),
    NoneType: (_COMPOUND | _SIMPLE) - {NoneType},
}
_ORDERING = ("<", "<=", ">", ">=")
_CONVERT = 'Convert the text with `| float` or `| int`, or declare its type under "inputs".'


def argument(name: str, annotation: Any, label: str, shapes: Shapes) -> Objection:
    if not all(_never_fits(shape, annotation) for shape in shapes):
        return None
    wanted = annotation.__name__ if type(annotation) is type else str(annotation)
    cause = f'takes "{name}" as {wanted.replace("typing.", "")}, but {label} is {in_words(shapes)}.'
    return cause, "Give it a value of that type, or change the annotation."


def _never_fits(shape: Shape, annotation: Any) -> bool:
    """Under pydantic's lax rules, by which "7" fits `int` and a tuple fits `list`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return all(_never_fits(shape, argument) for argument in arguments)
    if origin is Annotated:
        return only_bounds(arguments[1:]) and _never_fits(shape, arguments[0])
    cls = origin or annotation
    if not isinstance(cls, type):
        return False
    if shape.filled and shape.cls is str and cls in (int, float, Decimal):
        return True
    if shape.filled and shape.cls is list and cls is list and arguments:
        return all(_never_fits(item, arguments[0]) for item in shape.item)
    if issubclass(cls, BaseModel) and not cls.__pydantic_root_model__:
        plain = not converts(cls) and not cls.model_config.get("from_attributes")
        return plain and shape.cls in _SIMPLE | COLLECTIONS
    if shape.fields is not None and cls in NUMBERS | {str, NoneType}:
        return True
    return shape.cls in _NEVER_FITS.get(cls, ())


def only_bounds(metadata: Iterable[Any]) -> bool:
    """Anything but a plain bound may be a validator that converts."""
    return all(type(each).__module__ == "annotated_types" for each in metadata)


def converts(model: type[BaseModel]) -> bool:
    """Whether the model may change a value before its annotation sees it."""
    found = model.__pydantic_decorators__
    validators: list[Any] = [*found.model_validators.values(), *found.field_validators.values()]
    if found.validators or found.root_validators or model.model_config.get("coerce_numbers_to_str"):
        return True
    return any(validator.info.mode != "after" for validator in validators)


def operation(sign: str, labels: tuple[str, str], left: Shapes, right: Shapes) -> Objection:
    if not all(_clash(sign, one.cls, other.cls) for one in left for other in right):
        return None
    sides = [
        f"{label} ({in_words(shapes)})" if label else in_words(shapes)
        for label, shapes in zip(labels, (left, right), strict=True)
    ]
    classes = {shape.cls for shape in (*left, *right)}
    remedy = _CONVERT
    if not classes.isdisjoint(COLLECTIONS | {dict}):
        remedy = "For its size, add `| length`."
    elif str not in classes:
        remedy = "Give it a value, or test `is not none` first."
    elif bool in classes:
        remedy = 'Convert the text with `| bool`, or declare its type under "inputs".'
    if sign in (*_ORDERING, "==", "!="):
        return f"compares {sides[0]} with {sides[1]}.", remedy
    return f"applies `{sign}` to {sides[0]} and {sides[1]}.", remedy


def _clash(sign: str, left: type, right: type) -> bool:
    if (left in NUMBERS) == (right in NUMBERS) or sign in ("*", "%"):
        return False
    other = right if left in NUMBERS else left
    return other is str or (other in _COMPOUND and sign not in ("==", "!="))


def truth(label: str, shapes: Shapes) -> Objection:
    if any(shape.cls is not str for shape in shapes):
        return None
    remedy = 'Compare it (`== "yes"`), add `| bool`, or declare its type under "inputs".'
    return f"takes {label or 'a value'} as true or false, but it is text.", remedy


def items(label: str, shapes: Shapes) -> Objection:
    others = _SIMPLE | {dict, set, frozenset}
    if not all(shape.cls in others or shape.fields is not None for shape in shapes):
        return None
    remedy = "For a mapping, add `| items`." if shapes[0].cls is dict else "Give it a list."
    if shapes[0].cls is str:
        remedy = 'Split the text, as in `names.split(",")`, or declare it a list under "inputs".'
    return f'needs a list for "for_each", but {label or "it"} is {in_words(shapes)}.', remedy


def contribution(key: str, reducer: str, shapes: Shapes) -> Objection:
    refused = {
        "merge": NUMBERS | COLLECTIONS | {str},
        "sum": {str, bytes, list, tuple, dict},
        "append": set(),
    }.get(reducer, {dict})
    if not all(shape.cls in refused for shape in shapes):
        return None
    wanted = "mappings" if reducer == "merge" else "numbers"
    cause = f'writes {in_words(shapes)} to "{key}", whose reducer "{reducer}" takes {wanted}.'
    return cause, f'Write {wanted} there, or collect the values with "append".'
