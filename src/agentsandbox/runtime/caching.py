"""`cache`: an attempt's outcome, reused for the same code, config, input and arguments."""

import hashlib
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from agentsandbox.engine.outcomes import visible
from agentsandbox.engine.steps import LiveStep
from agentsandbox.engine.writes import MISSING
from agentsandbox.errors import ConfigError, DataError, StoreError
from agentsandbox.modules.signatures import Signature
from agentsandbox.modules.waits import Wait
from agentsandbox.runtime import clock
from agentsandbox.runtime.attempts import Attempt, Outcome
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.inputs import input_of
from agentsandbox.runtime.journal import Journal
from agentsandbox.runtime.keys import key_of
from agentsandbox.runtime.routing import chosen_routes
from agentsandbox.runtime.sealing import seal, unseal
from agentsandbox.stores import Store
from agentsandbox.values import decode, encode


async def recall_or_make(
    attempt: Attempt,
    make: Callable[[], Awaitable[Outcome | Fault]],
    store: Store,
    journal: Journal | None,
    known: tuple[str, Collection[str] | None] | None = None,
) -> Outcome | Fault:
    """`known` is the key and the module's `reads`, where only a worker could tell them."""
    seconds, signature = attempt.step.node.policy.cache, attempt.step.node.binding.signature
    with attempt.lock:
        key, reads = known or (_key(attempt.step, signature), signature.reads)
    if data := await store.recall(key):
        # An entry whose class, secret or key is gone is as good as none.
        with suppress(DataError, ConfigError, StoreError):
            used = key_of(data, "A cache entry")
            made_at, *parts = decode(unseal(used.decrypt(data, "A cache entry") if used else data))
            if clock.now() - made_at < seconds:
                if journal:
                    # What another run has encrypted must not be in clear in this one.
                    journal.encryption.adopt(used)
                return Outcome(*parts)
    outcome = await make()
    if isinstance(outcome, Outcome) and not attempt.over and type(outcome.result) is not Wait:
        if undeclared := [name for name in outcome.read if name not in (reads or ())]:
            raise ConfigError(f'it has a "cache", but read "{undeclared[0]}". Add that to `reads`.')
        if attempt.step.node.routes:
            # It raises for a route that is not declared, which would fail every later run too.
            chosen_routes(attempt.step, outcome)
        parts = [outcome.result, list(outcome.edits), list(outcome.read), outcome.target]
        data = seal(encode([clock.now(), *parts]))
        # The work is done, and the journal will report a store that cannot be written.
        with suppress(StoreError):
            await store.remember(
                key, journal.encryption.protect(data) if journal else data, seconds
            )
    return outcome


def _key(step: LiveStep, signature: Signature) -> str:
    config = step.node.binding.rendered_config(step)
    names = [each.name for each in signature.parameters if each.name not in config]
    values = {name: visible(step, name) for name in (*names, *sorted(signature.reads or ()))}
    parts = [
        step.node.binding.code,
        # With the step, a module can find files beside its pipeline.
        str(step.node.binding.folder) if signature.takes_step or signature.is_class else None,
        config,
        input_of(step) if signature.takes_input else None,
        {name: value for name, value in values.items() if value is not MISSING},
    ]
    return hashlib.sha256(encode(parts)).hexdigest()
