"""Which module types a worker takes."""

from collections.abc import Collection, Sequence

from agentsandbox.errors import ConfigError, InputError, Problem
from agentsandbox.modules.digests import code_digest
from agentsandbox.modules.registry import ModuleRegistry, ModuleType
from agentsandbox.modules.signatures import Signature, signature_of
from agentsandbox.runtime.secret_fields import secret_fields, secret_names
from agentsandbox.workers.protocol import Offer

# The engine carries these out itself.
_ENGINE_TYPES = ("router", "pipeline", "set", "agent")


def choose(types: Sequence[str], registered: Collection[ModuleType]) -> dict[str, Signature]:
    """The `types`, each in all its versions, or else all that is `registered`."""
    chosen = [] if types else list(registered)
    for name in types:
        try:
            chosen.append(ModuleRegistry.resolve(name))
        except KeyError as error:
            raise InputError(Problem(error.args[0].rstrip())) from None
        chosen += [each for each in ModuleRegistry.registered() if each.bare_name == name]
    if not chosen:
        remedy = "Name a file or package that uses @module with --import, or types with --types."
        raise InputError(Problem("the worker has no module type to take.", remedy))
    return {each.name: _usable(each) for each in sorted(chosen, key=lambda it: it.name)}


def _usable(module: ModuleType) -> Signature:
    try:
        if module.builtin and module.name in _ENGINE_TYPES:
            raise ConfigError("it steers, which only a run can do.")
        return signature_of(module)
    except ConfigError as error:
        cause = f'"{module.name}" cannot run on a worker: {error}'
        raise InputError(Problem(cause, "Choose the types to take with --types.")) from None


def offer_of(signature: Signature) -> Offer:
    module, reads = signature.module, signature.reads
    fields = {**secret_fields(signature), "input_data": signature.input_annotation}
    return Offer(
        module.name,
        [parameter.name for parameter in signature.parameters],
        {key: sorted(names) for key, it in fields.items() if (names := secret_names(key, it))},
        None if reads is None else sorted(reads),
        signature.is_class,
        signature.is_async,
        module.builtin,
        signature.takes_input,
        module.merge,
        code_digest(module),
    )
