"""Keeps storage linear when a large value comes again, as it was or with a small change."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from agentsandbox.definition import PipelineSpec
from agentsandbox.engine.events import PATCH, Entered, Succeeded
from agentsandbox.engine.outcomes import visible
from agentsandbox.engine.restoring import place_of, replaced, with_values
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.observe.redaction import cuts_no_secret
from agentsandbox.values import SCALARS, Patch, diff, encode, same
from agentsandbox.values.patches import LONG_TEXT, REPLACE, by_paths

_MOST_FIELDS = 100


def for_journal(step: LiveStep, event: Succeeded) -> Succeeded:
    """The event, with each part of its result as a patch to what it replaces, where that helps."""
    result = event.result
    if step.batch:
        return event
    if type(result) is not dict or step.node.destination or not event.merge:
        change = _patch(step, None, result)
        return event if change is None else replace(event, result=None, patches={None: change})
    patches: dict[str | None, Patch] = {}
    for key, value in result.items():
        if type(value) is not int and type(key) is str:
            change = _patch(step, key, value)
            if change is not None:
                patches[key] = change
    if not patches:
        return event
    return replace(event, result=result | dict.fromkeys(patches), patches=patches)


def _patch(step: LiveStep, field: str | None, new: Any) -> Patch | None:
    if not _may_be_large(new) or type(old := replaced(step, field)) is not type(new):
        return None
    change = diff(old, new, cuts_no_secret)
    return None if change and change[0] == REPLACE else change


def without_changes_to(
    keys: Collection[str], step: LiveStep, event: Succeeded, stored: Succeeded
) -> Succeeded:
    """`stored`, the journal's form of the event, made not to depend on what these keys held."""
    if any(place_of(step, field)[0] in keys for field in stored.patches or ()):
        stored = event
    edits = [
        (key, how, by_paths(visible(step, key), change))
        if how == PATCH and key in keys and key not in step.scope.reducers
        else (key, how, change)
        for key, how, change in event.edits
    ]
    return replace(stored, edits=edits)


def borrowing(nest: Nest, event: Entered, spec: PipelineSpec, unsure: Collection[str]) -> Entered:
    """The event, without the large values that its `input` has taken from the context."""
    assert event.given
    seen = {key: visible(nest, key) for key in nest.node.binding.reads if key not in unsure}
    keys = [key for key in seen if not _is_in_file(spec, key, seen[key])]
    if not (sources := [part for key in keys for part in _large_parts([key], seen[key])]):
        return event
    borrowed = [
        *_found_among(sources, "input", event.given[0]),
        *_found_among(sources, "context", event.context),
    ]
    blanks = [(place, None) for place, _ in borrowed]
    return replace(with_values(event, blanks), borrowed=borrowed) if borrowed else event


def _is_in_file(spec: PipelineSpec, key: str, value: Any) -> bool:
    """Then a retry may find it changed."""
    default = spec.inputs[key].default if key in spec.inputs else None
    return same(value, spec.context.get(key)) or same(value, default)


def _found_among(
    sources: list[tuple[list[str], Any]], name: str, whole: Any
) -> Iterator[list[list[str]]]:
    """The place and the source of the whole, or else of each of its fields."""
    for place, value in _large_parts([name], whole):
        source = next((source for source, seen in sources if same(value, seen)), None)
        if source and is_large(value):
            yield [place, source]
            if value is whole:
                return


def is_large(value: Any) -> bool:
    return len(encode(value)) >= LONG_TEXT


def _large_parts(path: list[str], value: Any) -> Iterator[tuple[list[str], Any]]:
    """The value, and then its fields, if they may be large."""
    if _may_be_large(value):
        yield path, value
        for key in value if type(value) is dict and len(value) <= _MOST_FIELDS else ():
            if type(key) is str and _may_be_large(value[key]):
                yield [*path, key], value[key]


def _may_be_large(value: Any) -> bool:
    cls = type(value)
    return cls not in SCALARS or (cls in (str, bytes) and len(value) >= LONG_TEXT)
