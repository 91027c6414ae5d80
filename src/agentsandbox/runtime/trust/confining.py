"""Refuses on loading all that can be seen then, and guards each step against the rest."""

from collections.abc import Collection
from pathlib import Path

from agentsandbox.definition import Definition
from agentsandbox.definition.provenance import Grants
from agentsandbox.engine.graph import MODULE, Node
from agentsandbox.errors import Problem
from agentsandbox.modules.environment import not_granted
from agentsandbox.runtime.binder import Binder
from agentsandbox.runtime.rendering import OUTSIDE
from agentsandbox.runtime.trust import needs
from agentsandbox.runtime.trust.guards import MAY_NOT, Guard
from agentsandbox.runtime.trust.paths import objection


def confine(binder: Binder, nodes: Collection[Node], grants: Grants, served: Path) -> None:
    """For nodes that are bound. What is refused is added to the binder's problems."""
    definition = binder.definition
    declared = OUTSIDE & {*definition.spec.context, *definition.spec.inputs}
    for where, holder, name in needs.variables_of(definition):
        if name not in grants.env and holder not in declared and binder.allow is None:
            inside = [it for it in nodes if it.where and where[: len(it.where)] == it.where]
            node = max(inside, key=lambda it: len(it.where), default=None)
            cause, remedy = not_granted(name)
            about = f'node "{node.id}": ' if node else ""
            binder.problems.append(definition.problem(where, about + cause, remedy))
    for node in nodes:
        if node.kind is MODULE and (binding := node.binding).signature:
            guard = Guard(
                binding, node.spec.config, binder.supplied(node), grants, served, declared
            )
            for key, problem in guard.on_loading():
                binder.report(node, ("config", key), problem.cause, problem.remedy)
            binding.guard, binding.varies = guard, True


def check_file(path: Path, grants: Grants, served: Path) -> Problem | None:
    """For a file that is nested."""
    found = objection(path, False, grants, served)
    return found and Problem(f"{MAY_NOT} {found.cause}", 'Nest it by "name". ' + found.remedy)


def check_import(definition: Definition, position: int, grants: Grants) -> Problem | None:
    entry = definition.spec.imports[position]
    if (name := needs.import_name(entry, definition.folder)) in grants.imports:
        return None
    remedy = f"To allow it, serve with --import {name}"
    return definition.problem(("imports", position), f'{MAY_NOT} import "{entry}".', remedy)
