"""Makes a prepared call outside any run: for a host's caller, or on a worker."""

from collections.abc import Callable
from inspect import isawaitable
from typing import Any

from agentsandbox.runtime.attempts import Outcome, conclude
from agentsandbox.runtime.context import StepContext
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.threads import ThreadCall


async def make_call(
    work: Callable[[], Any], is_async: bool, context: StepContext | None
) -> Outcome | Fault:
    """Raises whatever an async module does. A plain one gets a thread."""
    if is_async:
        returned = work()
    else:
        returned, failure = await ThreadCall(work)
        if failure:
            return Fault.of(failure)
    return conclude(await returned if isawaitable(returned) else returned, context)
