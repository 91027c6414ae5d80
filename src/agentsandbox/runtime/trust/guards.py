"""Holds one node to its pipeline's grants, in whichever process renders its config."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentsandbox.definition.provenance import Grants
from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.environment import not_granted
from agentsandbox.modules.parameters import Parameter
from agentsandbox.runtime.bindings import Binding
from agentsandbox.runtime.inputs import input_of
from agentsandbox.runtime.rendering import OUTSIDE
from agentsandbox.runtime.trust import needs
from agentsandbox.runtime.trust.paths import objection
from agentsandbox.templates import Template

MAY_NOT = "a pipeline saved through the API may not"

# With these words SQLite opens any file. Values are bound, so they may hold them.
_OPENS_FILES = re.compile(r"(?i)(?<![a-z_])(attach|vacuum)(?![a-z0-9_])")

Objections = Iterator[tuple[str, Problem]]
"""Each with its key of the config."""


class Guard:
    """`supplied` are the keys that a model fills, and `declared` the pipeline's own."""

    def __init__(
        self,
        binding: Binding,
        written: Mapping[str, Any],
        supplied: Collection[str],
        grants: Grants,
        served: Path,
        declared: Collection[str],
    ) -> None:
        assert binding.signature
        self.grants, self._served = grants, served
        self._signature, self._folder = binding.signature, binding.folder
        self._constant = {k: it for k, it in binding.config.items() if k not in binding.templates}
        # What a model supplies is no more the operator's than what a template renders.
        self._written = {**written, **dict.fromkeys(supplied, "{{ supplied }}")}
        self._reserved = needs.reserved_keys(self._signature, self._written)
        self._vouched = set(self._operators_keys(shadowed=not OUTSIDE.isdisjoint(declared)))
        self._input = Parameter("input", self._signature.input_annotation)

    def on_loading(self) -> Objections:
        name = needs.type_name(self._signature)
        for key in self._reserved:
            if key not in self._vouched and f"{name}.{key}" not in self.grants.settings:
                remedy = f"To allow it, serve with --allow-config {name}.{key}"
                yield key, Problem(f'{MAY_NOT} set "{key}" in this way.', remedy)
        if self._is_sql and "url" not in self._written and "DATABASE_URL" not in self.grants.env:
            yield "url", Problem(*not_granted("DATABASE_URL"))
        yield from self._objections(self._constant)

    def __call__(self, config: Mapping[str, Any], step: Any) -> None:
        self.check(config, step.get, lambda: input_of(step))

    def check(
        self, config: Mapping[str, Any], get: Callable[[str], Any], given: Callable[[], Any]
    ) -> None:
        """Before each attempt, and also of what is constant, since a link may have changed."""
        values = dict(config)
        for parameter in self._signature.parameters:
            if parameter.name not in config and needs.takes_paths(parameter):
                with suppress(KeyError):
                    values[parameter.name] = get(parameter.name)
        refuse(self._objections(values))
        if needs.takes_paths(self._input):
            refuse(self._refused(needs.paths_given(self._input, given(), self._folder)))

    @property
    def _is_sql(self) -> bool:
        return needs.builtin_name(self._signature) == "sql_executor"

    def _operators_keys(self, shadowed: bool) -> Iterator[str]:
        """Those whose values the operator has chosen. If `shadowed`, `env` is only data."""
        written, name = self._written, needs.type_name(self._signature)
        for group in needs.groups(self._signature, written):
            is_data = shadowed and "{{" in str([written[key] for key in group])
            if not is_data and needs.settings_digest(written, group, name) in self.grants.settings:
                yield from group
        for key in () if shadowed else self._reserved:
            # Whether that variable may be read is checked when it is.
            if key.endswith("url") and needs.is_variable(written[key]):
                yield key

    def _objections(self, config: Mapping[str, Any]) -> Objections:
        config = {key: value for key, value in config.items() if key not in self._vouched}
        yield from self._refused(needs.files_in(self._signature, config, self._folder))
        if not self._is_sql:
            return
        url, query = needs.text_of(config.get("url")), config.get("query")
        if url.startswith("sqlite") and not needs.SQLITE_URL.fullmatch(url):
            yield "url", Problem(f"{MAY_NOT} give SQLite options.", "Write sqlite:///file.db.")
        sql = "?".join(query.parts) if isinstance(query, Template) else needs.text_of(query)
        if found := _OPENS_FILES.search(sql):
            remedy = 'If the word is data, pass it in "params".'
            yield "query", Problem(f'{MAY_NOT} have "{found[0]}" in its SQL.', remedy)

    def _refused(self, uses: Iterator[needs.Use]) -> Objections:
        for key, path, writes in uses:
            if found := objection(path, writes, self.grants, self._served):
                yield key, Problem(f"{MAY_NOT} {found.cause}", found.remedy)


def refuse(objections: Objections) -> None:
    """Raises `ConfigError` for the first."""
    for _, problem in objections:
        raise ConfigError(f"{problem.cause} {problem.remedy}".rstrip())
