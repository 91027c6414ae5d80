"""An agent reads the context through the templates of its config and its tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsandbox.checks import calls
from agentsandbox.checks.effects import Effect, Write
from agentsandbox.checks.reading import Reader
from agentsandbox.checks.shapes import ANY, of_class
from agentsandbox.checks.sites import Region
from agentsandbox.runtime.agents.binding import tools_of
from agentsandbox.runtime.agents.tools import Tool
from agentsandbox.templates import compile_condition

if TYPE_CHECKING:
    from agentsandbox.checks.walk import Walk


def agent(walk: Walk, reader: Reader) -> Effect:
    """A tool that can only fail counts as a fault of the agent, though a run would go on."""
    site = reader.site
    if plan := walk.nested.plan_of(site.node):
        # With no graph, since the templates see none of the generated nodes.
        region, tools = Region(plan.definition, None, site), tools_of(plan.definition)
        for node in plan.nodes:
            inner = Reader(walk.survey, site._replace(region=region, node=node), reader.state)
            if node.spec.on_error:
                _tool(walk, inner, tools[node.id])
            elif node.binding.signature:
                calls.read_config(inner, node.binding.signature)
    return Effect(ANY if "schema" in site.node.spec.config else of_class(str))


def _tool(walk: Walk, outer: Reader, tool: Tool) -> None:
    node, reader = outer.site.node, _with(outer, tool.named)
    if node.spec.has_input:
        reader.value(("input",), node.spec.input)
    if node.is_agent:
        agent(walk, reader)
    else:
        calls.read_config(reader, node.binding.signature)
    if tool.kind == "pipeline" and (plan := walk.nested.plan_of(node)):
        walk.apart[plan] = [*walk.apart.get(plan, ()), *(node.spec.input or ())]
    # The parameters of an MCP server's tools are not known yet, nor those that a worker describes.
    if tool.kind != "mcp" and ("pending" not in tool.offer or "listed" in tool.offer):
        asking = _with(outer, list(tool.offer["parameters"]["properties"])).perhaps()
        asking.template(("approve",), compile_condition(tool.approve))
        asking.value(("ask",), tool.ask)


def _with(reader: Reader, names: list[str]) -> Reader:
    state = reader.survey.keys.after(reader.state, [Write(name, ANY) for name in names])
    return Reader(reader.survey, reader.site, state)
