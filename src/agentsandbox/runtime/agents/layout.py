"""Generates an agent's pipeline.

    begin -> model -> next -> tools -> results -> model ...
                       |-> correct -> model ...
                       '-> save

    each call of tools:  route -> (approval <-> review) -> the tool -> on an error, failed

Its lines are those of the user's file, so that a mistake is reported where it was written.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from typing import Any

from agentsandbox.definition import Definition, Where
from agentsandbox.definition.document import Document, private_copy
from agentsandbox.definition.loading import define
from agentsandbox.engine.graph import Node
from agentsandbox.errors import PipelineError, Problem, did_you_mean
from agentsandbox.modules.builtin.agent.keys import ANSWER, CALL, MESSAGES, OFFERS, OUTCOMES, RESULT
from agentsandbox.runtime.agents.entries import SETTINGS, Entry
from agentsandbox.runtime.agents.plans import ways_around
from agentsandbox.runtime.agents.tools import Tool, Toolmaker
from agentsandbox.runtime.bindings import Origin
from agentsandbox.runtime.importing import import_all, imported
from agentsandbox.runtime.program import Program, compile_program
from agentsandbox.templates.access import KEYED_ONLY

TOOLS = "_agent_tools"
"""The key of the generated `context` that describes the tools."""

_OPENING = ("system", "prompt", "messages", "conversation", "max_history", "max_history_chars")
_OF_A_TURN = SETTINGS[:5]
_OWN_IDS = ("route", "approval", "review", "failed")
# `max_turns` ends the loop, and may be raised for a run that has begun.
_NO_LIMIT = 10**9

Written = dict[str, Any]


def generate(
    origin: Origin,
    allow: frozenset[str] | None,
    versions: Mapping[str, str],
    find: Callable[[Mapping[str, Any]], Program],
) -> Program:
    """`find` loads the pipeline that a tool's config names. Raises `PipelineError`."""

    def nested(config: Mapping[str, Any]) -> Definition:
        definition = find(config).plan.definition
        # That pipeline's imports may have taken the names of some types.
        import_all(origin.definition, allow)
        return definition

    toolmaker = Toolmaker(origin.node.spec.config, allow, versions, nested)
    with imported(origin.definition, allow):
        definition = _Layout(origin.definition, origin.node, toolmaker).definition()
    return compile_program(definition, allow, versions, generated=True)


