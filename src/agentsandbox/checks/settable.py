"""Whether a key that a fork adds to the context can have any effect."""

from collections.abc import Collection

from agentsandbox.checks.analysis import Analysis
from agentsandbox.errors import InputError, Problem, did_you_mean
from agentsandbox.runtime.library import Library


def refuse_unread(library: Library, added: Collection[str], there: Collection[str]) -> None:
    """Raises `InputError` for those of the keys that nothing reads. `there` are the context's."""
    spec = library.main.plan.definition.spec
    known = {*spec.inputs, *spec.context, *Analysis(library).may_read(), "default_input"}
    reads_anything = False
    for program in (library.main, *library.nested.values()):
        for node in program.plan.nodes:
            if signature := node.binding.signature:
                known.update(parameter.name for parameter in signature.parameters)
                reads_anything |= signature.is_class and not signature.module.builtin
            reads_anything |= node.binding.run_in == "worker"
    problems = []
    for key in (key for key in added if key not in known):
        near = did_you_mean(key, [*there, *known])
        if near or not reads_anything:
            cause = f'"{key}" is not in the context at that step, and no node is known to read it.'
            remedy = f'{near} To add a key, list it under "inputs" and give --pipeline.'
            problems.append(Problem(cause, remedy.lstrip()))
    if problems:
        raise InputError(*problems)
