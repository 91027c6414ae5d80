"""One pass through the graph, in order, that carries what is known of the context along edges."""

from collections.abc import Collection, Mapping
from functools import partial

from agentsandbox.checks import calls, fitting, loops, nesting
from agentsandbox.checks.branches import Branch
from agentsandbox.checks.edges import departures
from agentsandbox.checks.effects import Effect, Write, landing, spread
from agentsandbox.checks.knowledge import Arrival, State, joined
from agentsandbox.checks.reading import Reader, fixed
from agentsandbox.checks.shapes import ANY, NONE, Shape, Shapes, either, of_class
from agentsandbox.checks.sites import Region, Site
from agentsandbox.checks.survey import Survey
from agentsandbox.engine.graph import GROUP, LOOP, PIPELINE, ROUTER, Edge, Node, Plan
from agentsandbox.engine.views import sees
from agentsandbox.runtime.library import Library
from agentsandbox.templates import compile_condition

_FOLDED = {"append": of_class(list), "merge": of_class(dict)}


class Walk:
    def __init__(self, library: Library, plan: Plan | None = None) -> None:
        self.library, self._plan = library, plan or library.main.plan
        self.survey = Survey(self._plan.definition.spec)
        self.nested = nesting.Nested(library)
        self.apart: dict[Plan, Collection[str]] = {}
        """The pipelines that are tools, each with the keys that it is given."""
        self.endings: dict[Node, State] = {}
        """What the graph is left with by each node that ends it."""
        self.loop_writes = loops.LoopWrites(self.nested)

    def pipeline(self) -> Survey:
        plan = self._plan
        outside = Site(Region(plan.definition, None, None), plan.root, Branch(), True, False)
        nesting.sub_graph(
            self, Reader(self.survey, outside, State()), plan.definition, plan.root, ANY
        )
        return self.survey

    def graph(self, region: Region, arrivals: dict[Edge, Arrival]) -> list[Arrival]:
        """How the last nodes end. `arrivals` is left with the edges that leave the graph."""
        assert region.graph and region.owner
        fatal, wary = region.owner.fatal, region.owner.wary
        in_loop = region.owner.node.kind is LOOP
        # An edge back to a loop's head brings nothing to the first pass.
        back, ends = region.graph.back, []
        for node in region.graph.nodes:
            incoming = [arrivals.pop(edge) for edge in node.sources if edge not in back]
            branch, state, given = joined(incoming, race=node.join > 0)
            handled = node.policy.on_error != "abort"
            spared = handled or node.racing or node.first or _preempted(node, region.graph.ends)
            site = Site(region, node, branch, fatal and not spared, wary or handled)
            if node.kind is LOOP:
                state = loops.follow(self, site, state, arrivals)
            else:
                state = self._step(Reader(self.survey, site, state), given, arrivals)
            # What flows on along `next` is in the state of a later node.
            if in_loop or handled or node.ends or not node.follows:
                ends.append(Arrival(branch, state))
        return ends

    def _step(self, reader: Reader, given: Shapes, arrivals: dict[Edge, Arrival]) -> State:
        survey, site, before = self.survey, reader.site, reader.state
        node = site.node
        when, handled = node.spec.when, node.policy.on_error != "abort"
        if when is not None:
            reader.template(("when",), compile_condition(when))
            reader = Reader(survey, site._replace(fatal=False, wary=True), before)
        result, writes, opaque = self._effect(reader, given)
        if reducers := site.region.definition.spec.reducers:
            writes = _reduced(reader, writes, reducers)
        for write in writes:
            survey.writers.setdefault(write.key, []).append(reader.site)
            site.region.written[write.key] = None
            survey.keys[write.key].fragile |= handled or not write.replaces
        if opaque:
            survey.opaque = site.region.opaque = True
        if node.destination:
            survey.destinations.append((reader.site, result))
        done = survey.keys.after(before, writes, opaque) if writes or opaque else before
        if node.ends:
            self.endings[node] = done
        if when is None and not handled:
            survey.results[site.region, node] = (result, site.branch)
            if not node.routes and node.kind is not ROUTER:
                arrivals.update(dict.fromkeys(node.edges, Arrival(site.branch, done, result)))
                return done
            unsure = done
        else:
            unsure = survey.keys.after(before, writes, opaque, sure=False)
        arrivals.update(departures(node, site.branch, done, unsure, result))
        return unsure

    def _effect(self, reader: Reader, given: Shapes) -> Effect:
        node = reader.site.node
        if node.for_each:
            reader, given = calls.per_item(reader)
        for limit in node.policy.shared:
            if limit.key:
                reader.value((limit.setting, "key"), limit.key)
        source = calls.own_input(reader, given)
        if node.kind is GROUP:
            definition = reader.site.region.definition
            effect, merge = nesting.sub_graph(
                self, reader, definition, node, reader.settled(source)
            )
        elif node.is_agent:
            from agentsandbox.checks.agents import agent

            effect, merge = agent(self, reader), False
        elif node.kind is PIPELINE:
            effect, merge = nesting.pipeline(self, reader, source)
        else:
            effect, merge = calls.call(reader, source), node.binding.merge
        if not node.for_each:
            return landing(node, effect, merge)
        # Items write to the context around them only through reducers.
        reducers = reader.site.region.definition.spec.reducers
        fields, _, unknown = spread(effect.result, node.binding.merge)
        folded = [write for write in (*effect.writes, *fields) if write.key in reducers]
        _reduced(reader, tuple(folded), reducers)
        keys = reducers if effect.opaque or unknown else [write.key for write in folded]
        item = effect.result if node.policy.on_error == "abort" else either([effect.result, NONE])
        listed = (Shape(list, item=item),)
        return landing(node, Effect(listed, tuple(Write(key, ANY, False) for key in keys)), False)


def _preempted(node: Node, ends: tuple[Node, ...]) -> bool:
    """Whether the graph may end before the node has run."""
    return any(end is not node and not sees(end.view or (), node.label) for end in ends)


def _reduced(
    reader: Reader, writes: tuple[Write, ...], reducers: Mapping[str, str]
) -> tuple[Write, ...]:
    """Checks what is given to each reducer, and puts what the key then holds in its place."""
    node, folded = reader.site.node, []
    for write in writes:
        if reducer := reducers.get(write.key):
            rule = partial(fitting.contribution, write.key, reducer)
            where = ("output_to_context",) if node.destination else ("config", write.key)
            (reader if write.replaces else reader.perhaps()).demand(
                where, rule, fixed(write.shapes)
            )
            write = Write(write.key, _FOLDED.get(reducer, ANY), False, write.expected)
        folded.append(write)
    return tuple(folded)
