"""Keeps storage linear when a large value comes again, as it was or with a small change."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from agentsandbox.engine.events import Entered, Succeeded
from agentsandbox.engine.outcomes import replaced, visible, with_values
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.observe.redaction import cuts_no_secret
from agentsandbox.values import SCALARS, Patch, diff, encode, same
from agentsandbox.values.patches import LONG_TEXT, REPLACE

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


def borrowing(nest: Nest, event: Entered, editable: Collection[str]) -> Entered:
    """The event, without the large values that its `input` has taken from the context.

    It keeps those of `editable` keys, which a retry may find changed in the pipeline's file.
    """
    assert event.given
    keys = [key for key in nest.node.binding.reads if key not in editable]
    sources = [it for key in keys for it in _large_parts([key], visible(nest, key))]
    places = [*_large_parts(["input"], event.given[0]), *_large_parts(["context"], event.context)]
    borrowed: list[list[list[str]]] = []
    for place, value in places if sources else ():
        if borrowed and borrowed[-1][0] == place[:1]:
            continue
        source = next((source for source, seen in sources if same(value, seen)), None)
        if source and len(encode(value)) >= LONG_TEXT:
            borrowed.append([place, source])
    if not borrowed:
        return event
    return replace(with_values(event, [(place, None) for place, _ in borrowed]), borrowed=borrowed)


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