class _Layout:
    def __init__(self, outer: Definition, node: Node, toolmaker: Toolmaker) -> None:
        self._outer, self._node, self._toolmaker = outer, node, toolmaker
        self._config, self._where = node.spec.config, (*node.where, "config")
        self._defaults: Written = outer.data.get("defaults") or {}
        self._origins: dict[int, list[tuple[Where, Where]]] = {}
        """For a generated node, by identity: its parts, each with its place in the user's file."""

    def definition(self) -> Definition:
        """Raises `PipelineError`."""
        tools, spec = self._tools(), self._outer.spec
        # Whether `env` is the environment or the pipeline's own key must not change in here.
        context: Written = dict.fromkeys(sorted(KEYED_ONLY & {*spec.context, *spec.inputs}))
        data = {
            "name": self._node.id,
            "imports": list(spec.imports),
            "context": context | {TOOLS: [asdict(tool) for tool, _ in tools]},
            "reducers": {MESSAGES: "append", OFFERS: "append"},
            "max_passes": _NO_LIMIT,
            "output": None,
            "modules": self._nodes(tools),
        }
        document = Document(private_copy(data), self._outer.document.name)
        if line := self._outer.problem(self._node.where, "").line:
            document.lines[()] = line
        self._place(document, data["modules"], ())
        return define(document, self._outer.file, self._outer.folder, self._outer.provenance)

    def _tools(self) -> list[tuple[Tool, Written]]:
        tools: dict[str, tuple[Tool, Written]] = {}
        entries, problems = list[Entry](), list[Problem]()
        for position, written in enumerate(self._config.get("tools") or ()):
            where = (*self._where, "tools", position)
            try:
                entry = Entry.read(self._outer, self._node.id, where, written)
                run_in = entry.written.get("run_in", self._defaults.get("run_in"))
                tool, config = self._toolmaker.make(entry, run_in == "worker")
                if tool.offer["name"] in tools:
                    cause = f'is not the only one called "{tool.offer["name"]}".'
                    raise entry.refusal((), cause, 'Give each its own "name".')
            except PipelineError as error:
                problems += [self._placed(problem, where) for problem in error.problems]
                continue
            if tool.offer["node"] in _OWN_IDS:
                tool.offer["node"] += ".tool"
            tools[tool.offer["name"]] = tool, self._tool_node(entry, tool, config)
            entries.append(entry)
        if problems := [*problems, *ways_around(entries)]:
            raise PipelineError(*problems)
        return list(tools.values())

    def _placed(self, problem: Problem, where: Where) -> Problem:
        """One that is about a tool's pipeline as a whole has no line of its own."""
        if problem.line or problem.cause.startswith('node "'):
            return problem
        about = f'node "{self._node.id}": {problem.file + ": " if problem.file else ""}'
        return self._outer.problem(where, about + problem.cause, problem.remedy)

    def _tool_node(self, entry: Entry, tool: Tool, config: Written) -> Written:
        node = {"id": tool.offer["node"], "type": entry.type, "config": config}
        node |= _part(self._defaults, SETTINGS if tool.kind in ("module", "mcp") else ())
        if entry.written.get("at_most_once", node.get("at_most_once")):
            node.pop("retry", None)
        node |= _part(entry.written, (*SETTINGS, "input"))
        if "input" not in node:
            # For `show`, which then gives the call as the step's input.
            node["input_from_context"] = CALL
        node |= {"output_to_context": RESULT, "on_error": {"goto": "failed"}}
        return self._from(node, ((), entry.where))

    def _nodes(self, tools: list[tuple[Tool, Written]]) -> list[Written]:
        config, whole = self._config, (("config",), self._where)
        # The tools of several servers are named in order, so they are listed in order.
        opening = [self._from(_own("begin", config=_part(config, (*_OPENING, "schema"))), whole)]
        opening += [self._offer(node) for tool, node in tools if tool.kind == "mcp"]
        opening += [self._describe(node) for tool, node in tools if "pending" in tool.offer]
        for node, following in zip(opening, [*opening[1:], {"id": "model"}], strict=True):
            node["next"] = following["id"]
        ways = [
            *([_calls(tools), _own("results", next="model")] if tools else []),
            *([_own("correct", next="model")] if "schema" in config else []),
            *([_own("save")] if "conversation" in config else []),
        ]
        routes = [node["id"] for node in ways if node["id"] != "results"]
        choice = [_own("next", routes=routes)] if routes else []
        return [*opening, self._model(bool(routes)), *choice, *ways]

    def _offer(self, tool: Written) -> Written:
        node = _own("offer", config=tool["config"]) | _part(tool, ("retry", "timeout"))
        return self._from(node | {"id": f"{tool['id']}.list"}, *self._origins[id(tool)])

    def _describe(self, tool: Written) -> Written:
        node = _own("describe") | {"id": f"{tool['id']}.describe"}
        return self._from(node, *self._origins[id(tool)])

    def _model(self, goes_on: bool) -> Written:
        settings, where = self._config.get("each_turn") or {}, (*self._where, "each_turn")
        for key in settings:
            if key not in _OF_A_TURN:
                cause = f'node "{self._node.id}": "each_turn" has the unknown key "{key}".'
                remedy = did_you_mean(str(key), _OF_A_TURN, f"It takes {', '.join(_OF_A_TURN)}.")
                raise PipelineError(self._outer.problem((*where, key), cause, remedy))
        config = _part(self._config, self._config.keys() - {*_OPENING, "tools", "each_turn"})
        node = _own("model", config=config, output_to_context=MESSAGES)
        node |= _part(self._defaults, _OF_A_TURN) | settings | ({"next": "next"} if goes_on else {})
        return self._from(node, ((), where), (("config",), self._where))

    def _from(self, node: Written, *origins: tuple[Where, Where]) -> Written:
        self._origins[id(node)] = list(origins)
        return node

    def _place(self, document: Document, nodes: Any, above: Where) -> None:
        source = self._outer.document
        for position, node in enumerate(nodes):
            here = (*above, "modules", position)
            for part, origin in self._origins.get(id(node), ()):
                document.lines |= _moved(source.lines, origin, (*here, *part))
                spelled = _moved(source.spellings, origin, (*here, *part))
                document.spellings |= {
                    at: text for at, text in spelled.items() if document.at(at) is not None
                }
            self._place(document, node.get("modules", ()), here)


def _calls(tools: list[tuple[Tool, Written]]) -> Written:
    guarded = [node["id"] for tool, node in tools if tool.approve is not False]
    asking = [
        _own("approval", output_to_context=ANSWER, next="review"),
        _own("review", routes=["approval", *guarded]),
    ]
    routes = [*(["approval"] if guarded else []), *(node["id"] for _, node in tools), "failed"]
    nodes = [_own("route", routes=routes), *(asking if guarded else [])]
    nodes += [*(node for _, node in tools), _own("failed")]
    # The binding checks these calls. The expression is what `show` gives as the step's input.
    each = {"for_each": f"{MESSAGES}[-1].tool_calls", "as": CALL, "output_to_context": OUTCOMES}
    return {"id": "tools", **each, "modules": nodes, "next": "results"}


def _own(name: str, **keys: Any) -> Written:
    return {"id": name, "type": f"agent.{name}", **keys}


def _part(written: Mapping[str, Any], keys: Collection[str]) -> Written:
    return {key: value for key, value in written.items() if key in keys}


def _moved(notes: Mapping[Where, Any], origin: Where, to: Where) -> dict[Where, Any]:
    size = len(origin)
    return {(*to, *at[size:]): note for at, note in notes.items() if at[:size] == origin}
