"""Whether a node hands its module a secret that no variable holds, by what workers announce.

Such a secret needs a key that the user has given, on any store. A key file will not do: with no
worker up, one would have to be made for every run, or else the secret would be stored in clear.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agentsandbox.definition.variables import split_plain_variables, with_any_name
from agentsandbox.engine.graph import Node
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import ConfigError, DataError, InputError, Problem
from agentsandbox.runtime.encryption import key_in_case
from agentsandbox.runtime.keys import HOW_TO_MAKE, VARIABLE, Key, given_keys
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.remote import is_absent
from agentsandbox.runtime.secret_fields import is_harmless
from agentsandbox.stores import Store
from agentsandbox.workers.parcels import transit_key
from agentsandbox.workers.protocol import Offer
from agentsandbox.workers.scheduling.roster import Roster

if TYPE_CHECKING:
    from agentsandbox.workers.scheduling.calls import Call

_NO_KEY = f"that no variable holds, and {VARIABLE} is not set."
_REMEDY = (
    f"Set it to the same key here and on the workers. {HOW_TO_MAKE}\n"
    '  A secret field that is written as "{{ secrets.NAME }}" needs no key.'
)


async def key_to_begin(roster: Roster, library: Library, store: Store) -> Key | None:
    """Before a run is stored, since its input or an early result may be the secret."""
    if not (reason := await _exposure(roster, library)):
        known = all(_offer_for(roster, node) for _, node in library.absent)
        return None if known else key_in_case(store)
    if not (keys := given_keys()):
        raise InputError(Problem(f"{reason} {_NO_KEY}", _REMEDY))
    return keys[0]


async def review_precaution(roster: Roster, call: "Call") -> None:
    """Once a secret is known of, the steps before its own must not send it in clear either."""
    encryption = (journal := call.driver.recorder.journal) and journal.encryption
    unsure = encryption and encryption.key and not encryption.needed
    if encryption and unsure and await _exposure(roster, call.driver.run.shared):
        encryption.adopt(transit_key())


def cipher_for(call: "Call", offer: Offer) -> Key | None:
    """A key, if the order may hold a secret that no variable does."""
    step, journal = call.attempt.step, call.driver.recorder.journal
    if journal and journal.encryption.needed:
        return journal.encryption.needed
    if not (offer.secret and (field := _secret_given(step, offer))):
        return None
    store = call.about._store
    if store and store.durable and is_absent(step.node.binding.signature) and not given_keys():
        raise ConfigError(
            f'it takes a secret as "{field}" {_NO_KEY} That was not known when the run began, so '
            f"the store has it in clear: change the secret, or prune the run.\n  {_REMEDY}"
        )
    return transit_key()


async def _exposure(roster: Roster, library: Library) -> str | None:
    for name, node in library.absent:
        while not (offer := _offer_for(roster, node)) and not roster.settled.is_set():
            await roster.changed.wait()
        if offer and (field := next(_open_fields(node, offer), None)):
            return f'node "{name}" takes a secret as "{field}"'
    return None


def _offer_for(roster: Roster, node: Node) -> Offer | None:
    return roster.offer(node.binding.signature.module.name)


def _secret_given(step: LiveStep, offer: Offer) -> str | None:
    """The field in which this very step has one."""
    for name in _open_fields(step.node, offer):
        if name in step.node.spec.config or name == "input_data":
            return name
        with suppress(KeyError, DataError):
            if step.get(name) is not None:
                return name
    return None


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
