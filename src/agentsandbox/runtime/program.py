"""A pipeline that is ready to run: imported, planned and bound to its modules."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentsandbox.definition import Definition, NodeSpec, Where, load
from agentsandbox.definition.loading import collector_paused, reload
from agentsandbox.engine.graph import MODULE, PIPELINE, ROUTER, SET, Kind, Plan
from agentsandbox.engine.plan import compile_plan
from agentsandbox.errors import ConfigError, DataError, PipelineError, Problem, did_you_mean
from agentsandbox.modules.imports import import_entry, importing
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.modules.signatures import Signature, signature_of
from agentsandbox.runtime.bindings import Binder
from agentsandbox.runtime.failures import user_traceback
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


@contextmanager
def imported(definition: Definition, allow: frozenset[str] | None) -> Iterator[None]:
    """In here, a type's name means what it does to that definition."""
    with importing:
        import_all(definition, allow)
        yield


def _compile(
    definition: Definition,
    allow: frozenset[str] | None,
    versions: Mapping[str, str],
    encoded: bytes | None,
    generated: bool,
) -> Program:
    own, new_binder = _of_agents() if generated else ({}, Binder)
    with imported(definition, allow):
        signatures, problems = _resolve(definition, allow, versions, own)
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
        raise _folder_gone(folder)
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


def import_stored(source: Mapping[str, Any]) -> None:
    """Runs the `imports` of a stored program. Raises `PipelineError`."""
    if not source["imports"]:
        return
    file, folder = source["file"] and Path(source["file"]), Path(source["folder"])
    stub = {"imports": source["imports"], "modules": [{"id": "any", "type": "logger"}]}
    try:
        with importing:
            import_all(load(stub, file=file, folder=folder), None)
    except PipelineError:
        if folder.is_dir():
            raise
        raise _folder_gone(folder) from None


def _folder_gone(folder: Path) -> PipelineError:
    cause = f"the run's pipeline was in {folder}, and that folder is gone."
    remedy = (
        "Put it back, or name the file in its new place with --pipeline, which `resume` also takes."
    )
    return PipelineError(Problem(cause, remedy))


def refusal(problems: Sequence[Problem]) -> PipelineError:
    return PipelineError(*sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0))


def import_all(definition: Definition, allow: frozenset[str] | None) -> None:
    if definition.provenance:
        _begin_served(definition)
    for position, entry in enumerate(definition.spec.imports):
        where = ("imports", position)
        if allow is not None:
            cause = 'a computed pipeline may not have "imports".'
            raise PipelineError(definition.problem(where, cause, "Import in the outer pipeline."))
        if entry.endswith(".py") and not (definition.folder / entry).is_file():
            beside = [file.name for file in definition.folder.glob("*.py")]
            remedy = did_you_mean(entry, beside, f"It was looked for in {definition.folder}.")
            raise PipelineError(definition.problem(where, f'there is no file "{entry}".', remedy))
        try:
            import_entry(entry, definition.folder)
        except (Exception, SystemExit) as error:
            cause = f'importing "{entry}" failed: {type(error).__name__}: {error}'
            remedy = user_traceback(error).rstrip().replace("\n", "\n  ")
            remedy = remedy or 'Install it, or name a file that ends in ".py".'
            raise PipelineError(definition.problem(where, cause, remedy)) from None


def _begin_served(definition: Definition) -> None:
    """Refuses the imports that are not granted before any has run, then runs the operator's."""
    from agentsandbox.runtime.trust.confining import check_import

    provenance = definition.provenance
    assert provenance
    if grants := provenance.grants:
        positions = range(len(definition.spec.imports))
        if found := [it for at in positions if (it := check_import(definition, at, grants))]:
            raise PipelineError(*found)
    import_stored({"imports": list(provenance.imports), "file": None, "folder": provenance.folder})


def walk(specs: Sequence[NodeSpec], where: Where = ()) -> Iterator[tuple[NodeSpec, Where]]:
    """Every node at any depth, with its place."""
    for position, spec in enumerate(specs):
        yield spec, (place := (*where, "modules", position))
        if spec.modules:
            yield from walk(spec.modules, place)


def _first_uses(
    specs: Sequence[NodeSpec], where: Where, found: dict[str, tuple[NodeSpec, Where]]
) -> dict[str, tuple[NodeSpec, Where]]:
    """Adds the first node of each type to `found`, with its place."""
    for position, spec in enumerate(specs):
        if spec.type is None:
            _first_uses(spec.modules or (), (*where, "modules", position), found)
        elif spec.type not in found:
            found[spec.type] = spec, (*where, "modules", position)
    return found


def _resolve(
    definition: Definition,
    allow: frozenset[str] | None,
    versions: Mapping[str, str],
    own: Mapping[str, ModuleType],
) -> tuple[dict[str, Signature], list[Problem]]:
    signatures: dict[str, Signature] = {}
    problems: dict[str, Problem] = {}
    for name, (spec, where) in _first_uses(definition.spec.modules, (), {}).items():
        wanted = versions.get(name, name)
        try:
            if allow is None or name in allow or name in own:
                signatures[name] = signature_of(own.get(name) or ModuleRegistry.resolve(wanted))
                continue
            cause, remedy = 'which is not in "allow".', f"Use only: {', '.join(sorted(allow))}."
        except KeyError:
            if not own and _only_on_workers(definition, name):
                from agentsandbox.runtime.remote import absent_signature

                signatures[name] = absent_signature(wanted)
                continue
            cause = "but no module has that name."
            advice = 'List the file that registers it under "imports"; see `agentsandbox modules`.'
            remedy = did_you_mean(wanted, ModuleRegistry.names(), advice)
        except ConfigError as error:
            cause, remedy = f"but {error}", ""
        cause = f'node "{spec.id}" has the type "{wanted}", {cause}'
        problems[name] = definition.problem((*where, "type"), cause, remedy)
    return signatures, list(problems.values())


def _only_on_workers(definition: Definition, name: str) -> bool:
    default = definition.spec.defaults.run_in
    nodes = (spec for spec, _ in walk(definition.spec.modules) if spec.type == name)
    return all((spec.run_in or default) == "worker" for spec in nodes)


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
