"""Works out, for each kind of tool, what the model may pass and where that goes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import PydanticUserError

from agentsandbox.definition import Definition, InputSpec
from agentsandbox.errors import ConfigError, did_you_mean
from agentsandbox.modules.builtin.agent.calls import Offer
from agentsandbox.modules.builtin.agent.describing import documentation, of_inputs, of_parameters
from agentsandbox.modules.builtin.agent.steps import tool_name
from agentsandbox.modules.parameters import Parameter
from agentsandbox.modules.registry import ModuleRegistry, without_version
from agentsandbox.modules.signatures import Signature, signature_of
from agentsandbox.runtime.agents.entries import Entry
from agentsandbox.runtime.remote import absent_signature, is_absent
from agentsandbox.runtime.secret_fields import holds_secrets
from agentsandbox.templates import compile_value
from agentsandbox.values import to_json

_USUAL = {
    "python": ("code", "Python. Only the value that it ends with `return` comes back."),
    "human": ("ask", "The question."),
    "llm": ("prompt", "The question."),
}
"""Any other built-in module offers only the parameters that are listed."""
_ENDPOINT = ("base_url", "api_key", "headers")
_PLAN = """\
Check and run a plan: a pipeline, which gives back the keys that its nodes wrote. A mistake in it \
comes back as an error, before anything has run.
A node is {"id", "type", "config", "next": [ids]}. It starts once those that lead to it end. \
Text in a config may read an earlier node's result, as in "{{ first_output }}" or \
"{{ first_output.field }}" for the id "first". "for_each": "{{ a_list }}" runs a node for each \
{{ item }}, and "when" takes a condition.
The types, with their config:"""


@dataclass
class Tool:
    """Its fields are stored with the run, in the generated pipeline."""

    offer: Offer
    kind: Literal["module", "pipeline", "plan", "agent", "mcp"] = "module"
    passed: list[str] = field(default_factory=list)
    """The parameters that become keys of the node's config, or of a pipeline's input."""
    named: list[str] = field(default_factory=list)
    """Those that the entry's templates read by name."""
    input: str | None = None
    """The parameter that is the node's input."""
    only: list[str] | None = None
    """Of an MCP server's tools, those that are offered."""
    approve: str | bool = False
    ask: str = ""
    expires: float | None = None


@dataclass
class Toolmaker:
    agent: Mapping[str, Any]
    """The agent's config."""
    allow: frozenset[str] | None
    versions: Mapping[str, str]
    nested: Callable[[Mapping[str, Any]], Definition]
    """Loads the pipeline that a config names."""

    def make(self, entry: Entry, on_workers: bool) -> tuple[Tool, dict[str, Any]]:
        """The tool, and the config of its node. Raises `PipelineError`."""
        signature, config = self._signature(entry, entry.type, on_workers), entry.config
        absent = is_absent(signature)
        builtin = signature.module.name if signature.module.builtin and not absent else ""
        if builtin in ("router", "set"):
            raise entry.refusal(("type",), "only steers a pipeline.", "Put it in a pipeline.")
        if "only" in entry.written and builtin != "mcp_tool":
            raise entry.refusal(("only",), 'has "only", which is for "mcp_tool".', "Leave it out.")
        if builtin == "pipeline":
            tool = self._plan(entry, config) if entry.is_plan else self._pipeline(entry)
        elif builtin == "agent":
            tool = self._agent(entry, config)
        elif builtin == "mcp_tool":
            tool = _mcp(entry, config)
        else:
            tool = _pending(entry) if absent else module_tool(entry, signature)
        written, offer = entry.written, tool.offer
        offer["name"] = offer["node"] = written.get("name") or tool_name(offer["name"])
        offer["description"] = written.get("description", offer["description"])
        asking = {key: written[key] for key in ("approve", "ask", "expires") if key in written}
        return replace(tool, **asking), config

    def _signature(self, entry: Entry, name: str, on_workers: bool = False) -> Signature:
        if self.allow is not None and name not in self.allow:
            remedy = f"Use only: {', '.join(sorted(self.allow))}."
            raise entry.refusal(("type",), f'uses "{name}", which is not in "allow".', remedy)
        try:
            return signature_of(ModuleRegistry.resolve(self.versions.get(name, name)))
        except KeyError:
            if on_workers:
                return absent_signature(name)
            advice = 'List the file that registers it under "imports"; see `agentsandbox modules`.'
            remedy = did_you_mean(name, ModuleRegistry.names(), advice)
            raise entry.refusal(
                ("type",), f'uses "{name}", but no module has that name.', remedy
            ) from None
        except ConfigError as error:
            raise entry.refusal(("type",), f'uses "{name}", but {error}') from None

    def _pipeline(self, entry: Entry) -> Tool:
        spec, fixed = self.nested(entry.config).spec, entry.written.get("input") or {}
        if not isinstance(fixed, Mapping):
            remedy = "Give the inputs that are fixed, by name."
            raise entry.refusal(("input",), 'needs a mapping as "input".', remedy)
        free = {name: it for name, it in spec.inputs.items() if name not in fixed}
        about = (spec.name, spec.description)
        if "parameters" not in entry.written:
            return Tool(_offer(*about, of_inputs(free)), "pipeline", list(free))
        tool = _listing(entry, *about, free, [name for name in free if free[name].required])
        return replace(tool, kind="pipeline")

    def _plan(self, entry: Entry, config: dict[str, Any]) -> Tool:
        if not isinstance(allow := config.get("allow"), list) or not allow:
            remedy = 'Give a "file". For a plan that the model writes, list its types as "allow".'
            raise entry.refusal(("config",), "names no pipeline.", remedy)
        if "parameters" in entry.written:
            raise entry.refusal(("parameters",), "takes only a plan.", 'Leave "parameters" out.')
        lines = [_PLAN, *(_summary(name, self._signature(entry, str(name))) for name in allow)]
        if isinstance(given := entry.written.get("input"), Mapping):
            lines.append(f"Its templates may also read: {', '.join(given)}.")
        config["definition"] = "{{ modules }}"
        inputs = {"modules": InputSpec(type="list[dict]", description="The nodes.")}
        return Tool(
            _offer("run_plan", "\n".join(lines), of_inputs(inputs)), "plan", [], ["modules"]
        )

    def _agent(self, entry: Entry, config: dict[str, Any]) -> Tool:
        # A key must not follow the outer agent's config to another server.
        if "base_url" not in config:
            shared = _ENDPOINT if "model" in config else (*_ENDPOINT, "model", "prices")
            taken = {key: self.agent[key] for key in shared if key in self.agent.keys() - config}
            for name in compile_value(taken).names & entry.listed.keys():
                cause = f'has a parameter "{name}", with which the model could change its server.'
                raise entry.refusal(("parameters", name), cause, "Choose another name.")
            config |= taken
        about = ("agent", "Hand a task to another agent, and get its answer.")
        if "prompt" in config or "messages" in config or "input" in entry.written:
            return replace(_listing(entry, *about, (), ()), kind="agent")
        if "parameters" in entry.written:
            remedy = 'Give it a "prompt" that reads them.'
            raise entry.refusal(("parameters",), 'has "parameters", but no "prompt".', remedy)
        task = InputSpec(type="str", description="The task, with all that is needed to do it.")
        return Tool(_offer(*about, of_inputs({"task": task})), "agent", input="task")


