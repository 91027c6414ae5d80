"""One entry of an agent's `tools`, as it is written."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agentsandbox.definition import Definition, InputSpec, Where
from agentsandbox.definition.forms import CONDITION, DURATION, TEXT, Mistake
from agentsandbox.errors import InputError, PipelineError, TemplateError, did_you_mean
from agentsandbox.modules.builtin.agent.steps import tool_name
from agentsandbox.modules.waits import fields_spec
from agentsandbox.templates import compile_condition, compile_value
from agentsandbox.templates.access import KEYED_ONLY

SETTINGS = (
    *("retry", "timeout", "rate_limit", "concurrency", "priority"),
    *("run_in", "cache", "at_most_once"),
)
_KEYS = (
    *("type", "name", "description", "config", "input", "parameters", "only"),
    *("approve", "ask", "expires", *SETTINGS),
)
# An `approve` that was left blank must not mean that nobody is asked.
_NO_BLANKS = ("input", "approve")
_FORMS = {"type": TEXT, "name": TEXT, "description": TEXT, "ask": TEXT}
_FORMS |= {"approve": CONDITION, "expires": DURATION}


@dataclass
class Entry:
    definition: Definition
    agent: str
    where: Where
    written: dict[str, Any]

    @classmethod
    def read(cls, definition: Definition, agent: str, where: Where, written: Any) -> "Entry":
        """Raises `PipelineError`."""
        entry = cls(definition, agent, where, {})
        written = {"type": written} if isinstance(written, str) else written
        if not isinstance(written, Mapping) or not written.get("type"):
            remedy = "Write a module's type, or a mapping such as {type: refund, approve: true}."
            raise entry.refusal((), 'has no "type".', remedy)
        entry.written = {
            key: it for key, it in written.items() if it is not None or key in _NO_BLANKS
        }
        entry._check_keys()
        entry._check_approval()
        return entry

    @property
    def type(self) -> str:
        return str(self.written["type"])

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.written.get("config", {}))

    @property
    def is_plan(self) -> bool:
        named = any(way in self.config for way in ("file", "name", "definition"))
        return self.type == "pipeline" and not named

    @property
    def listed(self) -> dict[str, InputSpec]:
        try:
            inputs = fields_spec(self.written.get("parameters", {})).inputs
        except InputError as error:
            cause, remedy = error.problems[0].cause, error.problems[0].remedy
            raise self.refusal(("parameters",), f"has a bad parameter: {cause}", remedy) from None
        for name in KEYED_ONLY & inputs.keys():
            cause = f'has a parameter "{name}", which templates keep for themselves.'
            raise self.refusal(("parameters", name), cause, "Choose another name.")
        return inputs

    @property
    def names_read(self) -> Collection[str]:
        """By the templates of its config and its input."""
        config = {key: value for key, value in self.config.items() if key != "code"}
        # Binding reports a template that does not compile, with its line.
        with suppress(TemplateError):
            return compile_value([config, self.written.get("input")]).names
        return self.listed.keys()

    def refusal(self, inside: Where, cause: str, remedy: str = "") -> PipelineError:
        name = self.written.get("name") or self.written.get("type")
        tool = f'its tool "{name}"' if name else "one of its tools"
        cause = f'node "{self.agent}": {tool} {cause}'
        return PipelineError(self.definition.problem((*self.where, *inside), cause, remedy))

    def _check_keys(self) -> None:
        for key, value in self.written.items():
            if key not in _KEYS:
                remedy = did_you_mean(str(key), _KEYS, f"A tool takes {', '.join(_KEYS)}.")
                raise self.refusal((key,), f'has the unknown key "{key}".', remedy)
            if key in ("config", "parameters") and not isinstance(value, Mapping):
                raise self.refusal((key,), f'needs a mapping as "{key}".', "Write {name: ...}.")
            try:
                self.written[key] = _FORMS[key].read(value) if key in _FORMS else value
            except Mistake as mistake:
                cause = f'has a "{key}" that {mistake.cause}.'
                raise self.refusal((key,), cause, mistake.remedy) from None
        if (name := self.written.get("name")) is not None and (not name or name != tool_name(name)):
            remedy = 'Use up to 64 of the letters A to Z, digits, "_" and "-".'
            raise self.refusal(("name",), "has a name that model servers refuse.", remedy)

    def _check_approval(self) -> None:
        for key in ("ask", "expires"):
            if key in self.written and "approve" not in self.written:
                cause = f'has "{key}", which goes with "approve".'
                raise self.refusal((key,), cause, 'Add "approve: true".')
        for key, compile in (("approve", compile_condition), ("ask", compile_value)):
            try:
                compile(self.written.get(key, True))
            except TemplateError as error:
                raise self.refusal(
                    (key,), f'has a bad "{key}": {error.cause}', error.remedy
                ) from None
