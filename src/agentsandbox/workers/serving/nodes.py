"""Binds a node on the worker, which has its module's signature, its files and its secrets."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from agentsandbox.definition.provenance import Grants
from agentsandbox.errors import ConfigError
from agentsandbox.modules.environment import key_file
from agentsandbox.modules.signatures import ENGINE_KEYS, Signature, cached_for_code
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.configs import check_config, compile_config, verbatim_keys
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
    written, written_input, spellings, declared, trusted, granted = decode(source)
    config = _own_config(written, spellings, signature)
    binding, secret = Binding(folder, None, signature), secret_fields(signature)
    verbatim = verbatim_keys(signature.module.name)
    binding.config, templates = compile_config(config, signature, verbatim, folder)
    # Before the checks, whose errors may quote them.
    for key in (secret.keys() & config.keys()) - templates.keys():
        remember_in(secret[key], binding.config[key])
    for _, cause, remedy in check_config(binding.config, [*templates, *supplied], signature):
        raise ConfigError(f"in its config, {cause} {remedy}".rstrip())
    if not trusted:
        _refuse_reserved({*config, *supplied}, signature)

    grants = granted and Grants.of(**granted) | Grants.of(private=[key_file().parent])
    reach = folder if trusted else None, frozenset(declared), grants.env if grants else None
    for key, compiled in templates.items():
        render = renderer(compiled, *reach)
        if key in secret:
            render = remembering(render, secret[key], config[key], folder)
        binding.templates[key] = render
    if written_input:
        binding.input = renderer(compile_value(written_input[0]), *reach)

    if not grants:
        return binding, None
    guard = Guard(binding, config, supplied, grants, folder, declared)
    refuse(guard.on_loading())
    return binding, guard


def _own_config(
    written: dict[str, Any], spellings: Mapping[str, str], signature: Signature
) -> dict[str, Any]:
    """What the module is to be given. A field of text gets `007` as it was typed, and not 7."""
    texts = {name for name, field in signature.fields.items() if field.is_text}
    config = written | {key: text for key, text in spellings.items() if key in texts}
    if signature.is_class:
        return config
    return {key: value for key, value in config.items() if key not in ENGINE_KEYS}


def _refuse_reserved(keys: Collection[str], signature: Signature) -> None:
    for key in signature.model.reserved if signature.model else ():
        if key in keys:
            raise ConfigError(f'a computed pipeline may not set "{key}".')
