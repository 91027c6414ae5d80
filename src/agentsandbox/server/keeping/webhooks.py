"""From a signed delivery to one run."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NoReturn

from agentsandbox.definition import Definition, PipelineSpec
from agentsandbox.errors import (
    AgentSandboxError,
    ConfigError,
    InputError,
    Problem,
    RunBusy,
    StoreError,
)
from agentsandbox.modules.environment import Variables
from agentsandbox.runtime.handle import RunHandle
from agentsandbox.server.catalog import Catalog
from agentsandbox.server.keeping.live import LiveRuns, logger
from agentsandbox.server.keeping.reserving import Reservation, id_for
from agentsandbox.server.keeping.signatures import BadSignature, github_id, standard_id

REMEMBERED_SECONDS = 7 * 86400
"""Senders repeat a delivery for some days, and its run may be pruned sooner."""


class NoWebhook(AgentSandboxError):
    """No pipeline of that name has a `webhook`."""


async def receive(
    catalog: Catalog, live: LiveRuns, name: str, headers: Mapping[str, str], body: bytes
) -> tuple[str, bool]:
    try:
        orchestrator = await catalog.orchestrator(name)
    except AgentSandboxError as error:
        if isinstance(error, StoreError):
            raise
        orchestrator = None
    # The same words for both, since the sender has not yet shown who it is.
    if not orchestrator or not orchestrator.definition.spec.webhook:
        raise NoWebhook('There is no such webhook. Check the name, and that it has "webhook".')
    delivery = _verify(orchestrator.definition, headers, body)
    run_id = id_for(name, f"hook-{hashlib.sha256(delivery).hexdigest()[:24]}")
    store, key = orchestrator.runs.store, f"webhook/{run_id}"
    if await store.recall(key) or await store.runs(run_id=run_id):
        return run_id, False
    given = _input(orchestrator.definition.spec, body)

    async def start() -> RunHandle | None:
        async with Reservation(orchestrator) as reservation:
            await reservation.make(given, run_id)
            await store.remember(key, b"taken", REMEMBERED_SECONDS)
            return reservation.begin()

    try:
        await live.launch(start)
    except RunBusy:
        return run_id, False
    return run_id, True


def _verify(definition: Definition, headers: Mapping[str, str], body: bytes) -> bytes:
    webhook, variables = definition.spec.webhook, Variables(definition.folder, secret=True)
    assert webhook
    headers = {name.lower(): value for name, value in headers.items()}
    try:
        if not (secrets := [found for name in webhook.secret if (found := variables.get(name))]):
            raise ConfigError(f"{webhook.secret[0]} is not set. Set it where the server runs.")
        if webhook.signature == "github":
            return github_id(secrets, headers, body)
        return standard_id(secrets, webhook.tolerance, headers, body)
    except ConfigError as error:
        logger.error('The webhook of "%s" refuses everything: %s', definition.spec.name, error)
        raise BadSignature("The server cannot check signatures. Its log says why.") from None


def _input(spec: PipelineSpec, body: bytes) -> dict[str, Any]:
    """A vendor may add keys at any time, so those that the pipeline does not take are left out."""
    try:
        payload = json.loads(body, parse_constant=_not_json)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        remedy = "Have the sender use the content type application/json."
        raise InputError(Problem("the webhook's body is not a JSON object.", remedy))
    if spec.has_inputs:
        return {key: value for key, value in payload.items() if key in spec.inputs}
    return {key: value for key, value in payload.items() if key not in spec.context}


def _not_json(word: str) -> NoReturn:
    raise ValueError(word)
