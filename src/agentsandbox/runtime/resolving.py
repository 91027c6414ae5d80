"""Finds the module that each type of a definition means."""

from collections.abc import Iterator, Mapping, Sequence

from agentsandbox.definition import Definition, NodeSpec, Where
from agentsandbox.errors import ConfigError, Problem, did_you_mean
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.modules.signatures import Signature, signature_of

_ELSEWHERE = (
    "If a script registers it, go on from that script: pass this run's id as run_id, or to "
    'Runs().resume. Or list its file under "imports", and name that pipeline with --pipeline.'
)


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


def resolve_types(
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
            if _only_on_workers(definition, name):
                from agentsandbox.runtime.remote import absent_signature

                signatures[name] = absent_signature(wanted)
                continue
            cause = "but no module has that name."
            advice = 'List the file that registers it under "imports"; see `agentsandbox modules`.'
            remedy = did_you_mean(wanted, ModuleRegistry.names(), advice)
            if name in versions:
                cause, remedy = "which the run began with, but this process lacks.", _ELSEWHERE
        except ConfigError as error:
            cause, remedy = f"but {error}", ""
        cause = f'node "{spec.id}" has the type "{wanted}", {cause}'
        problems[name] = definition.problem((*where, "type"), cause, remedy)
    return signatures, list(problems.values())


def _only_on_workers(definition: Definition, name: str) -> bool:
    default = definition.spec.defaults.run_in
    nodes = (spec for spec, _ in walk(definition.spec.modules) if spec.type == name)
    return all((spec.run_in or default) == "worker" for spec in nodes)
