"""A tool whose code only workers have. One of them describes it, before the first turn."""

from collections.abc import Collection
from typing import Any, TypedDict

from agentsandbox.definition import NodeSpec, Where
from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.agent.calls import Offer
from agentsandbox.modules.signatures import Signature
from agentsandbox.runtime.agents.entries import Entry
from agentsandbox.runtime.agents.tools import Tool, module_tool


class Outline(TypedDict):
    """All of an entry that its description depends on. It holds no value of the config."""

    offer: Offer
    fixed: list[str]
    has_input: bool
    read: list[str]
    """The listed parameters that its templates read."""


def outline_of(tool: Tool, spec: NodeSpec) -> Outline:
    read = [name for name in tool.named if name not in tool.passed]
    return Outline(offer=tool.offer, fixed=list(spec.config), has_input=spec.has_input, read=read)


def described(outline: Outline, signature: Signature) -> Offer:
    """Raises `ConfigError` for what loading would have found, had the scheduler the code."""
    known = outline["offer"]
    written: dict[str, Any] = {"name": known["name"], "config": dict.fromkeys(outline["fixed"])}
    written |= {"input": None} if outline["has_input"] else {}
    written |= {"parameters": known["listed"]} if "listed" in known else {}
    tool = module_tool(_Outlined(written, outline["read"]), signature)
    offer = tool.offer
    offer["name"], offer["node"] = known["name"], known["node"]
    offer["description"] = known["description"] or offer["description"]
    offer["passed"], offer["input"] = tool.passed, tool.input
    return offer


class _Outlined(Entry):
    def __init__(self, written: dict[str, Any], read: Collection[str]) -> None:
        self.written, self._read = written, read

    @property
    def names_read(self) -> Collection[str]:
        return self._read

    def refusal(self, inside: Where, cause: str, remedy: str = "") -> Any:
        return ConfigError(f'the tool "{self.written["name"]}" {cause} {remedy}'.rstrip())
