"""The tools, in the SDK's terms. None of them answers a question or sends a signal."""

from importlib.metadata import version
from typing import Any

from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ListToolsResult,
    Tool,
    ToolAnnotations,
)

from agentsandbox.definition import PipelineSpec
from agentsandbox.errors import AgentSandboxError, InputError, Problem, did_you_mean
from agentsandbox.hosting.mcp.calls import Calls
from agentsandbox.hosting.mcp.offers import GET_RUN, input_schema
from agentsandbox.hosting.mcp.outcomes import OUTPUT_SCHEMA, Hint, outcome, refusal

_GET_RUN = Tool(
    name=GET_RUN,
    description="Gives the outcome of an earlier call that was waiting or was interrupted, "
    "and carries its run on if it can go on.",
    input_schema={
        "type": "object",
        "properties": {"run_id": {"type": "string"}},
        "required": ["run_id"],
        "additionalProperties": False,
    },
    output_schema=OUTPUT_SCHEMA,
    annotations=ToolAnnotations(idempotent_hint=True),
)


def server_of(calls: Calls, hint: Hint) -> Server[Any]:
    tools = [*(_tool(name, it.definition.spec) for name, it in calls.offers.items()), _GET_RUN]

    async def list_tools(context: ServerRequestContext[Any], params: object) -> ListToolsResult:
        return ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: CallToolRequestParams
    ) -> CallToolResult:
        name, arguments, report = params.name, params.arguments, context.session.report_progress
        try:
            if name in calls.offers:
                return outcome(await calls.run(name, arguments or {}, report), hint)
            if name == GET_RUN:
                return outcome(await calls.fetch(_run_id(arguments or {}), report), hint)
        except AgentSandboxError as error:
            return refusal(error)
        remedy = did_you_mean(name, [tool.name for tool in tools])
        raise MCPError(INVALID_PARAMS, f'there is no tool "{name}". {remedy}'.rstrip())

    return Server(
        "agentsandbox",
        version=version("agentsandbox"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _tool(name: str, spec: PipelineSpec) -> Tool:
    return Tool(
        name=name,
        title=spec.name,
        description=spec.description or f'Runs the pipeline "{spec.name}".',
        input_schema=input_schema(spec),
        output_schema=OUTPUT_SCHEMA,
    )


def _run_id(arguments: dict[str, Any]) -> str:
    if list(arguments) != ["run_id"] or not isinstance(run_id := arguments["run_id"], str):
        raise InputError(Problem(f'{GET_RUN} takes a "run_id", as text, and nothing else.'))
    return run_id
