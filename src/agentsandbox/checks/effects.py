"""What a step writes to the context."""

from collections.abc import Collection, Mapping
from types import NoneType
from typing import NamedTuple

from agentsandbox.checks.returns import returned_by
from agentsandbox.checks.shapes import ANY, NONE, Shape, Shapes, either, of_annotation, of_input
from agentsandbox.engine.graph import ROUTER, Node
from agentsandbox.errors import ConfigError
from agentsandbox.modules.registry import BUILTIN_WAITS, ModuleType
from agentsandbox.modules.signatures import Signature, cached_for_code, signature_of
from agentsandbox.modules.waits import fields_spec


class Write(NamedTuple):
    key: str
    shapes: Shapes
    replaces: bool = True
    """Whether the old value is sure to be gone."""
    expected: bool = True
    """False if it hangs on a branch, so that a reader deserves a warning."""


class Effect(NamedTuple):
    result: Shapes = ANY
    writes: tuple[Write, ...] = ()
    opaque: bool = False
    """Whether it may write any other key too."""


def module_effect(node: Node) -> Effect:
    """Of one call. Its writes are those made through `self.context`, apart from its result."""
    signature: Signature = node.binding.signature
    module = signature.module
    if node.kind is ROUTER:
        return Effect((Shape(dict, (("routed_to", ANY),)),))
    if module.builtin and module.name in BUILTIN_WAITS:
        return Effect(_answer(node, module.name))
    return _declared(signature)


def declared_keys(module: ModuleType) -> list[str]:
    """Those that its code shows it to write, whatever its config."""
    try:
        effect = _declared(signature_of(module))
    except ConfigError:
        return []
    merged = [key for shape in effect.result if module.merge for key, _ in shape.fields or ()]
    keys = [*merged, *(write.key for write in effect.writes)]
    return [key for key in dict.fromkeys(keys) if isinstance(key, str)]


@cached_for_code
def _declared(signature: Signature) -> Effect:
    target = signature.module.target
    function = getattr(target, "execute", None) if signature.is_class else target
    # The result of a module that returns a `Wait` is whatever then comes.
    result = ANY if signature.waits else returned_by(function)
    if not signature.is_class:
        return Effect(result)
    if (types := declared_types(getattr(target, "writes", None))) is None:
        return Effect(result, (), opaque=True)
    return Effect(result, tuple(Write(key, of_annotation(types[key]), False) for key in types))


def declared_types(keys: object) -> Mapping[str, object] | None:
    """A class's `reads` or `writes`, as a type for each key."""
    if isinstance(keys, str) or not isinstance(keys, Collection):
        return None
    if not all(isinstance(key, str) for key in keys):
        return None
    return keys if isinstance(keys, Mapping) else dict.fromkeys(sorted(keys), object)


def _answer(node: Node, name: str) -> Shapes:
    if name == "sleep":
        return NONE
    fields = node.binding.config.get("fields")
    if not fields or "fields" in node.binding.templates:
        return ANY
    inputs = fields_spec(fields).inputs
    return (Shape(dict, tuple((key, of_input(inputs[key])) for key in inputs)),)


def landing(node: Node, effect: Effect, merge: bool) -> Effect:
    """The effect with its result written too: by field, or whole under one key."""
    result, writes, opaque = effect
    if node.destination:
        key, *path = node.destination
        return Effect(result, (*writes, Write(key, ANY if path else result, not path)), opaque)
    fields, whole, unknown = spread(result, merge)
    if whole:
        fields = (*fields, Write(node.output_key, whole, whole == result))
    if unknown and _lists_its_writes(node):
        unknown = False
    return Effect(result, (*writes, *fields), opaque or unknown)


def _lists_its_writes(node: Node) -> bool:
    signature = node.binding.signature
    listed = signature and signature.is_class and getattr(signature.module.target, "writes", None)
    return declared_types(listed) is not None


@cached_for_code
def spread(result: Shapes, merge: bool) -> tuple[tuple[Write, ...], Shapes, bool]:
    """The fields that are merged, what is kept whole, and whether any other key may be merged."""
    fields: dict[str, list[Shapes]] = {}
    optional: set[str] = set()
    whole, unknown = [], False
    for shape in result:
        if merge and shape.fields is not None:
            optional |= shape.optional
            for key, shapes in shape.fields:
                fields.setdefault(key, []).append(shapes)
        elif merge and shape.cls is dict:
            unknown = True
        elif shape.cls is not NoneType:
            unknown |= merge and shape.cls is object
            whole.append(shape)
    writes = tuple(
        Write(key, either(found), len(found) == len(result) and key not in optional)
        for key, found in fields.items()
        if key != "routed_to"
    )
    return writes, tuple(whole), unknown
