"""Binds a node on the worker, which has its module's signature, its files and its secrets."""

from pathlib import Path

from agentsandbox.definition import is_router
from agentsandbox.definition.provenance import Grants
from agentsandbox.errors import ConfigError
from agentsandbox.modules.environment import key_file
from agentsandbox.modules.signatures import ENGINE_KEYS, Signature, cached_for_code
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.configs import check_config, compile_config
from agentsandbox.runtime.rendering import renderer
from agentsandbox.runtime.secret_fields import remember_in, remembering, secret_fields
from agentsandbox.runtime.trust.guards import Guard, refuse
from agentsandbox.templates import compile_value
from agentsandbox.values import decode


@cached_for_code
def bind(
    signature: Signature, source: bytes, supplied: frozenset[str], folder: Path
) -> tuple[Binding, Guard | None]:
    """Raises `ConfigError` for what loading would have found, had the scheduler the code."""
    config, written_input, spellings, declared, trusted, granted = decode(source)
    grants = granted and Grants.of(**granted) | Grants.of(private=[key_file().parent])
    for key, text in spellings.items():
        if key in signature.fields and signature.fields[key].is_text:
            config[key] = text
    if not signature.is_class:
        config = {key: value for key, value in config.items() if key not in ENGINE_KEYS}
    verbatim = {
        "code",
        *(("rules", "default", "match") if is_router(signature.module.name) else ()),
    }
    binding, secret = Binding(folder, None, signature), secret_fields(signature)
    binding.config, templates = compile_config(config, signature, verbatim, folder)
    for key in (secret.keys() & config.keys()) - templates.keys():
        remember_in(secret[key], binding.config[key])
    for _, cause, remedy in check_config(binding.config, [*templates, *supplied], signature):
        raise ConfigError(f"in its config, {cause} {remedy}".rstrip())
    for key in signature.model.reserved if signature.model and not trusted else ():
        if key in config or key in supplied:
            raise ConfigError(f'a computed pipeline may not set "{key}".')
    reach = folder if trusted else None, frozenset(declared), grants.env if grants else None
    for key, compiled in templates.items():
        render = renderer(compiled, *reach)
        binding.templates[key] = (
            remembering(render, secret[key], config[key], folder) if key in secret else render
        )
    if written_input:
        binding.input = renderer(compile_value(written_input[0]), *reach)
    if grants:
        guard = Guard(binding, config, supplied, grants, folder, declared)
        refuse(guard.on_loading())
        return binding, guard
    return binding, None
