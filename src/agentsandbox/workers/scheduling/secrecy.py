"""Whether a node hands its module a secret that no variable holds, by what workers announce."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agentsandbox.definition.variables import split_plain_variables, with_any_name
from agentsandbox.engine.graph import Node
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import DataError
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.remote import Foresight
from agentsandbox.runtime.secret_fields import is_harmless
from agentsandbox.workers.protocol import Offer
from agentsandbox.workers.scheduling.roster import Roster


async def foresee(roster: Roster, library: Library) -> Foresight:
    """Before a run is stored, since its input or an early result may be the secret."""
    unknown = None
    for name, node in library.absent:
        wanted = node.binding.signature.module.name
        while not (offer := roster.offer(wanted)) and not roster.settled.is_set():
            await roster.changed.wait()
        if not offer:
            unknown = wanted
        elif field := next(_open_fields(node, offer), None):
            reason = f'node "{name}" takes a secret as "{field}" that no variable holds'
            return Foresight(reason, None)
    return Foresight(None, unknown)


def exposes(step: LiveStep, offer: Offer) -> bool:
    """Whether this very step does."""
    for name in _open_fields(step.node, offer):
        if name in step.node.spec.config or name == "input_data":
            return True
        with suppress(KeyError, DataError):
            if step.get(name) is not None:
                return True
    return False


def _open_fields(node: Node, offer: Offer) -> Iterator[str]:
    config = node.spec.config
    for name in offer.secret:
        if name in config:
            if not _only_variables(config[name]):
                yield name
        elif name == "input_data" or name in offer.parameters:
            yield name


def _only_variables(written: Any) -> bool:
    """Whether all that may be secret in a field is read on the worker."""
    if isinstance(written, dict | list):
        return all(map(_only_variables, written.values() if isinstance(written, dict) else written))
    if not isinstance(written, str):
        return True
    rest, variables = split_plain_variables(with_any_name(written), "")
    return "{{" not in rest and "{%" not in rest and (bool(variables) or is_harmless(rest))
