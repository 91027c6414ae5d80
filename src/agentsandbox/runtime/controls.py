"""The nodes whose work the runner does itself, at once. Each gives the event that it comes to."""

from functools import lru_cache
from typing import Any

from agentsandbox.engine.events import Defined, Entered, Event, Expanded, Succeeded
from agentsandbox.engine.graph import PIPELINE
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.errors import DataError
from agentsandbox.modules.builtin.control import routed_to
from agentsandbox.runtime import clock
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.inputs import nested_context, own_input
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.rendering import Viewpoint
from agentsandbox.runtime.sealing import read_secrets
from agentsandbox.templates.faults import describe
from agentsandbox.values import NEW, snapshot

MAX_NESTING = 50


def route(step: LiveStep) -> Succeeded:
    binding: Binding = step.node.binding
    assert binding.choose
    targets = binding.choose(step)
    return Succeeded(
        step.path, clock.now(), _routed(*targets), (), True, (), targets, own_input(step)
    )


@lru_cache(maxsize=1024)
def _routed(*targets: str) -> dict[str, Any]:
    """A committed value never changes, so the rows that wait behind a router can share it."""
    return routed_to(list(targets))


def set_keys(step: LiveStep) -> Succeeded:
    binding: Binding = step.node.binding
    values = snapshot(binding.rendered_config(step), "config", NEW)
    return Succeeded(step.path, clock.now(), values, binding.reads)


def expand(batch: LiveStep) -> Expanded:
    render = batch.node.binding.items
    if not render:
        return Expanded(batch.path, clock.now(), None)
    items = render(batch)
    if not isinstance(items, list | tuple):
        remedy = " For a mapping, use `| items`." if isinstance(items, dict) else ""
        raise DataError(f'"for_each" needs a list, but got {describe(items)}.{remedy}')
    return Expanded(batch.path, clock.now(), snapshot(list(items), "for_each"))


def enter(nest: Nest, library: Library) -> list[Event]:
    given = own_input(nest)
    if nest.node.kind is not PIPELINE:
        return [Entered(nest.path, clock.now(), given)]
    if nest.path.count("/") >= MAX_NESTING:
        raise DataError(
            f"pipelines are nested more than {MAX_NESTING} deep. "
            'If one nests itself, stop it with "when", or use a loop.'
        )
    binding: Binding = nest.node.binding
    key, program = library.find(binding, {} if binding.agent else binding.rendered_config(nest))
    if binding.agent:
        from agentsandbox.runtime.agents.binding import first_context

        context = first_context()
        if key not in library.nested:
            # It is in a computed pipeline, so the agents among its tools are unchecked.
            Library(program, {}).complete(key)
    else:
        context = nested_context(nest, program.plan.definition.spec, given)
    if binding.checked:
        from agentsandbox.checks.analysis import check_plan

        check_plan(key, program, context)
    entered = Entered(nest.path, clock.now(), given, key, context, binding.apart)
    if key in library.nested:
        return [entered]
    library.add(key, program)
    read_secrets([program.source])
    return [Defined("", entered.at, key, program.source), entered]


def close(nest: Nest) -> Succeeded:
    assert nest.inner
    binding: Binding = (nest.plan.root if nest.plan else nest.node).binding
    if binding.closing:
        return Succeeded(nest.path, clock.now(), snapshot(binding.closing(nest), "output"))
    assert binding.output
    output = binding.output(Viewpoint(nest.inner.scope, nest.inner.final_view()))
    # The keys that it would double by handing them on.
    read = [key for key in binding.reads if nest.scope.reducers.get(key) in ("append", "sum")]
    return Succeeded(nest.path, clock.now(), snapshot(output, "output"), read)
