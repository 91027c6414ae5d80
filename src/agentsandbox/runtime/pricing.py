"""Finds, before a run, the models that a `cost` budget could not count."""

from collections.abc import Iterator, Sequence

from agentsandbox.engine.graph import Plan
from agentsandbox.errors import Problem

_REMEDY = (
    'Add "prices: {input: 2.5, output: 10}" to its config, each for a million tokens. '
    "For a model that is free, write 0."
)


def unpriced_nodes(plans: Sequence[Plan]) -> Iterator[Problem]:
    """The first plan nests the others. What this cannot see is refused when its call is due."""
    for plan in plans:
        if not (_limits_cost(plan) or _limits_cost(plans[0])):
            continue
        for node in plan.nodes:
            signature = node.binding.signature
            paid = signature and signature.module.builtin and "prices" in signature.fields
            # The steps of an agent have their prices from the agent, which is checked itself.
            inner = (node.spec.type or "").startswith("agent.")
            if paid and not inner and node.spec.config.get("prices") is None:
                cause = f'node "{node.id}" has no "prices", which a "budget" with a "cost" needs.'
                yield plan.definition.problem(node.where, cause, _REMEDY)


def _limits_cost(plan: Plan) -> bool:
    budget = plan.definition.spec.budget
    return budget is not None and budget.cost is not None
