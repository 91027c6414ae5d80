"""What the journal keeps of a step's wait, and the question and the time that follow from it.

A stored wait is a stored format. It has an `id`, the `ask`, `signal`, `fields` and `default` of
its `Wait`, the times `since` and `until`, and two flags: `doubt`, if it asks about an attempt that
was cut off, and `timeout`, if it is the node's timeout that ends it.
"""

import math
from typing import Any

from agentsandbox.engine.steps import WAITING, LiveStep, Nest
from agentsandbox.errors import DataError, InputError
from agentsandbox.modules.waits import Wait, check_answer, fields_spec
from agentsandbox.observe.redaction import without_secrets
from agentsandbox.runtime.attempts import Outcome
from agentsandbox.runtime.letters import Question, new_token
from agentsandbox.runtime.run import Run
from agentsandbox.values import same

_DOUBT_FIELDS = {
    "happened": {"type": "bool", "description": "Whether its effect took place"},
    "result": {"type": "dict?", "description": "If so, what the step would have returned"},
}


def returned_wait(step: LiveStep, outcome: Outcome, now: float) -> dict[str, Any]:
    """Of an attempt whose result is a `Wait`. Raises `DataError` if that is not valid."""
    wait: Wait = outcome.result
    if not step.node.binding.signature.waits:
        raise DataError("it returned a Wait, so its return annotation must name that class.")
    if outcome.edits:
        raise DataError("it returned a Wait, and such a module cannot change self.context.")
    if (wait.ask, wait.signal, wait.seconds, wait.until) == (None,) * 4:
        raise DataError("it returned a Wait with nothing to wait for.")
    if wait.ask is not None and wait.signal is not None:
        raise DataError('it returned a Wait with both "ask" and "signal". Keep one of them.')
    try:
        stored = _stored(wait, now, step.node.spec.timeout)
        # Many rows may wait at one node, and need not each hold a copy of its fields.
        if same(wait.fields, written := step.node.binding.config.get("fields")):
            stored["fields"] = written
        fields_spec(wait.fields or {})
        if wait.fields is not None and wait.default is not None:
            stored["default"] = check_answer(wait.fields, wait.default)
    except (InputError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"it returned a Wait that is not valid: {error}") from None
    return stored


def doubtful_wait(step: LiveStep, now: float) -> dict[str, Any]:
    ask = f'"{step.path}" was cut off past its point of no return. Did it happen?'
    wait = Wait(f"{ask} If not, it runs again.", fields=_DOUBT_FIELDS)
    return _stored(wait, now, None) | {"doubt": True}


def _stored(wait: Wait, now: float, timeout: float | None) -> dict[str, Any]:
    own = min(
        math.inf if wait.seconds is None else now + wait.seconds,
        math.inf if wait.until is None else wait.until.timestamp(),
    )
    until = min(own, now + (timeout or math.inf))
    return {
        "id": new_token("q"),
        "ask": without_secrets(wait.ask),
        "signal": wait.signal,
        "fields": wait.fields,
        "since": now,
        "until": until if until < math.inf else None,
        "default": wait.default,
        "doubt": False,
        "timeout": until < own,
    }


def question_of(run: Run, step: LiveStep) -> Question | None:
    """For a step that is waiting."""
    wait = step.wait
    if wait["ask"] is None:
        return None
    number = key = None
    if run.batch:
        row = row_around(step)
        number, key = row.index + 1, row.scope.base.get(run.batch["key"])
    asked = (wait["ask"], wait["fields"] or {}, wait["since"], wait["until"])
    return Question(wait["id"], run.id, run.name, step.path, *asked, number, key)


def wake_time(run: Run) -> float | None:
    times = [step.wait["until"] for step in waiting_steps(run)]
    for step in run.machine.steps.values():
        if isinstance(step, Nest) and step.inner and step.timeout:
            times.append(step.entered_at + step.timeout)
    return min(filter(None, times), default=None)


def waiting_steps(run: Run) -> list[LiveStep]:
    return [step for step in run.machine.steps.values() if step.state is WAITING]


def row_around(step: LiveStep) -> LiveStep:
    while not (step.batch and step.batch.of_rows) and step.frame.owner:
        step = step.frame.owner
    return step
