"""Checks data against a JSON Schema that a stranger may have written, within a time limit.

A pattern can backtrack for years, and each `$ref` can double the work. Both would hold up the
event loop, where no `timeout` can reach them.
"""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from agentsandbox.errors import ConfigError

Fault = tuple[Any, str]
"""A path in the data, and what is wrong there."""

_SECONDS, _SECONDS_PER_CHARACTER = 0.5, 1e-5
_GLANCE_SECONDS = 0.02
_LARGEST = 1_000_000
_deadline: ContextVar[float] = ContextVar("deadline")


class Checker:
    def __init__(self, document: dict[str, Any]) -> None:
        """Raises `ValueError`."""
        kind, text = validators.validator_for(document, Draft202012Validator), json.dumps(document)
        try:
            kind.check_schema(document)
        except SchemaError as error:
            at = f'at "{".".join(map(str, error.path))}", ' if error.path else ""
            raise ValueError(f"it is not a JSON Schema: {at}{error.message:.300}") from None
        if '"patternProperties"' in text and '"unevaluatedProperties"' in text:
            # The library would match those patterns itself.
            raise ValueError('with "patternProperties", write "additionalProperties" to close it')
        self._validator = _bounded(kind)(
            json.loads(text, object_hook=_without_dialect),
            # With no registry of our own, the library would download what a reference names.
            registry=Registry(),
            format_checker=kind.FORMAT_CHECKER,
        )

    def faults(self, data: Any, size: int, most: int, glance: bool = False) -> list[Fault]:
        """`size` is that of the data as text. Raises `ConfigError` if the schema is at fault.

        A `glance` is for data that is checked again elsewhere: it gives up soon, with no fault.
        """
        seconds = _GLANCE_SECONDS if glance else _SECONDS + size * _SECONDS_PER_CHARACTER
        _deadline.set(time.thread_time() + seconds)
        try:
            errors = islice(self._validator.iter_errors(data), most)
            return [(error.absolute_path, error.message) for error in errors]
        except TimeoutError:
            return [] if glance else [((), "checking it against the schema took too long")]
        except Unresolvable as error:
            raise ConfigError(f'in its schema, the $ref "{error.ref}" leads nowhere.') from None
        except regex.error as error:
            raise ConfigError(f"in its schema, a pattern is not valid: {error}.") from None
        except RecursionError:
            raise ConfigError("in its schema, a $ref leads only back to itself.") from None


def _without_dialect(part: dict[str, Any]) -> dict[str, Any]:
    """At a `$schema`, the library would go back to a class of its own, which has no limit."""
    return {key: it for key, it in part.items() if key != "$schema" or not isinstance(it, str)}


@cache
def _bounded(kind: Any) -> Any:
    usual = kind.VALIDATORS
    own: dict[str, Any] = {
        name: partial(_in_time, usual[name])
        for name in usual.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}
    }
    own |= {"pattern": _pattern, "patternProperties": _pattern_properties}
    own["additionalProperties"] = partial(_additional, usual["additionalProperties"])
    return validators.extend(kind, own)  # type: ignore[no-untyped-call]


def _time_left() -> float:
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise TimeoutError
    return left


def _matches(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).search(text, timeout=_time_left()))


@lru_cache(64)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    """Compiling writes each repeat out and has no time limit, so the size is bounded first."""
    of_groups = [int(it or 2) or 1 for it in regex.findall(r"\)(?:\{(\d{1,9})|\+)", pattern)]
    of_atoms = [int(it) for it in regex.findall(r"(?<!\))\{(\d{1,9})", pattern)]
    size = len(pattern) * math.prod(of_groups) * max([1, *of_atoms])
    # Verbose mode, which JSON Schema lacks, could hide a repeat from that count, as could zeros.
    if size > _LARGEST or regex.search(r"\(\?[\w-]*x|\{\d{10}", pattern):
        raise ConfigError(f"in its schema, the pattern {pattern!r:.80} is too complex to check.")
    return regex.compile(pattern, cache_pattern=False)


def _in_time(keyword: Callable[..., Any], *arguments: Any) -> Any:
    _time_left()
    return keyword(*arguments)


def _pattern(validator: Any, pattern: str, data: Any, schema: Any) -> Iterator[Any]:
    if isinstance(data, str) and not _matches(pattern, data):
        yield ValidationError(f"{data!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, parts: Any, data: Any, schema: Any) -> Iterator[Any]:
    for key in data if isinstance(data, dict) else ():
        for pattern, part in parts.items():
            if _matches(pattern, key):
                yield from validator.descend(data[key], part, path=key)


def _additional(usual: Any, validator: Any, rule: Any, data: Any, schema: Any) -> Any:
    if isinstance(data, dict) and (patterns := schema.get("patternProperties")):
        data = {key: data[key] for key in data if not any(_matches(it, key) for it in patterns)}
        schema = {"properties": schema.get("properties", {})}
    return usual(validator, rule, data, schema)
