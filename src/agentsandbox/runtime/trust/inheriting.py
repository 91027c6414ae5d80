"""What the operator's own files reach, which a definition from the API may then reach too."""

import os
import re
from collections import defaultdict
from pathlib import Path

from agentsandbox.definition import Definition
from agentsandbox.definition.provenance import Grants
from agentsandbox.engine.graph import PIPELINE, Node
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.trust import needs
from agentsandbox.runtime.trust.paths import is_possible, real

_Found = defaultdict[str, list[object]]


def reach_of(library: Library) -> Grants:
    found: _Found = defaultdict(list)
    for plan in library.all_plans:
        definition = plan.definition
        if definition.provenance and definition.provenance.grants:
            continue
        _add_files(found, definition)
        found["env"] += [name for *_, name in needs.variables_of(definition)]
        for node in plan.nodes:
            if node.binding.signature:
                _add_node(found, node, definition.folder)
    return Grants.of(**found)


def _add_files(found: _Found, definition: Definition) -> None:
    found["fixed"] += [definition.file] if definition.file else []
    for entry in definition.spec.imports:
        found["imports"].append(needs.import_name(entry, definition.folder))


def _add_node(found: _Found, node: Node, folder: Path) -> None:
    signature, written = node.binding.signature, node.spec.config
    for keys in needs.groups(signature, written):
        if digest := needs.settings_digest(written, keys, needs.type_name(signature)):
            found["settings"].append(digest)
    if needs.builtin_name(signature) == "sql_executor" and "url" not in written:
        found["env"].append("DATABASE_URL")
    for use in needs.files_in(signature, written, folder):
        if not is_possible(use.path):
            continue
        literal, *templated = re.split(r"\{[{%]", str(use.path), maxsplit=1)
        # "out/{{ id }}.txt" stands for its folder, and "{{ file }}" for nothing.
        path = real(os.path.dirname(literal) if templated else literal)  # noqa: PTH120
        if not (templated and (folder.is_relative_to(path) or Path.cwd() == path)):
            found["fixed"] += [path] if node.kind is PIPELINE else []
            found["read"].append(path)
            found["write"] += [path] if use.writes else []
