"""Going on with a run under another budget."""

from collections.abc import Mapping
from typing import Any

from agentsandbox.definition import Budget, Definition
from agentsandbox.definition.forms import Mistake
from agentsandbox.definition.model import keys_of
from agentsandbox.engine.events import Event, Retried
from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.runtime import clock
from agentsandbox.runtime.edits import compile_edit, edited_in_place
from agentsandbox.runtime.history import History
from agentsandbox.runtime.ledger import Ledger, new_budget, racing_sleeps
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.records import pack_events
from agentsandbox.runtime.run import Run


def going_on(run: Run, given: Mapping[str, Any] | None) -> list[bytes]:
    """Takes the run past its refusal, under the budget that is given, and records that."""
    node, limits = _checked(given or {})
    ledger, entry = Ledger.of(run), new_budget(run, node, limits)
    events: list[Event] = [entry]
    if ledger.refusal:
        # The time for which it has stood still must not time it out.
        sleeps = [step.path for step in racing_sleeps(run)]
        events.append(retried := Retried("", clock.now(), sleeps))
        run.machine.apply(retried)
    ledger.enter(entry)
    return [pack_events(events)]


def edited_for_budget(history: History, run: Run) -> Definition | None:
    """The run's file, if it has been edited in a way that may lift the refusal."""
    assert run.ledger and run.ledger.refusal
    old = Library.restore(history.sources, bound=False)
    new = edited_in_place(history, old)
    lacked_prices = run.ledger.refusal.enough is None
    if new and (lacked_prices or _budgets(compile_edit(history, new)) != _budgets(old)):
        return new
    return None


def _budgets(library: Library) -> dict[str, Budget | None]:
    plans = {"": library.main.plan, **library.plans}
    return {key: plan.definition.spec.budget for key, plan in plans.items()}


def _checked(given: Mapping[str, Any]) -> tuple[str, dict[str, float | None]]:
    if not isinstance(given, Mapping):
        raise InputError(Problem(f"budget: {given!r:.60} is not a mapping.", _EXAMPLE))
    known, limits = keys_of(Budget), dict(given)
    node = str(limits.pop("node", ""))
    for key, value in limits.items():
        if key not in known:
            remedy = did_you_mean(str(key), known, "Its keys are tokens, cost and node.")
            raise InputError(Problem(f'budget: the key "{key}" is unknown.', remedy))
        try:
            limits[key] = None if value is None else known[key][1].read(value)
        except Mistake as mistake:
            cause = f'budget: "{key}" is {value!r:.60}, which {mistake.cause}.'
            raise InputError(Problem(cause, mistake.remedy)) from None
    return node, limits


_EXAMPLE = 'Write {"tokens": 200_000, "cost": 5}.'
