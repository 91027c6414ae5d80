"""One attempt on a worker, from the run's point of view."""

import hashlib
from functools import partial
from typing import TYPE_CHECKING, Any

from agentsandbox.engine.events import Pinned
from agentsandbox.engine.steps import CUT_OFF, RUNNING, LiveStep
from agentsandbox.engine.writes import MISSING
from agentsandbox.errors import ConfigError, NotYet
from agentsandbox.modules.step import Step
from agentsandbox.runtime import clock
from agentsandbox.runtime.agents.viewing import InnerBinding
from agentsandbox.runtime.attempts import Attempt, Outcome
from agentsandbox.runtime.caching import recall_or_make
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.recovery import MAX_CRASHES
from agentsandbox.runtime.remote import is_absent
from agentsandbox.runtime.stored_secrets import remember_announced
from agentsandbox.values import encode
from agentsandbox.workers.parcels import key_in, unpack_ending
from agentsandbox.workers.protocol import PATIENCE, Offer
from agentsandbox.workers.scheduling.calls import Call
from agentsandbox.workers.scheduling.dispatcher import Dispatcher
from agentsandbox.workers.scheduling.orders import arguments_of
from agentsandbox.workers.scheduling.secrecy import review_precaution

if TYPE_CHECKING:
    from agentsandbox.runtime.driver import Driver

_SEEK_BEATS = 3


async def attempt_on_worker(
    dispatcher: Dispatcher, attempt: Attempt, about: Step, driver: "Driver"
) -> Outcome | Fault:
    step, attempt.deadline = attempt.step, None
    call = Call(attempt, about, driver, dispatcher.large)
    try:
        if step in (driver.cut_off or ()) and (ending := await _rejoin(dispatcher, call)):
            return ending
        offer = await _offer(dispatcher, call)
        await review_precaution(dispatcher.roster, call)
        make = partial(_dispatch, dispatcher, call, offer)
        if not (step.node.policy.cache and (key := _cache_key(call, offer))):
            return await make()
        journal = driver.recorder.journal
        assert about._store
        ending = await recall_or_make(attempt, make, about._store, journal, (key, offer.reads))
        _bind(step, offer.merge)
        return ending
    finally:
        attempt.deadline = None
        # A run that is only interrupted will want the result when it is resumed.
        paused = driver.stopped and not (driver.machine.ending or driver.winding_down)
        dispatcher.release(call, paused and step.state in (RUNNING, CUT_OFF))


async def _rejoin(dispatcher: Dispatcher, call: Call) -> Outcome | Fault | None:
    """What came of the attempt that an earlier process left on a worker, if there is one."""
    assert call.driver.cut_off
    past_return = call.driver.cut_off.pop(call.attempt.step)
    if await dispatcher.seek(call, PATIENCE if past_return else _SEEK_BEATS):
        return _read(call, await call.ending)
    return _lost(call) if past_return else None


async def _offer(dispatcher: Dispatcher, call: Call) -> Offer:
    """A run keeps the version that it first used."""
    node, machine = call.attempt.step.node, call.driver.machine
    node = node.binding.remote.tool or node
    signature, name = node.binding.signature, node.spec.type or ""
    while True:
        call.type = wanted = machine.versions.get(name, signature.module.name)
        offer = dispatcher.roster.offer(wanted)
        # Where the code is here too, the run has already chosen.
        if offer and (offer.name == wanted or is_absent(signature)):
            break
        await dispatcher.await_change(call)
    if is_absent(signature) and (offer.name != wanted or offer.secret):
        with call.attempt.lock:
            if machine.versions.get(name) != offer.name:
                call.driver.recorder.apply(Pinned("", clock.now(), name, offer.name, offer.secret))
            if node is call.attempt.step.node:
                remember_announced(call.attempt.step, offer.secret)
    call.type = offer.name
    return offer


async def _dispatch(dispatcher: Dispatcher, call: Call, offer: Offer) -> Outcome | Fault:
    dispatcher.queue(call, offer)
    return _read(call, await call.ending)


def _read(call: Call, result: list[Any] | None) -> Outcome | Fault:
    if result is None:
        return _lost(call)
    parcel, merge, parameters, spendings = result
    for spending in spendings:
        call.spend(*spending)
    if journal := call.driver.recorder.journal:
        # What could not cross the broker in clear must not be stored so either.
        journal.encryption.adopt(call.cipher or key_in(parcel))
    _bind(call.attempt.step, merge, parameters)
    return unpack_ending(parcel)


def _bind(step: LiveStep, merge: bool, parameters: list[str] | None = None) -> None:
    """What the recorder is about to look at, and only the worker knew."""
    binding = step.node.binding
    if not is_absent(binding.signature) or isinstance(binding, InnerBinding):
        return
    binding.merge = merge
    if new := [name for name in parameters or () if name not in binding.reads]:
        binding.reads = [*binding.reads, *new]


def _lost(call: Call) -> Fault:
    step, deaths = call.attempt.step, call.driver.deaths
    cause = "its worker died, or lost the broker"
    if step.past_return:
        return Fault("ProcessDied", cause, permanent=True)
    deaths[step.path] += 1
    if deaths[step.path] >= MAX_CRASHES:
        cause = f"{cause}, {deaths.pop(step.path)} times. Check its use of memory"
        return Fault("ProcessDied", cause, permanent=True)
    # As after any crash, it starts again whatever its `retry`.
    return Fault("WorkerLost", cause, [NotYet.__name__])


def _cache_key(call: Call, offer: Offer) -> str | None:
    """None if its templates read `outputs`, of which only the worker learns which."""
    step = call.attempt.step
    binding = step.node.binding
    if offer.is_class and offer.reads is None:
        raise ConfigError('with "cache", its class must declare `reads`.')
    if "outputs" in binding.reads:
        return None
    with call.attempt.lock:
        given = arguments_of(step, offer)
        values = {key: given.values[key] for key in sorted(given.values)}
        values = {key: value for key, value in values.items() if value is not MISSING}
        parts = [offer.code, given.node, given.tool, given.input, values]
        return hashlib.sha256(encode(parts)).hexdigest()
