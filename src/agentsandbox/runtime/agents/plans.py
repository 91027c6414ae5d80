"""A plan chooses all the config of its nodes, so it must not reach what another tool guards."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from agentsandbox.errors import PipelineError, Problem
from agentsandbox.modules.registry import ModuleRegistry, without_version
from agentsandbox.runtime.agents.entries import Entry

# What these run is held to `allow` too, so their own config guards nothing.
_NESTING = ("agent", "pipeline")


def ways_around(entries: Sequence[Entry]) -> Iterator[Problem]:
    """A problem for each type with which a plan that nobody reviews could dodge a tool's rules."""
    tools = list(_at_any_depth(entries))
    guarded = {_bare(it.type): (it, key) for it in tools if (key := _guard(it))}
    for plan in tools:
        allow = plan.config.get("allow")
        if not plan.is_plan or not isinstance(allow, list) or plan.written.get("approve") is True:
            continue
        for position, name in enumerate(allow):
            if found := guarded.get(_bare(str(name))):
                other, key = found
                cause = (
                    f'allows "{name}", so a plan could get around the "{key}" of the tool '
                    f'"{other.written.get("name") or other.type}".'
                )
                remedy = 'Take it out of "allow", or put "approve: true" here to review each plan.'
                yield from plan.refusal(("config", "allow", position), cause, remedy).problems


def _at_any_depth(entries: Sequence[Entry]) -> Iterator[Entry]:
    """An agent can ask one among its tools to do what it may not."""
    for entry in entries:
        yield entry
        inner = entry.config.get("tools") if entry.type == "agent" else None
        for position, written in enumerate(inner if isinstance(inner, list) else ()):
            where = (*entry.where, "config", "tools", position)
            # The inner agent reports its own mistakes.
            with suppress(PipelineError):
                yield from _at_any_depth(
                    [Entry.read(entry.definition, entry.agent, where, written)]
                )


def _guard(entry: Entry) -> str | None:
    if entry.written.get("approve", False) is not False and not entry.is_plan:
        return "approve"
    keys = () if entry.type in _NESTING else ("config", "input", "parameters")
    return next((key for key in keys if entry.written.get(key, {}) != {}), None)


def _bare(name: str) -> str:
    """`refund` and `v2.refund` do the same thing."""
    try:
        return ModuleRegistry.resolve(name).bare_name
    except KeyError:
        return without_version(name)
