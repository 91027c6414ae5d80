"""Turns what one node reads, in its templates and its parameters, into demands."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agentsandbox.checks import fitting
from agentsandbox.checks.demands import Demand, Source, spelled
from agentsandbox.checks.knowledge import State
from agentsandbox.checks.shapes import ANY, NONE, Shape, Shapes, of_class, of_list, of_value
from agentsandbox.checks.sites import Site
from agentsandbox.checks.survey import Survey, Variable
from agentsandbox.definition import Where
from agentsandbox.engine.graph import LOOP
from agentsandbox.engine.views import sees
from agentsandbox.templates import Compiled, compile_value, is_template
from agentsandbox.templates.access import KEYED_ONLY
from agentsandbox.templates.outline import Path, Term


def fixed(shapes: Shapes) -> Source:
    """A value that does not come from the context."""
    return Source(("",), shapes)


class Reader:
    """Reads for one node, in one state of the context."""

    __slots__ = ("site", "state", "survey")

    def __init__(self, survey: Survey, site: Site, state: State) -> None:
        self.survey, self.site, self.state = survey, site, state

    def perhaps(self) -> "Reader":
        """For reads that may not be made."""
        return Reader(self.survey, self.site._replace(fatal=False), self.state)

    def demand(
        self, where: Where, rule: Callable[..., Any], *sources: Source, optional: bool = False
    ) -> None:
        if not any(source.shapes is ANY for source in sources):
            self.survey.weigh(Demand(self.site, where, sources, rule, optional))

    def read(self, where: Where, path: Path) -> Source:
        """Demands that the path exists."""
        source = self.source(path)
        if source.doubt or len(path) > 1 or not source.shapes:
            self.survey.weigh(Demand(self.site, where, (source,)))
        return source

    def _read_in_template(self, where: Where, path: Path) -> Source:
        name, survey = str(path[0]), self.survey
        if name not in KEYED_ONLY or self._declares(name):
            return self.read(where, path)
        if len(path) > 1 and name != "outputs":
            survey.variables.append(Variable(self.site, where, name, str(path[1])))
        elif len(path) > 1 and self._output(str(path[1])) is None:
            # A key of that name, written or given, would stand in front of the engine's.
            unwritten = name not in survey.keys and self.state.clear < 0
            if unwritten and survey.spec.has_inputs:
                return self.read(where, (f"{path[1]}_output",))
        return Source(path, ANY)

    def source(self, path: Path) -> Source:
        name, state, keys = str(path[0]), self.state, self.survey.keys
        key, shapes = keys.get(name), keys.shapes(state, name)
        if name.endswith("_output") and (result := self._output(name.removesuffix("_output"))):
            clear = state.clear & key.bit if key else state.clear < 0
            return Source(path, shapes + result if clear else ANY, present=True)
        if name == "errors":
            return Source(path, ANY)
        if not key:
            if state.clear < 0:
                return Source(path, (), True)
            return Source(path, ANY, doubt="" if state.opaque else "later")
        doubt, replaced = "", bool(state.replaced & key.bit)
        if not state.opaque and not state.expected & key.bit:
            if shapes:
                doubt = "skipped" if self.survey.may_miss(self.site, name) else ""
            elif not state.clear & key.bit:
                doubt = "later"
        if not state.clear & key.bit:
            return Source(path, ANY, doubt=doubt)
        return Source(path, shapes, not replaced, replaced and not key.fragile, doubt)

    def value(self, where: Where, value: Any) -> Source:
        """Any value that may hold templates."""
        if isinstance(value, str) and is_template(value):
            return self.template(where, compile_value(value))
        if type(value) is dict:
            fields = tuple((key, self.shapes((*where, key), value[key])) for key in value)
            return fixed((Shape(dict, fields),))
        if isinstance(value, list | tuple):
            found = [self.shapes((*where, index), item) for index, item in enumerate(value)]
            return fixed(of_list(found) if type(value) is list else ANY)
        return fixed(of_value(value))

    def shapes(self, where: Where, value: Any) -> Shapes:
        return self.settled(self.value(where, value))

    def settled(self, source: Source) -> Shapes:
        """What it is whatever the input, to be handed on to other nodes."""
        return source.value(self.survey.declared) or ANY

    def template(self, where: Where, compiled: Compiled) -> Source:
        outline = compiled.outline
        self.survey.provided_for.update(compiled.optional)
        read = {path: self._read_in_template(where, path) for path in outline.reads}

        def source(term: Term) -> Source:
            return read[term] if isinstance(term, tuple) else fixed(of_class(term))

        for sign, *terms in outline.operations:
            left, right = map(source, terms)
            labels = (spelled(left.path), spelled(right.path))
            self.demand(where, partial(fitting.operation, sign, labels), left, right)
        for tested in map(source, outline.truths):
            self.demand(where, partial(fitting.truth, spelled(tested.path)), tested)
        return source(outline.result)

    def argument(
        self, where: Where, name: str, annotation: Any, source: Source, optional: bool = False
    ) -> None:
        if annotation is not Any and annotation is not object:
            label = spelled(source.path) or "what it is given"
            rule = partial(fitting.argument, name, annotation, label)
            self.demand(where, rule, source, optional=optional)

    def _declares(self, name: str) -> bool:
        spec = self.site.region.definition.spec
        return name in spec.context or name in spec.inputs

    def _output(self, node_id: str) -> Shapes | None:
        """The result of a node, or None if it cannot be read from here."""
        seen_here = False
        for site in self.site.lineage():
            graph, owner, view = site.region.graph, site.region.owner, site.node.view
            if not graph or not (holder := graph.holders.get(node_id)):
                continue
            seen_here = True
            if view is None or holder.contends or (owner and owner.node.kind is LOOP):
                return ANY
            if site.node not in graph.nodes[site.node.label : site.node.label + 1]:
                return ANY
            if sees(view, holder.label):
                shapes, branch = self.survey.results.get((site.region, holder), (ANY, None))
                return shapes if branch and not branch.depth else shapes + NONE
        # A nested graph hands out its nodes' results in place of a key that is ambiguous.
        return ANY if not seen_here and node_id in self.survey.nested_ids else None
