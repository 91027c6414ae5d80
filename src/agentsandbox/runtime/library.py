"""A program together with the pipelines that it nests."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentsandbox.definition import Definition, Where, load
from agentsandbox.engine.graph import PIPELINE, Node, Plan
from agentsandbox.engine.plan import per_row
from agentsandbox.errors import PipelineError, Problem
from agentsandbox.observe.personal import check_patterns
from agentsandbox.runtime.bindings import Binding, Origin
from agentsandbox.runtime.exposure import exposure
from agentsandbox.runtime.program import Program, compile_program, refusal, restore_program
from agentsandbox.runtime.references import as_mapping, as_typed, file_named, way_of
from agentsandbox.values import encode, snapshot

if TYPE_CHECKING:
    from agentsandbox.modules.editions import Edition


class Library:
    """Nested programs go by keys that do not change when the project's folder is moved."""

    _versions: Mapping[str, str] | None = None

    def __init__(self, main: Program, nested: Mapping[str, Program]) -> None:
        self.main, self.nested = main, dict(nested)
        self.plans = {key: program.plan for key, program in nested.items()}

    @classmethod
    def compile(
        cls, definition: Definition, versions: Mapping[str, str] | None = None
    ) -> "Library":
        """Also loads and checks every nested pipeline that no template chooses."""
        check_patterns()
        library = cls(compile_program(definition, None, versions), {})
        library._versions = versions
        library.complete()
        return library

    def complete(self, key: str = "") -> None:
        """Adds what the main program nests. Raises `PipelineError`.

        `key` is the one that it has, or will have, in a run's library.
        """
        _name_agents(key, self.main)
        programs, problems = [self.main], list[Problem]()
        for program in programs:
            for node in program.plan.nodes:
                if node.kind is PIPELINE:
                    programs += self._add_fixed(program.plan.definition, node, problems)
        if any(program.plan.definition.spec.budget for program in programs):
            from agentsandbox.runtime.pricing import unpriced_nodes

            problems += unpriced_nodes([program.plan for program in programs])
        if problems:
            raise refusal(problems)

    @classmethod
    def restore(cls, sources: Mapping[str, Any], bound: bool = True) -> "Library":
        check_patterns()
        programs = {key: restore_program(source, bound) for key, source in sources.items()}
        for key, program in programs.items():
            _name_agents(key, program)
        return cls(programs.pop(""), programs)

    @cached_property
    def sources(self) -> dict[str, Any]:
        return {key: each.source for key, each in {"": self.main, **self.nested}.items()}

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.sources)

    @property
    def all_plans(self) -> list[Plan]:
        """The main one first."""
        return [self.main.plan, *self.plans.values()]

    def _nodes(self) -> Iterator[Node]:
        return (node for plan in self.all_plans for node in plan.nodes)

    @property
    def editions(self) -> list["Edition | None"]:
        """Of the code that it is bound to."""
        return [
            node.binding.signature.module.edition
            for node in self._nodes()
            if node.binding.signature
        ]

    @cached_property
    def has_limits(self) -> bool:
        """Whether any step may have to wait for a place, other than as a row of a batch."""
        plan = self.main.plan
        return bool(self._nests or plan.definition.spec.concurrency) or any(
            node.policy.concurrency
            or node.policy.interval
            or node.policy.shared
            or node.policy.run_in == "process"
            for node in plan.nodes
        )

    @cached_property
    def may_wait(self) -> bool:
        """Whether a run may have to be taken up again, and so needs a journal on any store."""
        return any(plan.definition.spec.budget for plan in self.all_plans) or any(
            signature.waits
            or node.policy.run_in in ("process", "worker")
            or (node.kind is PIPELINE and node.binding.templates)
            for node in self._nodes()
            if (signature := node.binding.signature)
        )

    @cached_property
    def uses_workers(self) -> bool:
        return any(node.binding and node.binding.run_in == "worker" for node in self._nodes())

    @cached_property
    def absent(self) -> list[tuple[str, Node]]:
        """The nodes whose code only workers have, each with its name."""
        if not self.uses_workers:
            return []
        from agentsandbox.runtime.remote import is_absent

        return [
            (node.name_in(plan.definition), node)
            for plan in self.all_plans
            for node in plan.nodes
            if node.binding.signature and is_absent(node.binding.signature)
        ]

    @cached_property
    def exposure(self) -> str | None:
        """Why its runs must be encrypted, if they must."""
        return exposure(self.all_plans)

    @cached_property
    def per_row(self) -> Plan:
        plan, whole = per_row(self.main.plan), self.main.plan.root.binding
        assert plan.root.body
        plan.root.body.nodes[0].binding = whole
        plan.root.binding = whole and Binding(whole.folder, whole.allow)
        return plan

    def for_one_run(self) -> "Library":
        """A copy, if a run may add to it."""
        return Library(self.main, self.nested) if self._nests else self

    @cached_property
    def _nests(self) -> bool:
        return any(node.kind is PIPELINE for node in self.main.plan.nodes)

    def add(self, key: str, program: Program) -> None:
        self.nested[key], self.plans[key] = program, program.plan
        _name_agents(key, program)

    def find(self, binding: Binding, config: Mapping[str, Any]) -> tuple[str, Program]:
        """The program that a `pipeline` or an `agent` node means. Raises `PipelineError`."""
        if origin := binding.agent:
            return origin.key, self.nested.get(origin.key) or self._generate(origin, binding.allow)
        way, allow = way_of(config), binding.allow
        if config.get("allow") is not None:
            listed = frozenset(config["allow"])
            allow = listed if allow is None else listed & allow
        value = config[way]
        if way == "definition":
            value = snapshot(value)
            key = hashlib.sha256(encode([value, self._relative(binding.folder)])).hexdigest()[:24]
        elif not isinstance(value, str | Path):
            raise PipelineError(Problem(f'"{way}" must be text, not {type(value).__name__}.'))
        else:
            key = f"{way}:{self._relative(binding.folder / value)}"
        key += "" if allow is None else f" allow:{','.join(sorted(allow))}"
        if binding.provenance:
            return self._find_served(binding, way, value, key, allow)
        if key in self.nested:
            return key, self.nested[key]
        if way == "definition":
            return key, compile_program(load(as_mapping(value), folder=binding.folder), allow)
        file = binding.folder / value if way == "file" else file_named(value, binding.folder)
        return key, compile_program(load(as_typed(file)), allow, self._versions)

    def _find_served(
        self, binding: Binding, way: str, value: Any, key: str, allow: frozenset[str] | None
    ) -> tuple[str, Program]:
        """What a confined pipeline nests is confined too, since it chooses what that one sees."""
        from agentsandbox.runtime.served import stored_definition
        from agentsandbox.runtime.trust.confining import check_file

        outer = binding.provenance
        assert outer
        key += " confined" if outer.grants else ""
        if key in self.nested:
            return key, self.nested[key]
        provenance = replace(outer, revision=None)
        if way == "definition":
            definition = load(as_mapping(value), folder=binding.folder)
        elif way == "name":
            definition = stored_definition(str(value), outer)
            assert definition.provenance
            grants = outer.grants or definition.provenance.grants
            provenance = replace(definition.provenance, grants=grants)
        else:
            file = binding.folder / value
            if outer.grants and (problem := check_file(file, outer.grants, Path(outer.folder))):
                raise PipelineError(problem)
            definition = load(as_typed(file))
        definition = replace(definition, provenance=provenance)
        return key, compile_program(definition, allow, self._versions)

    def _generate(self, origin: Origin, allow: frozenset[str] | None) -> Program:
        from agentsandbox.runtime.agents.layout import generate

        around = Binding(origin.definition.folder, allow, provenance=origin.definition.provenance)
        return generate(origin, allow, self._versions or {}, lambda it: self.find(around, it)[1])

    def _add_fixed(self, outer: Definition, node: Node, problems: list[Problem]) -> list[Program]:
        where: Where = (*node.where, "config")
        try:
            where = where if node.is_agent else (*where, way_of(node.spec.config))
            if node.binding.templates:
                return []
            key, program = self.find(node.binding, node.binding.config)
        except PipelineError as error:
            for problem in error.problems:
                about = f'node "{node.id}": {problem.file + ": " if problem.file else ""}'
                about = "" if problem.cause.startswith(f'node "{node.id}"') else about
                here = outer.problem(where, about + problem.cause, problem.remedy)
                problems.append(problem if problem.line else here)
            return []
        if key in self.nested:
            return []
        self.add(key, program)
        return [program]

    def _relative(self, path: Path) -> str:
        folder = self.main.plan.definition.folder
        return os.path.relpath(path, folder) if path.drive == folder.drive else str(path)


def digest_of(sources: Mapping[str, Any]) -> bytes:
    """Of what users wrote. What is generated from that may differ between releases."""
    texts = {key: it["definition"] for key, it in sources.items() if "generated" not in it}
    return hashlib.sha256(encode(texts)).digest()


def _name_agents(key: str, program: Program) -> None:
    if "agent" in program.source["controls"]:
        nodes = program.plan.nodes
        ids = {node.where: node.id for node in nodes}
        for node in nodes:
            if node.binding and (origin := node.binding.agent):
                path = "/".join(ids[node.where[:end]] for end in range(2, len(node.where) + 1, 2))
                origin.key = origin.key or f"{key} agent:{path}".lstrip()
