"""One call of a served module."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from uuid import uuid4

from agentsandbox.errors import ConfigError, DataError, NotYet, PermanentError
from agentsandbox.modules.builtin.remote.protocol import Call, Failure, Reply
from agentsandbox.modules.signatures import MissingArgument, Signature
from agentsandbox.modules.step import DONE, Step
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.calling import make_call
from agentsandbox.runtime.configs import check_config
from agentsandbox.runtime.context import NEXT_TARGET, StepContext
from agentsandbox.runtime.failures import Fault

_REPEATABLE = (
    'the module has a point of no return, but its node says "idempotent: true", '
    "so the call might be sent twice. Remove that from the node's config."
)


@dataclass(slots=True, kw_only=True)
class ServedStep(Step):
    """The caller's step, as a served module sees it."""

    caller_key: str
    caller_trace: Mapping[str, str] = field(repr=False)
    idempotent: bool
    over: bool = False

    @property
    def key(self) -> str:
        return self.caller_key

    @property
    def trace_headers(self) -> dict[str, str]:
        return dict(self.caller_trace)

    def point_of_no_return(self) -> Awaitable[None]:
        """The caller recorded its own before it sent the call, unless that may be repeated."""
        if self.idempotent:
            raise ConfigError(_REPEATABLE)
        if self.over:
            raise PermanentError("the caller has gone, and the attempt must not go on.")
        return DONE


async def execute(signature: Signature, call: Call, trace: Mapping[str, str]) -> Reply:
    """Cancelling it cancels an async module. A thread goes on, and its result is dropped."""
    caller = call.step
    step = ServedStep(
        caller.run_id,
        caller.path or call.module,
        caller.node_id or call.module,
        caller.attempt,
        # Calls that name no key must not pass for repeats of one another.
        caller_key=caller.key or uuid4().hex,
        caller_trace=trace,
        idempotent=call.idempotent,
    )
    try:
        outcome = await _attempt(signature, call, step)
    except GeneratorExit:
        raise
    except BaseException as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        outcome = Fault.of(error)
    finally:
        step.over = True
    if isinstance(outcome, Outcome):
        return Reply(outcome.result)
    pause = float(outcome.retry_after) if 0 < outcome.retry_after < float("inf") else 0.0
    put_off = isinstance(outcome.error, NotYet)
    failure = Failure(
        message=outcome.message, permanent=outcome.permanent, retry_after=pause, not_yet=put_off
    )
    if not put_off:
        # The traceback stays in the service's log, since it shows the service's code.
        report = f"{call.module} failed: {outcome.message}\n{outcome.trace()}"
        step.log.warning("%s", report.rstrip())
    return Reply(error=failure)


async def _attempt(signature: Signature, call: Call, step: Step) -> Outcome | Fault:
    # In a pipeline this is done on loading, but the caller does not know the module.
    for _, cause, remedy in check_config(call.config, (), signature):
        raise ConfigError(f"in its config, {cause} {remedy}".rstrip())
    context = StepContext(call.values) if signature.is_class else None
    get = call.values.__getitem__
    try:
        work = signature.prepare(call.config, call.input, get, lambda: step, context)
    except MissingArgument as error:
        cause = f'it needs "{error.name}". Add that to the node\'s "values" or "config".'
        raise ConfigError(cause) from None
    outcome = await make_call(work, signature.is_async, context)
    if isinstance(outcome, Outcome) and (outcome.edits or outcome.target is not None):
        key = outcome.edits[0][0] if outcome.edits else NEXT_TARGET
        raise DataError(
            f'it changed self.context["{key}"], but a service cannot write to its caller\'s '
            'context. Return the value, or "routed_to" for a route.'
        )
    return outcome
