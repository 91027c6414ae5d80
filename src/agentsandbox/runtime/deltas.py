"""Keeps storage linear when a step returns a large value again with a small change."""

from dataclasses import replace
from typing import Any

from agentsandbox.engine.events import Succeeded
from agentsandbox.engine.outcomes import replaced
from agentsandbox.engine.steps import LiveStep
from agentsandbox.observe.redaction import cuts_no_secret
from agentsandbox.values import SCALARS, Patch, diff
from agentsandbox.values.patches import LONG_TEXT, REPLACE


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
    cls = type(new)
    if cls in SCALARS and (cls not in (str, bytes) or len(new) < LONG_TEXT):
        return None
    old = replaced(step, field)
    if type(old) is not cls:
        return None
    change = diff(old, new, cuts_no_secret)
    return None if change and change[0] == REPLACE else change
