"""A race that reads as if it did something else."""

from collections.abc import Iterator

from agentsandbox.engine.graph import Plan
from agentsandbox.errors import Problem


def misleading(plan: Plan) -> Iterator[Problem]:
    for node in plan.nodes:
        spec = node.spec
        cancels = node.first and not node.finish_rest
        if cancels and "cancel_rest" in spec.written and spec.join == "all":
            yield plan.definition.problem(
                (*node.where, "cancel_rest"),
                f'node "{node.id}" cancels its other items, since "cancel_rest" is about "join".',
                'To let them finish, write "finish_rest: true" in its place.',
            )
