"""Makes whole what the journal holds only as a change, or as a reference to the context."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from agentsandbox.engine.events import Entered, Succeeded
from agentsandbox.engine.graph import MODULE
from agentsandbox.engine.outcomes import visible
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.engine.writes import MISSING, value_at, with_parts
from agentsandbox.values import decode, encode, patch


def place_of(step: LiveStep, field: str | None) -> Sequence[str]:
    """Where in the context a field of the step's result, or the whole of it, goes."""
    return (field,) if field is not None else step.node.destination or [step.node.output_key]


def replaced(step: LiveStep, field: str | None) -> Any:
    """The value that is written over there."""
    place = place_of(step, field)
    # A module gives a reducer key only what is new, but a template gives all of it.
    if place[0] in step.scope.reducers and step.node.kind is MODULE:
        return MISSING
    return seen_at(step, place)


def seen_at(step: LiveStep, source: Sequence[str]) -> Any:
    return value_at(visible(step, source[0]), tuple(source[1:]))


def restored(step: LiveStep, event: Succeeded) -> Any:
    """The result, with the parts that the journal holds as patches made whole."""
    assert event.patches
    whole = {name: patch(replaced(step, name), change) for name, change in event.patches.items()}
    # The list of an `append` key grows in place, and an empty patch gives that very list.
    whole = {name: it.copy() if type(it) is list else it for name, it in whole.items()}
    return whole[None] if None in whole else event.result | whole


def with_values(event: Entered, values: Iterable[tuple[Sequence[str], Any]]) -> Entered:
    """The event with a value put in each of these places, as `Entered.borrowed` names them."""
    parts = {"input": event.given and event.given[0], "context": event.context}
    parts = with_parts("", parts, [(tuple(place), value) for place, value in values])
    return replace(event, given=event.given and [parts["input"]], context=parts["context"])


def repaid(nest: Nest, event: Entered) -> Entered:
    """The event with copies of the values that it has borrowed, as if it had stored them."""
    copies = [(place, decode(encode(seen_at(nest, source)))) for place, source in event.borrowed]
    return with_values(event, copies)
