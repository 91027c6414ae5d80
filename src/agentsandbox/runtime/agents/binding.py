"""Binds a generated pipeline. It goes by the stored definition alone, never by the user's."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from agentsandbox.definition import Definition
from agentsandbox.engine.graph import Node
from agentsandbox.engine.steps import LiveStep, Nest
from agentsandbox.errors import PermanentError
from agentsandbox.modules.builtin.agent.calls import Call, Offer, as_text, listed_values
from agentsandbox.modules.builtin.agent.keys import CALL, MESSAGES, OBJECTION, OFFERS, REPAIRS
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.agents.layout import TOOLS
from agentsandbox.runtime.agents.pending import outline_of
from agentsandbox.runtime.agents.tools import Tool
from agentsandbox.runtime.agents.turns import Turns
from agentsandbox.runtime.agents.viewing import OMITTED, InnerBinding, Outside
from agentsandbox.runtime.binder import Binder
from agentsandbox.runtime.failures import Fault
from agentsandbox.runtime.remote import DESCRIBING
from agentsandbox.runtime.rendering import Render
from agentsandbox.runtime.resolving import walk
from agentsandbox.templates import compile_condition, compile_value


def first_context() -> dict[str, Any]:
    """It hides the keys of any agent around this one."""
    return {MESSAGES: [], OFFERS: [], REPAIRS: 0}


def tools_of(definition: Definition) -> dict[str, Tool]:
    """By the ids of their nodes."""
    return {it["offer"]["node"]: Tool(**it) for it in definition.spec.context[TOOLS]}


class AgentBinder(Binder):
    new_binding = InnerBinding

    def __init__(self, definition: Definition, allow: frozenset[str] | None) -> None:
        super().__init__(definition, allow)
        self._tools = tools_of(definition)
        fixed = [tool.offer for tool in self._tools.values() if tool.kind != "mcp"]
        self._turns = Turns({offer["name"]: offer for offer in fixed})
        self._conditions: dict[str, Render] = {}
        self._questions: dict[str, Render] = {}
        specs = (spec for spec, _ in walk(definition.spec.modules))
        self._specs = {spec.id: spec for spec in specs if spec.on_error}
        self._describing: dict[str, InnerBinding] = {}
        """For each tool on workers that a step describes, that step's binding."""

    def bind_root(self, node: Node) -> None:
        super().bind_root(node)
        node.binding.closing = self._answer

    def bind(self, node: Node, signature: Signature | None) -> None:
        about = node.id.rpartition(".")[0] if node.spec.type in DESCRIBING else ""
        if on_workers := about and self._specs[about].run_in == "worker":
            node.policy = replace(node.policy, run_in="worker")
        self._bind_anew(node, signature)
        if on_workers:
            self._describing[about] = node.binding
        binding: InnerBinding = node.binding
        binding.varies = True
        if tool := self._tool_at(node):
            self._bind_tool(node, tool)
        else:
            self._bind_own(node, binding)

    def supplied(self, node: Node) -> Collection[str]:
        if node.spec.type == "agent.offer":
            return ["tool"]
        tool = self._tool_at(node)
        return tool.passed if tool and tool.kind in ("module", "mcp") else ()

    def _tool_at(self, node: Node) -> Tool | None:
        return self._tools.get(node.id) if node.spec.on_error else None

    def _bind_own(self, node: Node, binding: InnerBinding) -> None:
        turns, parameters = self._turns, binding.signature.parameters if binding.signature else ()
        # The journal keeps them for each step, and the stand-ins of tests look for `secrets`.
        binding.reads = [it for it in binding.reads if all(it != p.name for p in parameters)]
        match node.spec.type:
            case None:
                binding.items = turns.calls  # type: ignore[assignment]
            case "agent.offer":
                binding.supply = partial(self._for_listing, node.id.removesuffix(".list"))
            case "agent.describe":
                about = node.id.removesuffix(".describe")
                outline = outline_of(self._tools[about], self._specs[about])
                binding.supply = lambda step: {"outline": outline}
            case "agent.model":
                turns.model, binding.supply = binding, self._for_model
            case "agent.next":
                binding.choose = turns.choose  # type: ignore[assignment]
            case "agent.route":
                binding.choose = self._route  # type: ignore[assignment]
            case "agent.approval":
                binding.supply = self._for_approval
            case "agent.review":
                binding.supply = lambda step: {"call": step.get(CALL), "tool": self._offer(step)}
            case "agent.failed":
                binding.supply = _for_failure
            case "agent.results":
                binding.supply = turns.results
            case "agent.correct":
                binding.supply = turns.correct
            case "agent.save":
                binding.supply = turns.said

    def _bind_tool(self, node: Node, tool: Tool) -> None:
        binding: InnerBinding = node.binding
        binding.merge, binding.apart = False, tool.kind in ("pipeline", "plan")
        if (describing := self._describing.get(node.id)) and describing.remote:
            describing.remote.tool = node
        binding.checked = tool.kind == "plan"
        binding.front = lambda step: _named(tool, step.get(CALL))
        if tool.kind == "module":
            binding.supply = lambda step: _passed(self._described(tool, step), step.get(CALL))
        elif tool.kind == "mcp":
            binding.supply = self._for_server
        binding.input = partial(self._input, tool, binding, binding.input)
        if tool.approve is not False:
            self._conditions[node.id] = self._aside(
                node, "approve", compile_condition, tool.approve
            )
            self._questions[node.id] = self._aside(node, "ask", compile_value, tool.ask)

    def _aside(self, node: Node, key: str, compile: Any, source: Any) -> Render:
        """A template that is written on the tool, but that its own step does not read."""
        reads, render = node.binding.reads.copy(), self._compile(node, (key,), compile, source)
        node.binding.reads = reads
        return render

    def _offer(self, step: LiveStep) -> Offer:
        return self._turns.offers(step)[step.get(CALL)["name"]]

    def _route(self, step: LiveStep) -> list[str]:
        if "error" in step.get(CALL):
            return ["failed"]
        node = self._offer(step)["node"]
        try:
            asks = node in self._conditions and self._conditions[node](self._as_approver(step))
        except PermanentError:
            asks = True
        return ["approval" if asks else node]

    def _as_approver(self, step: LiveStep) -> Outside:
        offer, arguments = self._offer(step), step.get(CALL)["arguments"]
        properties = offer["parameters"].get("properties", {})
        defaults = {
            name: it.get("default", OMITTED) if isinstance(it, dict) else OMITTED
            for name, it in properties.items()
        }
        # A server's schema may admit any key, and the model must not supply a `limit` that way.
        given = {name: arguments[name] for name in properties if name in arguments}
        return Outside(step, defaults | given | listed_values(arguments, offer))

    def _for_approval(self, step: LiveStep) -> dict[str, Any]:
        node = self._offer(step)["node"]
        try:
            ask = as_text(self._questions[node](self._as_approver(step)))
        except PermanentError:
            ask = self._tools[node].ask
        asked = {"ask": ask, "call": step.get(CALL), "expires": self._tools[node].expires}
        again = step.frame.owner.passes > 1  # type: ignore[union-attr]
        return asked | {"objection": step.get(OBJECTION) if again else ""}

    def _for_model(self, step: LiveStep) -> dict[str, Any]:
        return {"history": step.get(MESSAGES), "offers": list(self._turns.offers(step).values())}

    def _for_listing(self, node: str, step: LiveStep) -> dict[str, Any]:
        taken = list(self._turns.offers(step))
        return {"tool": "any", "node": node, "only": self._tools[node].only, "taken": taken}

    def _for_server(self, step: LiveStep) -> dict[str, Any]:
        return {"tool": self._offer(step)["remote"], "arguments": step.get(CALL)["arguments"]}

    def _input(self, tool: Tool, binding: InnerBinding, written: Render | None, step: Any) -> Any:
        fixed = written(binding.seen(step)) if written else None
        if tool.kind == "pipeline":
            return _passed(tool, step.get(CALL)) | (fixed or {})
        name = self._described(tool, step).input
        return step.get(CALL)["arguments"].get(name) if name else fixed

    def _described(self, tool: Tool, step: LiveStep) -> Tool:
        if "pending" not in tool.offer:
            return tool
        if "passed" in (offer := self._offer(step)):
            return replace(tool, passed=offer["passed"], input=offer["input"])
        # In a test no worker is asked, and its mock takes any arguments.
        return tool if tool.named else replace(tool, passed=list(step.get(CALL)["arguments"]))

    def _answer(self, agent: Nest) -> Any:
        assert agent.inner
        frame = agent.inner
        # A step after all the others, from which the agent's config can be rendered.
        last = LiveStep(agent.node, frame, agent.path, frame.scope, frame.final_view(), None)
        return self._turns.answer(last.get(MESSAGES)[-1], self._turns.model.setting("schema", last))


def _values(tool: Tool, call: Call) -> dict[str, Any]:
    return call["arguments"] | listed_values(call["arguments"], tool.offer)


def _named(tool: Tool, call: Call) -> Mapping[str, Any]:
    values = _values(tool, call) if tool.named else {}
    return {name: values[name] for name in tool.named}


def _passed(tool: Tool, call: Call) -> dict[str, Any]:
    """An optional parameter with no value is left to the default of whatever takes it."""
    values, given = _values(tool, call), call["arguments"]
    return {it: values[it] for it in tool.passed if it in given or values.get(it) is not None}


def _for_failure(step: LiveStep) -> dict[str, Any]:
    if error := step.get(CALL).get("error"):
        return {"error": error, "in_doubt": False}
    report, call = step.input, step.frame.owner
    assert call
    # A module that raises a permanent error knows what became of its write, and says so.
    unsure = call.past_return and not Fault.named(report["type"], "").permanent
    return {"error": report["message"], "in_doubt": unsure or report["type"] == "TimeoutError"}
