"""Groups and nested pipelines, walked in place, since they see the context around them."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from agentsandbox.checks import calls
from agentsandbox.checks.branches import Branch, meet
from agentsandbox.checks.demands import Source
from agentsandbox.checks.effects import Effect, Write
from agentsandbox.checks.knowledge import Arrival, State, joined
from agentsandbox.checks.reading import Reader
from agentsandbox.checks.shapes import ANY, Shape, Shapes, of_input, of_value
from agentsandbox.checks.sites import Region, Site
from agentsandbox.definition import Definition
from agentsandbox.engine.graph import Node, Plan
from agentsandbox.errors import PipelineError
from agentsandbox.runtime.library import Library

if TYPE_CHECKING:
    from agentsandbox.checks.walk import Walk

_REPEATED_NODES = 5000
_MAX_DEPTH = 30


class Nested:
    """The pipelines that nodes nest."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._plans: dict[object, Plan | None] = {}
        self._walked: set[Plan] = set()
        self._budget = _REPEATED_NODES

    def plan_of(self, node: Node) -> Plan | None:
        """None if it is chosen during the run."""
        binding = node.binding
        if binding.templates:
            return None
        key = node if binding.agent else (binding.folder, binding.allow, repr(binding.config))
        if key not in self._plans:
            try:
                self._plans[key] = self._library.find(binding, binding.config)[1].plan
            except PipelineError:
                self._plans[key] = None
        return self._plans[key]

    def admits(self, plan: Plan, site: Site) -> bool:
        """Whether to walk it here. Walking each use of a pipeline could take exponential time."""
        around = [each.region.definition for each in site.lineage()]
        if plan.definition in around or len(around) > _MAX_DEPTH:
            return False
        if plan in self._walked:
            self._budget -= len(plan.nodes)
            return self._budget >= 0
        self._walked.add(plan)
        return True


def pipeline(walk: Walk, reader: Reader, given: Source) -> tuple[Effect, bool]:
    """As `sub_graph`."""
    site, keys = reader.site, walk.survey.keys
    binding = site.node.binding
    calls.read_config(reader, binding.signature)
    plan = walk.nested.plan_of(site.node)
    if not plan or not walk.nested.admits(plan, site):
        walk.survey.nested_ids.update(node.id for node in (plan.nodes if plan else ()))
        reducers = site.region.definition.spec.reducers
        return Effect(ANY, tuple(Write(key, ANY, False) for key in reducers)), True
    spec, shapes = plan.definition.spec, reader.settled(given)
    passed: dict[str, Shapes] = {}
    unknown = False
    for shape in shapes if binding.input or binding.input_path else ():
        unknown |= shape.cls in (object, dict) and shape.fields is None
        passed |= {key: found if len(shapes) == 1 else ANY for key, found in shape.fields or ()}
    front = {key: ANY if unknown else of_value(value) for key, value in spec.context.items()}
    front |= {key: ANY if key in front else found for key, found in passed.items()}
    for name, declared in spec.inputs.items():
        if declared.required and name not in front and not unknown:
            reader.read(("config",), (name,))
        front[name] = of_input(declared)
    state = keys.after(reader.state, (), opaque=unknown)
    # A field that may be absent leaves the outer value in view.
    whole = len(shapes) == 1 and shapes[0].cls is dict and not shapes[0].optional
    own = {*spec.context, *spec.inputs}
    state = keys.after(state, [Write(key, front[key], whole or key in own) for key in front])
    return sub_graph(walk, Reader(walk.survey, site, state), plan.definition, plan.root, ANY, front)


def sub_graph(
    walk: Walk,
    reader: Reader,
    definition: Definition,
    whole: Node,
    given: Shapes,
    front: Collection[str] = (),
) -> tuple[Effect, bool]:
    """The effect of running the body of `whole`, and whether its result is yet to be merged."""
    survey, site = walk.survey, reader.site
    node, keys = site.node, walk.survey.keys
    assert whole.body
    region = Region(definition, whole.body, site)
    start = Arrival(site.branch, reader.state, given)
    ends = walk.graph(region, {edge: start for edge, _ in whole.body.entering})
    if site.region.graph:
        survey.nested_ids.update(whole.body.holders)
    elif not whole.has_output:
        return Effect(), False
    final = _after_all(start, ends, race=whole.body.final is None)
    for ending in filter(None, map(walk.endings.get, whole.body.ends)):
        final = final._replace(expected=final.expected & ending.expected)
    last = Reader(survey, site._replace(region=region, node=whole), final)

    writes = []
    for name in region.written:
        source, bit = last.source((name,)), keys[name].bit
        # Only a key that was unwritten on the way in is known to have been replaced inside.
        replaces = bool(final.replaced & bit and not reader.state.replaced & bit)
        expected = bool(final.expected & bit) and name not in front
        writes.append(Write(name, source.shapes or ANY, replaces, expected))
    if not (whole.has_output or node.destination or node.for_each):
        return Effect(ANY, tuple(writes), region.opaque), False

    reducers = site.region.definition.spec.reducers
    names = [key for key in reducers if region.opaque or key in region.written]
    folded = tuple(Write(key, ANY, False) for key in names)
    if whole.has_output:
        output = whole.spec.output if whole.id else definition.spec.output
        return Effect(last.shapes(("output",), output), folded), True
    fields = {write.key: write.shapes for write in writes if write.key not in reducers}
    # They stand in for a key that parallel steps have made ambiguous.
    fields |= {f"{name}_output": ANY for name in whole.body.holders}
    shape = Shape(dict, tuple(fields.items()), frozenset(fields))
    has_inner = any(inner.body or inner.spec.type == "pipeline" for inner in whole.body.nodes)
    unknown = region.opaque or has_inner or names
    return Effect((Shape(dict),) if unknown else (shape,), folded), False


def _after_all(start: Arrival, ends: list[Arrival], race: bool) -> State:
    expected: dict[Branch, int] = {}
    for branch, state, _ in ends:
        expected[branch] = expected.get(branch, 0) | state.expected
    if meet(expected)[0] is not start.branch:
        ends = [*ends, start]
    state = joined(ends, race).state
    return state._replace(expected=meet({start.branch: start.state.expected} | expected)[1])
