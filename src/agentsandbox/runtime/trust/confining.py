"""Refuses on loading all that can be seen then, and guards each step against the rest."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsandbox.definition import Definition
from agentsandbox.definition.provenance import Grants
from agentsandbox.engine.graph import MODULE, Node
from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.environment import not_granted
from agentsandbox.modules.parameters import Parameter
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.bindings import Binder, GuardedBinding
from agentsandbox.runtime.inputs import input_of
from agentsandbox.runtime.rendering import OUTSIDE
from agentsandbox.runtime.trust import needs
from agentsandbox.runtime.trust.paths import objection
from agentsandbox.templates import Template

_MAY_NOT = "a pipeline saved through the API may not"
# With these words SQLite opens any file. Values are bound, so they may hold them.
_OPENS_FILES = re.compile(r"(?i)(?<![a-z_])(attach|vacuum)(?![a-z0-9_])")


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
        if node.kind is MODULE and node.binding.signature:
            _confine_node(binder, node, grants, served, shadowed=bool(declared))


def check_file(path: Path, grants: Grants, served: Path) -> Problem | None:
    """For a file that is nested."""
    found = objection(path, False, grants, served)
    return found and Problem(f"{_MAY_NOT} {found.cause}", 'Nest it by "name". ' + found.remedy)


def check_import(definition: Definition, position: int, grants: Grants) -> Problem | None:
    entry = definition.spec.imports[position]
    if (name := needs.import_name(entry, definition.folder)) in grants.imports:
        return None
    remedy = f"To allow it, serve with --import {name}"
    return definition.problem(("imports", position), f'{_MAY_NOT} import "{entry}".', remedy)


def _confine_node(binder: Binder, node: Node, grants: Grants, served: Path, shadowed: bool) -> None:
    binding: GuardedBinding = node.binding
    assert binding.signature
    signature, supplied = binding.signature, binder._supplied(node)
    # What a model supplies is no more the operator's than what a template renders.
    written = {**node.spec.config, **dict.fromkeys(supplied, "{{ supplied }}")}
    name, keys = needs.type_name(signature), needs.reserved_keys(signature, written)
    vouched = {
        key
        for group in needs.groups(signature, written)
        if needs.settings_digest(written, group, name) in grants.settings
        and not (shadowed and "{{" in str([written[key] for key in group]))
        for key in group
    }
    if not shadowed:
        # An address that a variable holds is the operator's, and the variable is checked.
        vouched |= {key for key in keys if key.endswith("url") and needs.is_variable(written[key])}
    guard = _Guard(signature, binding.folder, grants, served, frozenset(vouched))
    for key in keys:
        if key not in vouched and f"{name}.{key}" not in grants.settings:
            remedy = f"To allow it, serve with --allow-config {name}.{key}"
            binder.report(node, ("config", key), f'{_MAY_NOT} set "{key}" in this way.', remedy)
    uses_default = needs.builtin_name(signature) == "sql_executor" and "url" not in written
    if uses_default and "DATABASE_URL" not in grants.env:
        binder.report(node, ("config",), *not_granted("DATABASE_URL"))
    known = {key: it for key, it in binding.config.items() if key not in binding.templates}
    for key, problem in guard.objections(known):
        binder.report(node, ("config", key), problem.cause, problem.remedy)
    binding.guard, binding.varies = guard, True


@dataclass(frozen=True, slots=True)
class _Guard:
    """Asked before each attempt, also of what is constant, since a link may have changed."""

    signature: Signature
    folder: Path
    grants: Grants
    served: Path
    vouched: frozenset[str]
    """The keys whose values the operator has written."""

    def __call__(self, config: Mapping[str, Any], step: Any) -> None:
        values, signature = dict(config), self.signature
        for parameter in signature.parameters:
            if parameter.name not in config and needs.takes_paths(parameter):
                with suppress(KeyError):
                    values[parameter.name] = step.get(parameter.name)
        found = list(self.objections(values))
        if needs.takes_paths(given := Parameter("input", signature.input_annotation)):
            found += self._refused(needs.paths_given(given, input_of(step), self.folder))
        for _, problem in found:
            raise ConfigError(f"{problem.cause} {problem.remedy}".rstrip())

    def objections(self, config: Mapping[str, Any]) -> Iterator[tuple[str, Problem]]:
        config = {key: value for key, value in config.items() if key not in self.vouched}
        yield from self._refused(needs.files_in(self.signature, config, self.folder))
        if needs.builtin_name(self.signature) != "sql_executor":
            return
        url, query = str(config.get("url")), config.get("query")
        if url.startswith("sqlite") and not needs.SQLITE_URL.fullmatch(url):
            yield "url", Problem(f"{_MAY_NOT} give SQLite options.", "Write sqlite:///file.db.")
        if found := _OPENS_FILES.search("?".join(query.parts) if type(query) is Template else ""):
            remedy = 'If the word is data, pass it in "params".'
            yield "query", Problem(f'{_MAY_NOT} have "{found[0]}" in its SQL.', remedy)

    def _refused(self, uses: Iterator[needs.Use]) -> Iterator[tuple[str, Problem]]:
        for key, path, writes in uses:
            if found := objection(path, writes, self.grants, self.served):
                yield key, Problem(f"{_MAY_NOT} {found.cause}", found.remedy)
