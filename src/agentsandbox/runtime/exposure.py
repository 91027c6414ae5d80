"""Whether a program may put a secret in the store that no variable holds.

It must be known before the run, since a step's result is stored before a later step uses it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from agentsandbox.definition import Definition
from agentsandbox.definition.variables import plain_variable, split_plain_variables
from agentsandbox.engine.graph import MODULE, PIPELINE, Node, Plan
from agentsandbox.errors import ConfigError
from agentsandbox.modules.environment import Variables
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.signatures import Signature, cached_for_code, signature_of
from agentsandbox.runtime.secret_fields import (
    holds_secrets,
    is_harmless,
    secret_fields,
    secrets_written,
)


def exposure(plans: Iterable[Plan]) -> str | None:
    """The first reason to think so, as a clause. The plans are bound."""
    reasons = [
        f'node "{node.name_in(plan.definition)}" {reason}'
        for plan in plans
        for node in plan.nodes
        if node.kind is PIPELINE or (node.kind is MODULE and _takes_secrets(node.binding.signature))
        for reason in _reasons(node, plan.definition)
    ]
    return reasons[0] if reasons else None


def _reasons(node: Node, definition: Definition) -> Iterator[str]:
    config, signature = node.spec.config, node.binding.signature
    if node.kind is PIPELINE:
        allow = config.get("allow")
        if node.binding.templates and (allow is None or any(map(_may_take_secrets, allow))):
            yield "nests a pipeline that is chosen during the run and may use a secret"
        return
    if holds_secrets(signature.input_annotation):
        yield "takes a secret as its input"
    from_context = {parameter.name for parameter in signature.parameters}
    for key, annotation in secret_fields(signature).items():
        if key in config:
            written = secrets_written(annotation, config[key])
            if not all(_is_kept_out(text, definition) for text in written):
                yield f'has a secret in "{key}" that no variable holds'
        elif key in from_context:
            yield f'takes the secret "{key}" from the context'


@cached_for_code
def _takes_secrets(signature: Signature) -> bool:
    return bool(secret_fields(signature)) or holds_secrets(signature.input_annotation)


def _may_take_secrets(type: str) -> bool:
    try:
        return _takes_secrets(signature_of(ModuleRegistry.resolve(type)))
    except (KeyError, ConfigError):
        # It may yet be registered.
        return True


def _is_kept_out(text: str, definition: Definition) -> bool:
    """Whether the text holds no secret, or only those that the store gets by name."""
    rest, variables = split_plain_variables(text, "x")
    holders, spec = {each.holder for each in variables}, definition.spec
    if "{{" in rest or "{%" in rest or not holders.isdisjoint([*spec.context, *spec.inputs]):
        return False
    if variable := plain_variable(text):
        # An earlier step may return it, so it is tied to its name before any step runs.
        with suppress(ConfigError, OSError):
            Variables(definition.folder, secret=True).get(variable.name)
        return True
    return is_harmless(rest) or "secrets" in holders
