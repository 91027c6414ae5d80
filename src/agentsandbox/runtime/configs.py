"""A node's `config`: what can be checked of it on loading, and how it is rendered."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agentsandbox.definition import Where, is_router
from agentsandbox.errors import ConfigError, TemplateError, did_you_mean
from agentsandbox.modules.parameters import Parameter, misfit
from agentsandbox.modules.signatures import Signature
from agentsandbox.templates import Compiled, Lookup, Template, compile_template, compile_value

Finding = tuple[Where, str, str]
"""A place in the config, a cause and a remedy."""


def verbatim_keys(type_name: str | None) -> set[str]:
    """The keys of that type's config that are not templates."""
    return {"code", "rules", "default", "match"} if is_router(type_name) else {"code"}


def compile_config(
    config: Mapping[str, Any], signature: Signature, verbatim: Collection[str], folder: Path
) -> tuple[dict[str, Any], dict[str, Compiled]]:
    """The config with its constant values ready, and the templates for the others."""
    ready, templates = dict(config), {}
    for key, value in config.items():
        if key in verbatim:
            continue
        field = signature.fields.get(key)
        try:
            as_parts = field and Template in field.classes and isinstance(value, str)
            compiled = compile_template(value) if as_parts else compile_value(value)
        except TemplateError as error:
            error.where = (key, *error.where)
            raise
        if field and field.is_path:
            render = _from_folder(compiled.render, folder)
            compiled = Compiled(render, compiled.names, compiled.constant)
        if compiled.constant:
            ready[key] = compiled.render(dict[str, Any]().__getitem__)
        else:
            templates[key] = compiled
    return ready, templates


def _from_folder(render: Callable[[Lookup], Any], folder: Path) -> Callable[[Lookup], Any]:
    def anchored(value: Any) -> Any:
        if type(value) is list:
            return list(map(anchored, value))
        return folder / value if value and isinstance(value, str | Path) else value

    return lambda lookup: anchored(render(lookup))


def check_config(
    config: Mapping[str, Any], templated: Collection[str], signature: Signature
) -> Iterator[Finding]:
    """All that is wrong with a config whatever its templates give."""
    known = {}
    for key, value in config.items():
        if not signature.open and key not in signature.fields:
            yield _unknown(key, signature.fields, (key,))
        elif key not in templated:
            known[key] = value
    for parameter in signature.parameters:
        if parameter.name in known and type(known[parameter.name]) is not parameter.exact:
            try:
                parameter.fit(known[parameter.name])
            except ConfigError as error:
                yield (parameter.name,), str(error), _advice(parameter)
    if signature.model:
        try:
            # A validator can see there which of the missing keys are yet to be rendered.
            context = dict.fromkeys(templated)
            signature.model.model_validate(signature.for_model(known), context=context)
        except ValidationError as failure:
            yield from _findings(failure, signature, templated)


def _findings(
    failure: ValidationError, signature: Signature, templated: Collection[str]
) -> Iterator[Finding]:
    assert signature.model
    for error in failure.errors():
        where = error["loc"]
        if templated and (not where or where[0] in templated):
            continue
        if error["type"] == "extra_forbidden":
            schemas = signature.model.model_json_schema().get("$defs", {}).values()
            keys = [key for schema in schemas for key in schema.get("properties", ())]
            yield _unknown(str(where[-1]), keys, where)
        else:
            field: Parameter | None = signature.fields.get(str(where[0])) if where else None
            yield where, misfit(error), _advice(field) if field and len(where) == 1 else ""


def _advice(field: Parameter) -> str:
    remedy = f'Give "{field.name}" a value that fits'
    remedy += "." if field.required else ", or leave it out."
    return f"{remedy} {field.description}".rstrip()


def _unknown(key: str, known: Collection[str], where: Where) -> Finding:
    takes = f"It takes {', '.join(known)}." if known else "It takes no config."
    return where, f'"{key}" is not a known key.', did_you_mean(str(key), known, takes)
