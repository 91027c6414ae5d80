"""Puts what an attempt needs into an order. Its templates are rendered on the worker."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agentsandbox.engine.steps import LiveStep
from agentsandbox.engine.writes import MISSING
from agentsandbox.errors import DataError
from agentsandbox.runtime.agents.viewing import InnerBinding
from agentsandbox.runtime.inputs import input_of, unrendered_input
from agentsandbox.runtime.remote import Remote
from agentsandbox.runtime.rendering import Viewer
from agentsandbox.values import encode
from agentsandbox.workers.protocol import Offer, Order
from agentsandbox.workers.scheduling.secrecy import cipher_for

if TYPE_CHECKING:
    from agentsandbox.workers.scheduling.calls import Call

LARGE_BYTES = 32 << 10
_MOST_KEPT_BYTES = 64 << 20
_MOST_KEYS_UNASKED = 256


class LargeValues:
    """Spares encoding and hashing a table again for each of the items that read it."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[int, int], tuple[Any, str, bytes]] = OrderedDict()
        self._bytes = 0

    def encoded(self, value: Any) -> tuple[str, bytes]:
        """With its hash, if it is large."""
        # Committed values never change, but for the list of an `append` key, which grows.
        identity = id(value), len(value) if type(value) is list else 0
        if identity in self._kept:
            self._kept.move_to_end(identity)
            return self._kept[identity][1:]
        if len(data := encode(value)) < LARGE_BYTES:
            return "", data
        self._kept[identity] = value, (digest := hashlib.sha256(data).hexdigest()), data
        self._bytes += len(data)
        while self._bytes > _MOST_KEPT_BYTES and len(self._kept) > 1:
            self._bytes -= len(self._kept.popitem(last=False)[1][2])
        return digest, data

    def clear(self) -> None:
        self._kept.clear()
        self._bytes = 0


@dataclass(slots=True)
class Arguments:
    """All that a module's result may depend on, apart from its code and its worker."""

    node: bytes
    """As `serving.nodes` takes it."""
    tool: list[dict[str, Any]] | None
    input: Any
    values: dict[str, Any]
    """With `MISSING` for a key that is not there. One that is ambiguous is left to be asked for."""


def arguments_of(step: LiveStep, offer: Offer) -> Arguments:
    """Call it with the recorder's lock."""
    binding, spec = step.node.binding, step.node.spec
    if isinstance(binding, InnerBinding):
        return _of_tool(step, binding, offer)
    whole, rendered = offer.is_class and not offer.builtin, binding.input
    given = unrendered_input(step, whole) if offer.takes_input and not rendered else None
    filled = [it for it in offer.parameters if it not in spec.config]
    values = _values(step, [*binding.reads, *filled, *(offer.reads or ())])
    return Arguments(_source_of(step), None, given, values)


def _of_tool(step: LiveStep, binding: InnerBinding, offer: Offer) -> Arguments:
    """Its templates see the model's arguments and the agent's surroundings, and not its context."""
    seen = _values(binding.seen(step), binding.reads)
    tool = [dict(binding.supply(step)), {key: it for key, it in seen.items() if it is not MISSING}]
    given = input_of(step) if offer.takes_input and not step.node.spec.has_input else None
    return Arguments(_source_of(step), tool, given, _values(step, offer.reads or ()))


def _values(viewer: Viewer, names: Iterable[str]) -> dict[str, Any]:
    values = {}
    for name in names:
        try:
            values[name] = viewer.get(name)
        except KeyError:
            values[name] = MISSING
        except DataError:
            continue
    return values


def order_for(call: "Call", offer: Offer) -> list[Any]:
    """Call it with the recorder's lock."""
    step, about, send = call.attempt.step, call.about, call.parcel
    if describes := step.node.binding.remote.tool:
        offer = _uncalled(offer, step)
    arguments, call.cipher = arguments_of(step, offer), call.cipher or cipher_for(call, offer)
    values, keys = arguments.values, None
    if offer.is_class:
        keys = send(list(listing := step.scope.listing(step.view, strict=False)))
        if offer.reads is None and len(listing) <= _MOST_KEYS_UNASKED:
            values = listing | values
    order = Order(
        offer.name,
        call.key,
        [about.run_id, about.path, about.node_id, about.attempt, about._salt, about._pipeline],
        about._trace and list(about._trace),
        step.node.policy.timeout,
        call.budgeted,
        send(arguments.node),
        send(arguments.tool) if arguments.tool else None,
        None if arguments.input is None else send(arguments.input),
        {key: None if value is MISSING else send(value) for key, value in values.items()},
        keys,
        list(arguments.values),
        step.node.spec.type if describes else None,
    )
    return list(order)


def _uncalled(offer: Offer, step: LiveStep) -> Offer:
    """A module that is only described is given nothing but that step's config."""
    secret = {key: it for key, it in offer.secret.items() if key in step.node.spec.config}
    return offer._replace(secret=secret, reads=None, is_class=False, takes_input=False)


def _source_of(step: LiveStep) -> bytes:
    binding, spec = step.node.binding, step.node.spec
    remote: Remote = binding.remote
    if not remote.source:
        written = [remote.config, [spec.input] if spec.has_input else None, dict(remote.spellings)]
        remote.source = encode(
            [*written, sorted(remote.declared), binding.allow is None, remote.grants]
        )
    return remote.source
