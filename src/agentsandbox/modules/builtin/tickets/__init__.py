"""`ticket_creator`: open a ticket, in Jira or in a file."""

from typing import Any, NotRequired, TypedDict

from agentsandbox.modules.builtin.tickets import local
from agentsandbox.modules.builtin.tickets.config import TicketConfig
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step


class Ticket(TypedDict):
    ticket_id: str
    ticket_url: NotRequired[str]
    """Where a person finds it in Jira."""


@module("ticket_creator")
async def ticket_creator(config: TicketConfig, input_data: Any, step: Step) -> Ticket:
    """Open a ticket, in Jira or in a CSV file."""
    if config.system == "local":
        return {"ticket_id": await local.add(config, input_data, step)}
    # Not at the top, so that local tickets start quickly.
    from agentsandbox.modules.builtin.tickets import jira

    issue = await jira.create(config, input_data, step)
    return {"ticket_id": issue.key, "ticket_url": issue.url}
