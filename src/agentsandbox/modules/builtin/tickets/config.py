"""The config of `ticket_creator`, and what Jira needs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr

from agentsandbox.errors import Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra
from agentsandbox.modules.builtin.settings import Setting, unset, unused
from agentsandbox.templates import Template

JIRA_URL = Setting("url", "JIRA_URL", "Jira's address")
JIRA_PROJECT = Setting("project", "JIRA_PROJECT", "a Jira project's key")
JIRA_TOKEN = Setting("token", "JIRA_API_TOKEN", "a Jira token", secret=True)
JIRA_EMAIL = Setting("email", "JIRA_EMAIL")
JIRA_CLOUD_EMAIL = Setting("email", "JIRA_EMAIL", "the e-mail address of a Jira Cloud account")
JIRA_ISSUE_TYPE = Setting("issue_type", "JIRA_ISSUE_TYPE")

_JIRA_KEYS = {"url", "project", "token", "email", "issue_type", "fields"}


class TicketConfig(ModuleConfig):
    reserved = ("url", "path")

    system: Literal["local", "jira"] = "local"
    """Where tickets are kept. `local` is a CSV file."""
    summary: Template | Any = None
    """The ticket's title. By default it is made from the step's input."""
    description: Template | Any = None
    """The details."""
    priority: str | int | float | None = "normal"
    """Any word or number. For Jira, a priority's name or id; left out, the project's default."""
    labels: list[Any] | str | None = None
    """One label, or a list of them."""
    url: Template | None = None
    """Jira's address. By default JIRA_URL."""
    project: str | None = None
    """The key of a Jira project. By default JIRA_PROJECT."""
    email: str | None = None
    """The account, on Jira Cloud. By default JIRA_EMAIL. With none, Jira is a Data Center."""
    token: SecretStr | None = None
    """An API token, or on Data Center a personal access token. By default JIRA_API_TOKEN."""
    issue_type: str | None = None
    """By default JIRA_ISSUE_TYPE, else `Task`."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """More Jira fields, sent as they are."""
    idempotent: bool = False
    """Whether to send it to Jira again when it is not known to have arrived."""
    path: Path | None = None
    """The file of local tickets. By default `tickets.csv` in the working directory."""

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
        system = written.get("system", "local")
        if system == "local":
            yield from unused(written.keys() & _JIRA_KEYS, 'the system "local"', "system")
        elif system == "jira":
            account = account_at(str(written.get("url") or env.get(JIRA_URL.variable, "")))
            yield from unset((JIRA_URL, JIRA_PROJECT, JIRA_TOKEN, account), written, env)
            yield from lacking_extra("Jira", "http")


def account_at(url: str) -> Setting:
    """Atlassian's own hosts are Cloud, which takes no API token without an e-mail address."""
    host = url.partition("://")[2].partition("/")[0].lower()
    is_cloud = host.endswith(".atlassian.net") or host == "api.atlassian.com"
    return JIRA_CLOUD_EMAIL if is_cloud else JIRA_EMAIL