def _mcp(entry: Entry, config: dict[str, Any]) -> Tool:
    if "parameters" in entry.written:
        remedy = 'To hide one, give it a value under "arguments" in the config.'
        raise entry.refusal(("parameters",), "has its parameters from its server.", remedy)
    only = [config.pop("tool")] if "tool" in config else entry.written.get("only")
    if only is not None and not (isinstance(only, list) and all(type(it) is str for it in only)):
        raise entry.refusal(("only",), 'needs a list of names as "only".')
    return Tool(_offer("mcp", "", {}), "mcp", ["tool"], only=only)


def _pending(entry: Entry) -> Tool:
    """All that can be told of a module without its code."""
    name = without_version(entry.type)
    if "parameters" in entry.written:
        tool = _listing(entry, name, "", entry.listed, ())
    else:
        tool = Tool(_offer(name, "", {"type": "object", "properties": {}}))
    tool.offer["pending"] = True
    return tool


def module_tool(entry: Entry, signature: Signature) -> Tool:
    module, (about, notes) = signature.module, documentation(signature)
    free = {name: it for name, it in signature.fields.items() if name not in entry.config}
    required = [name for name in free if free[name].required]
    if "parameters" in entry.written:
        takers = {*free, *entry.listed} - entry.config.keys() if signature.open else free
        return _listing(entry, module.bare_name, about, takers, required)
    offered = _offered(signature, free)
    _require(entry, required, [it.name for it in offered])
    tool = Tool(_offer(module.bare_name, about, {}), passed=[it.name for it in offered])
    if signature.takes_input and not module.builtin and "input" not in entry.written:
        tool.input, needed = "input_data", not signature.is_class
        offered.append(Parameter(tool.input, signature.input_annotation, needed))
    try:
        tool.offer["parameters"] = of_parameters(offered, notes)
    except PydanticUserError:
        remedy = 'Give that one a value in "config", or list the others under "parameters".'
        raise entry.refusal((), "has a parameter that JSON cannot express.", remedy) from None
    return tool


def _offered(signature: Signature, free: Mapping[str, Parameter]) -> list[Parameter]:
    if signature.module.builtin:
        name, about = _USUAL.get(signature.module.name, ("", ""))
        return [Parameter(name, str, description=about)] if name in free else []
    return _harmless(signature, free)


def _harmless(signature: Signature, fields: Mapping[str, Parameter]) -> list[Parameter]:
    reserved = signature.model.reserved if signature.model else ()
    return [
        it for it in fields.values() if it.name not in reserved and not holds_secrets(it.annotation)
    ]


def _listing(entry: Entry, name: str, about: str, takers: Any, required: Any) -> Tool:
    """A listed parameter goes to the templates that read it, and else to the module itself."""
    listed, read = entry.listed, entry.names_read
    tool = Tool(_offer(name, about, of_inputs(listed)), named=list(listed))
    tool.offer["listed"] = dict(entry.written.get("parameters", {}))
    tool.passed = [each for each in listed if each not in read]
    for each in tool.passed:
        if each not in takers:
            remedy = did_you_mean(each, takers, f'Read it in the config, as "{{{{ {each} }}}}".')
            raise entry.refusal(
                ("parameters", each), f'lists "{each}", which nothing uses.', remedy
            )
    _require(entry, required, tool.passed)
    return tool


def _require(entry: Entry, required: list[str], passed: list[str]) -> None:
    for name in required:
        if name not in passed:
            remedy = 'Give it a value, or list it under "parameters" for the model to choose.'
            raise entry.refusal(("config",), f'needs "{name}".', remedy)


def _offer(name: str, description: str, parameters: dict[str, Any]) -> Offer:
    return Offer(name=name, description=description, parameters=parameters, node="")


def _summary(name: str, signature: Signature) -> str:
    about, notes = documentation(signature)
    try:
        schema = of_parameters(_harmless(signature, signature.fields), notes)
    except PydanticUserError:
        return f"- {name}: {about}"
    del schema["type"], schema["additionalProperties"]
    return f"- {name}: {about} {json.dumps(to_json(schema), ensure_ascii=False)}"
