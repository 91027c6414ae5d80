"""What a run has spent, and what its budgets allow. It follows from the journal's entries."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentsandbox.definition import Budget
from agentsandbox.engine.events import Budgeted, Entry, Refused, Spent
from agentsandbox.engine.graph import PIPELINE
from agentsandbox.engine.steps import WAITING, LiveStep, Nest
from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.modules.usage import NOTHING, Spending, spell_cost
from agentsandbox.runtime import clock
from agentsandbox.runtime.run import Run

Limits = dict[str, float]
"""`tokens` and `cost`, as far as they are limited."""


class Ledger:
    def __init__(self) -> None:
        self.totals: dict[str, Spending] = {}
        """By the path of each step that has spent, and of all that nest it; "" is the run."""
        self.refusal: Refused | None = None
        """Why the run has stopped, until it is taken up again."""
        self._given: dict[str, list[Budgeted]] = {}

    @staticmethod
    def of(run: Run) -> "Ledger":
        run.ledger = run.ledger or Ledger()
        return run.ledger

    @property
    def total(self) -> Spending:
        return self.totals.get("", NOTHING)

    def enter(self, entry: Entry) -> None:
        if isinstance(entry, Spent):
            amount = amount_of(entry)
            for path in and_around(entry.path):
                self.totals[path] = self.totals.get(path, NOTHING) + amount
        elif isinstance(entry, Refused):
            self.refusal = entry
        elif isinstance(entry, Budgeted):
            self.refusal = None
            self._given.setdefault(entry.node, []).append(entry)

    def refuse(self, step: LiveStep, model: str, priced: bool) -> Refused | None:
        """Why the step may not make a call, if it may not. The run's own budget comes first."""
        for nest, limits in self._budgets(step):
            spent, whose = self.totals.get(nest.path, NOTHING), _whose(nest)
            if spent.tokens >= limits.get("tokens", float("inf")):
                key, used = "tokens", f"{spent.tokens:,} of {limits['tokens']:,} tokens"
            elif spent.cost >= limits.get("cost", float("inf")):
                key = "cost"
                used = f"a cost of {spell_cost(spent.cost)} of {spell_cost(limits['cost'])}"
            else:
                continue
            cause = f"{whose} is spent: {used}"
            enough = 2 * max(limits[key], getattr(spent, key))
            return Refused(step.path, clock.now(), cause, _name(nest), key, enough)
        return None if priced else self.refuse_unpriced(step, model)

    def refuse_unpriced(self, step: LiveStep, model: str) -> Refused | None:
        for nest, limits in self._budgets(step):
            if "cost" in limits:
                which = f'the model "{model}"' if model else "its model"
                cause = f"{_whose(nest)} limits cost, but {which} has no prices"
                return Refused(step.path, clock.now(), cause, _name(nest), "cost", None)
        return None

    def limits(self, step: LiveStep) -> bool:
        """Whether a call of the step's could be refused."""
        return bool(self.refusal or next(self._budgets(step), None))

    def _budgets(self, step: LiveStep) -> Iterator[tuple[Nest, Limits]]:
        for nest in reversed(list(step.and_outer())):
            if isinstance(nest, Nest) and nest.plan:
                written = limits_of(nest.plan.definition.spec.budget)
                given = self._given.get(_name(nest), ()) if self._given else ()
                limits: dict[str, Any] = dict(written)
                for entry in given:
                    for key, value in entry.limits.items():
                        # An edit of the file since then is the later word.
                        if entry.written is None or entry.written.get(key) == written.get(key):
                            limits[key] = value
                if limits := {key: value for key, value in limits.items() if value is not None}:
                    yield nest, limits


def new_budget(run: Run, node: str, limits: Mapping[str, float | None]) -> Budgeted:
    """Raises `InputError` unless `node` is empty, for the run, or nests a pipeline."""
    nests = (it for it in run.machine.steps.values() if isinstance(it, Nest) and it.plan)
    open_now = {_name(nest): nest.plan for nest in nests}
    known = {it.id for plan in run.library.all_plans for it in plan.nodes if it.kind is PIPELINE}
    if node not in open_now and node not in known:
        remedy = did_you_mean(node, sorted(known), "Leave it out, for the budget of the whole run.")
        raise InputError(Problem(f'budget: no node "{node}" nests a pipeline.', remedy))
    plan = open_now.get(node)
    written = limits_of(plan.definition.spec.budget) if plan else None
    return Budgeted("", clock.now(), node, dict(limits), written)


def racing_sleeps(run: Run) -> list[LiveStep]:
    """They would win for no other reason than that a budget has held the run up."""
    return [
        step
        for step in run.machine.steps.values()
        if step.state is WAITING
        and step.node.spec.type == "sleep"
        and any(each.contends for each in step.and_outer())
    ]


def limits_of(budget: Budget | None) -> Limits:
    pairs = (("tokens", budget.tokens), ("cost", budget.cost)) if budget else ()
    return {key: value for key, value in pairs if value is not None}


def amount_of(entry: Spent) -> Spending:
    return Spending.of(entry.input_tokens, entry.output_tokens, entry.cost)


def and_around(path: str) -> Iterator[str]:
    """A step's path, then those of its `for_each` and of the steps that nest it, then ""."""
    while path:
        yield path
        outer, _, last = path.rpartition("/")
        path = path[: path.rindex("[")] if last.endswith("]") else outer
    yield ""


def _name(nest: Nest) -> str:
    return nest.node.id if nest.path else ""


def _whose(nest: Nest) -> str:
    return f'the budget of "{nest.path}"' if nest.path else "the run's budget"
