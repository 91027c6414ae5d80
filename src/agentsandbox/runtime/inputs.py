"""What a step is given, and what a nested pipeline starts with."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentsandbox.definition import PipelineSpec, check_input
from agentsandbox.engine.events import Given
from agentsandbox.engine.steps import LiveStep
from agentsandbox.errors import DataError, PermanentError, did_you_mean
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.rendering import nearest
from agentsandbox.values import fields_of, snapshot
from agentsandbox.values.kinds import Carried


def input_of(step: LiveStep) -> Any:
    """It shares values with the context."""
    binding: Binding = step.node.binding
    if binding.input:
        return binding.input(step)
    return _from_context(step, binding) if binding.input_path else step.input


def unrendered_input(step: LiveStep, whole: bool) -> Any:
    """Of a node with no `input`, for a module that the binding may only stand for."""
    binding: Binding = step.node.binding
    return _from_context(step, binding, whole) if binding.input_path else step.input


def replayed_input(step: LiveStep) -> Any:
    """Of a node with no `input`, which need not be bound. Raises `LookupError`."""
    if not (path := step.node.spec.input_from_context):
        return step.input
    key, *names = path.split(".")
    value = step.get(key)
    for name in names:
        value = (fields_of(value) or {})[name]
    return value


def own_input(step: LiveStep) -> Given:
    """The input for an event to record, if it is not just what the predecessors gave."""
    binding: Binding = step.node.binding
    return [snapshot(input_of(step), "input")] if binding.input or binding.input_path else None


def own_input_if_any(step: LiveStep) -> Given:
    """For a step that did not run, whose input may be the very thing that is missing."""
    try:
        return own_input(step)
    except PermanentError:
        return None


def _from_context(step: LiveStep, binding: Binding, whole: bool | None = None) -> Any:
    key, *path = binding.input_path
    asked = f'"input_from_context" names "{".".join(binding.input_path)}"'
    try:
        value = step.get(key)
    except KeyError:
        remedy = nearest(step, key, "A step before this one must write it.")
        raise DataError(f"{asked}, which is not in the context. {remedy}") from None
    for name in path:
        fields = value if isinstance(value, dict) else fields_of(value) or {}
        if name not in fields:
            remedy = did_you_mean(name, map(str, fields))
            raise DataError(f'{asked}, but there is no "{name}" in it. {remedy}'.rstrip())
        value = fields[name]
    if whole is None and (signature := binding.signature):
        whole = signature.is_class and not signature.module.builtin
    return _with_its_dict(step, key, value) if whole and not path else value


def _with_its_dict(step: LiveStep, key: str, value: Any) -> Any:
    """A class gets the whole dict that a key was returned in, if the key exists only there."""
    write = step.scope.latest(key, step.view)
    if not write or not isinstance(write.author.source, dict) or key in step.scope.reducers:
        return value
    if isinstance(write.author.source, Carried):
        return value
    for scope, _ in step.scope.lineage(step.view):
        if key in scope.base and scope.carried is None:
            return value
    return write.author.source


def nested_context(step: LiveStep, spec: PipelineSpec, given: Given) -> dict[str, Any]:
    """What a nested pipeline sees in front of the outer context. Raises `InputError`."""
    outer = {}
    for name in () if step.node.binding.apart else spec.inputs:
        with suppress(KeyError):
            outer[name] = step.get(name)
    passed = given[0] if given and isinstance(given[0], Mapping) else {}
    # Like a row, the mapping may have keys that are of no interest to the nested pipeline.
    extra = {key: passed[key] for key in passed if key not in spec.inputs}
    inputs = check_input(spec, outer | {key: passed[key] for key in passed if key not in extra})
    context = {**spec.context, **extra, **inputs}
    return {
        key: snapshot(value) for key, value in context.items() if outer.get(key, outer) is not value
    }
