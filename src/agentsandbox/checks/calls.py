"""What a node needs in order to call its module, and what the call then gives."""

from collections.abc import Mapping
from functools import partial

from agentsandbox.checks import fitting
from agentsandbox.checks.demands import Source, spelled
from agentsandbox.checks.effects import Effect, Write, declared_types, module_effect
from agentsandbox.checks.reading import Reader, fixed
from agentsandbox.checks.shapes import ANY, Shape, Shapes, either, of_class
from agentsandbox.engine.graph import MODULE, ROUTER, SET
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.bindings import Binding
from agentsandbox.templates import (
    Template,
    compile_condition,
    compile_expression,
    compile_template,
)


def own_input(reader: Reader, given: Shapes) -> Source:
    node = reader.site.node
    binding: Binding = node.binding
    if not binding.input and not binding.input_path:
        return fixed(given)
    if node.kind is SET or (
        node.kind is MODULE and binding.signature and not binding.signature.takes_input
    ):
        reader = reader.perhaps()
    if binding.input:
        return reader.value(("input",), node.spec.input)
    return reader.read(reader.site.place_of("input_from_context"), binding.input_path)


def per_item(reader: Reader) -> tuple[Reader, Shapes]:
    """The reader for one item of a `for_each`, and the item's shapes."""
    site, where = reader.site, ("for_each",)
    spec = site.node.spec
    if isinstance(spec.for_each, str):
        source = reader.template(where, compile_expression(spec.for_each))
    else:
        source = reader.value(where, spec.for_each)
    reader.demand(where, partial(fitting.items, spelled(source.path)), source)
    lists = reader.settled(source)
    item = either(shape.item or ANY for shape in lists)
    names = [Write("index", of_class(int)), Write(spec.as_, item)]
    if not all(shape.cls is list and shape.filled for shape in lists):
        site = site._replace(fatal=False)
    return Reader(reader.survey, site, reader.survey.keys.after(reader.state, names)), item


def call(reader: Reader, given: Source) -> Effect:
    node = reader.site.node
    binding: Binding = node.binding
    signature, config = binding.signature, node.spec.config
    assert signature
    if node.kind is SET:
        # Its `code` is not rendered, like any module's.
        fields = tuple(
            (key, ANY if key == "code" else reader.shapes(("config", key), config[key]))
            for key in config
        )
        kept = not node.destination and not node.for_each and "routed_to" in config
        return Effect((Shape(dict, fields),), (Write("routed_to", ANY),) if kept else ())
    if node.kind is ROUTER:
        _rules(reader, config)
        return module_effect(node)
    read_config(reader, signature)
    for parameter in signature.parameters:
        if (name := parameter.name) not in config:
            required = parameter.required
            source = reader.read(("type",), (name,)) if required else reader.source((name,))
            reader.argument(("type",), name, parameter.annotation, source, optional=not required)
    if signature.takes_input:
        where = ("input",) if binding.input else ("type",)
        reader.argument(where, "input_data", signature.input_annotation, given)
    if signature.is_class and (reads := declared_types(signature.reads)):
        # The class may do without them, and nothing holds it to the types.
        unsure = reader.perhaps()
        for name, annotation in reads.items():
            unsure.argument(("type",), name, annotation, unsure.read(("type",), (name,)))
    return module_effect(node)


def read_config(reader: Reader, signature: Signature) -> None:
    node = reader.site.node
    for key in node.binding.templates:
        where, value, field = ("config", key), node.spec.config[key], signature.fields.get(key)
        if field and Template in field.classes and isinstance(value, str):
            reader.template(where, compile_template(value))
        elif key != "definition" or node.kind is MODULE or isinstance(value, str):
            source = reader.value(where, value)
            if field and not field.is_path and _checked_as_annotated(signature, key):
                reader.argument(where, key, field.annotation, source)


def _checked_as_annotated(signature: Signature, key: str) -> bool:
    model = signature.model
    if not model or signature.fields[key] in signature.parameters:
        return True
    info = model.model_fields.get(key)
    return info is not None and fitting.only_bounds(info.metadata) and not fitting.converts(model)


def _rules(reader: Reader, config: Mapping[str, object]) -> None:
    rules = config.get("rules")
    for position, rule in enumerate(rules if isinstance(rules, list) else ()):
        if "condition" in rule:
            where = ("config", "rules", position, "condition")
            reader.template(where, compile_condition(rule["condition"]))
            if config.get("match", "first") == "first":
                reader = reader.perhaps()
