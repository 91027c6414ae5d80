"""Which modules a host serves."""

from collections.abc import Sequence
from pathlib import Path

from agentsandbox.errors import ConfigError, InputError, Problem
from agentsandbox.modules.imports import import_entry
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.modules.signatures import Signature, signature_of
from agentsandbox.runtime.failures import Fault, user_traceback
from agentsandbox.runtime.references import is_pipeline_file

# The engine carries these out itself.
_ENGINE_TYPES = ("router", "pipeline", "set", "agent")


def gather(entries: Sequence[str], names: Sequence[str]) -> dict[str, Signature]:
    """The types in `names`, or else those that importing `entries` registers."""
    before = ModuleRegistry.registered()
    for entry in entries:
        import_given(entry)
    if names:
        return {name: _servable(_named(name)) for name in names}
    added = ModuleRegistry.registered() - before
    if not added:
        remedy = "Name a file or package that uses @module, or a type with --module."
        raise InputError(Problem("there is no module to serve.", remedy))
    known_as = sorted({name for each in added for name in (each.name, each.bare_name)})
    return {name: _servable(each) for name in known_as if (each := _named(name)) in added}


def import_given(entry: str) -> None:
    if is_pipeline_file(entry):
        raise InputError(Problem(f"{entry} is not Python.", 'Name the files in its "imports".'))
    try:
        import_entry(entry, Path.cwd())
    except (Exception, SystemExit) as error:
        cause = f"{entry} cannot be imported: {Fault.of(error).message}"
        raise InputError(Problem(cause, user_traceback(error).rstrip())) from None


def _named(name: str) -> ModuleType:
    try:
        return ModuleRegistry.resolve(name)
    except KeyError as error:
        raise InputError(Problem(error.args[0].rstrip())) from None


def _servable(module: ModuleType) -> Signature:
    remedy = "Choose the modules to serve with --module."
    try:
        signature = signature_of(module)
    except ConfigError as error:
        raise InputError(Problem(f'"{module.name}" cannot be served: {error}', remedy)) from None
    if signature.waits or (module.builtin and module.name in _ENGINE_TYPES):
        cause = f'"{module.name}" cannot be served: it waits or steers, which only a run can do.'
        raise InputError(Problem(cause, remedy))
    return signature
