"""A pipeline that is ready to run: imported, planned and bound to its modules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentsandbox.definition import Definition, Where
from agentsandbox.definition.loading import collector_paused, reload
from agentsandbox.engine.graph import MODULE, PIPELINE, ROUTER, SET, Kind, Plan
from agentsandbox.engine.plan import compile_plan
from agentsandbox.errors import DataError, PipelineError, Problem
from agentsandbox.modules.registry import ModuleType
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.binder import Binder
from agentsandbox.runtime.importing import folder_gone, import_stored, imported
from agentsandbox.runtime.resolving import resolve_types, walk
from agentsandbox.values import decode, encode, snapshot

_KINDS = {"router": ROUTER, "set": SET, "pipeline": PIPELINE, "agent": PIPELINE}
_KINDS |= {"agent.next": ROUTER, "agent.route": ROUTER, "agent.results": SET, "agent.correct": SET}


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    plan: Plan
    source: dict[str, Any]
    """What a run stores of it. This is a stored format."""

    @property
    def generated(self) -> bool:
        return "generated" in self.source


def compile_program(
    definition: Definition,
    allow: frozenset[str] | None = None,
    versions: Mapping[str, str] | None = None,
    generated: bool = False,
) -> Program:
    """Raises `PipelineError` with every mistake found. `versions` pins what each type means.

    `generated` is for an agent's pipeline, which has types and bindings of its own.
    """
    return _compile(definition, allow, versions or {}, None, generated)


def _compile(
    definition: Definition,
    allow: frozenset[str] | None,
    versions: Mapping[str, str],
    encoded: bytes | None,
    generated: bool,
) -> Program:
    own, new_binder = _of_agents() if generated else ({}, Binder)
    with imported(definition, allow):
        signatures, problems = resolve_types(definition, allow, versions, own)
        served = _as_served(definition, signatures) if definition.provenance else {}
    with collector_paused():
        definition = definition.with_text(_text_fields(definition, signatures))
        kinds = {name: _kind(signature) for name, signature in signatures.items()}
        try:
            plan = compile_plan(definition, lambda name: kinds.get(name, MODULE))
        except PipelineError as error:
            raise refusal([*problems, *error.problems]) from None
        binder = new_binder(definition, allow)
        binder.bind_root(plan.root)
        for node in plan.nodes:
            binder.bind(node, signatures.get(node.spec.type or ""))
        if (provenance := definition.provenance) and provenance.grants:
            from agentsandbox.runtime.trust.confining import confine

            confine(binder, plan.nodes, provenance.grants, Path(provenance.folder))
        if problems or binder.problems:
            raise refusal([*problems, *binder.problems])
        encoded = encoded or _encoded(definition)
    source = {
        "definition": encoded,
        "file": definition.file and str(definition.file),
        "folder": str(definition.folder),
        "imports": list(definition.spec.imports),
        "allow": None if allow is None else sorted(allow),
        "versions": {name: signature.module.name for name, signature in signatures.items()},
        "take_input": [name for name, signature in signatures.items() if signature.takes_input],
        "controls": [name for name, kind in kinds.items() if kind is not MODULE],
        **served,
        **_spellings_for_workers(plan),
    }
    return Program(plan, source | {"generated": True} if generated else source)


def _as_served(definition: Definition, signatures: Mapping[str, Signature]) -> dict[str, Any]:
    """What a server's program stores besides."""
    from agentsandbox.modules.code import code

    provenance = definition.provenance
    assert provenance
    # A type may come from a file that only another pipeline lists.
    used = code.entries_for(signature.module.edition for signature in signatures.values())
    provenance = replace(provenance, imports=tuple(dict.fromkeys([*provenance.imports, *used])))
    imports = [*provenance.imports, *definition.spec.imports]
    digest = code.digest(imports, definition.folder)
    return {"imports": imports, "provenance": provenance.data(), "code": digest}


def _of_agents() -> tuple[Mapping[str, ModuleType], type[Binder]]:
    from agentsandbox.modules.builtin.agent.steps import TYPES
    from agentsandbox.runtime.agents.binding import AgentBinder

    return TYPES, AgentBinder


def restore_program(source: Mapping[str, Any], bound: bool = True) -> Program:
    """A stored program. Unless `bound`, it needs no module, and serves only to read a run."""
    file, folder = source["file"] and Path(source["file"]), Path(source["folder"])
    if bound and file and not folder.is_dir():
        # Its relative paths would lead there, and a step that writes would make it again.
        raise folder_gone(folder)
    try:
        # The definition may hold values of classes that its imports define.
        import_stored(source)
    except PipelineError:
        if bound:
            raise
    definition = reload(decode(source["definition"]), file, folder)
    for where, text in source.get("spellings", ()):
        definition.document.spellings[tuple(where)] = text
    if "provenance" in source:
        from agentsandbox.definition.provenance import Provenance

        definition = replace(definition, provenance=Provenance.from_data(source["provenance"]))
    if bound:
        allow = None if source["allow"] is None else frozenset(source["allow"])
        generated = "generated" in source
        return _compile(definition, allow, source["versions"], source["definition"], generated)
    kinds = {name: _KINDS[name] for name in source["controls"]}
    return Program(compile_plan(definition, lambda name: kinds.get(name, MODULE)), dict(source))


def refusal(problems: Sequence[Problem]) -> PipelineError:
    return PipelineError(*sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0))


def _spellings_for_workers(plan: Plan) -> dict[str, Any]:
    """Only a worker can tell whether `007` is text, so a run keeps how it was typed."""
    typed = [
        [[*node.where, "config", key], text]
        for node in (plan.nodes if plan.definition.document.spellings else ())
        if node.binding.remote
        for key, text in node.binding.remote.spellings.items()
    ]
    return {"spellings": typed} if typed else {}


def _kind(signature: Signature) -> Kind:
    module = signature.module
    return _KINDS.get(module.name, MODULE) if module.builtin else MODULE


def _text_fields(definition: Definition, signatures: Mapping[str, Signature]) -> Iterator[Where]:
    if definition.document.spellings:
        for spec, where in walk(definition.spec.modules):
            if signature := signatures.get(spec.type or ""):
                for key in spec.config:
                    if key in signature.fields and signature.fields[key].is_text:
                        yield (*where, "config", key)


def _encoded(definition: Definition) -> bytes:
    try:
        return encode(snapshot(definition.data, "pipeline"))
    except DataError as error:
        remedy = "Make such an object inside the module, with step.resource."
        raise PipelineError(definition.problem((), str(error), remedy)) from None
