"""`system: jira`: create an issue, on Cloud or on Data Center."""

import json
from typing import Any, NamedTuple

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.tickets import config as settings
from agentsandbox.modules.builtin.tickets.config import TicketConfig
from agentsandbox.modules.builtin.tickets.markup import document, wiki_text
from agentsandbox.modules.builtin.web import client, urls
from agentsandbox.modules.builtin.web.failures import cut_off
from agentsandbox.modules.builtin.wording import (
    fitted,
    headline,
    quoted,
    single_line,
    utf16_size,
    wording,
)
from agentsandbox.modules.step import Step
from agentsandbox.tables.cells import as_text
from agentsandbox.templates import Template

# The limit is given as 255, but Jira's own error asks for less than that.
_LONGEST_LINE = 254
_LONGEST_DESCRIPTION = 32_767


class Issue(NamedTuple):
    key: str
    url: str


async def create(config: TicketConfig, input_data: Any, step: Step) -> Issue:
    base = settings.JIRA_URL.read(config, step).rstrip("/")
    email = settings.account_at(base).read(config, step)
    token = settings.JIRA_TOKEN.read(config, step)
    fields = {
        "project": {"key": settings.JIRA_PROJECT.read(config, step)},
        "issuetype": {"name": settings.JIRA_ISSUE_TYPE.read(config, step) or "Task"},
        **_texts(config, input_data, cloud=bool(email)),
        **_sorting(config),
        **config.fields,
    }
    reply = await client.send(
        step,
        "POST",
        f"{base}/rest/api/{3 if email else 2}/issue",
        headers={
            "Authorization": client.basic(email, token) if email else f"Bearer {token}",
            "Accept": "application/json",
        },
        json={"fields": fields},
        idempotent=config.idempotent,
        label="Jira",
    )
    body = reply.fields()
    client.raise_for_status(reply, _complaints(body))
    if not isinstance(key := body.get("key"), str):
        raise cut_off(reply.request, f"answered {reply.status}, but with no issue's key")
    # Not from `base`, which may hold a password.
    site = urls.parse(base)
    return Issue(key, f"{site.origin}{site.target.rstrip('/')}/browse/{key}")


def _texts(config: TicketConfig, input_data: Any, cloud: bool) -> dict[str, Any]:
    """What the summary has no room for is kept in the description, unless one is written."""
    given = config.model_fields_set
    whole = str(wording(config.summary if "summary" in given else input_data))
    line = single_line(whole if "summary" in given else headline(whole))
    if not line:
        raise ConfigError('the summary is empty. Give the node a "summary", or an input.')
    texts: dict[str, Any] = {"summary": fitted(quoted(line), _LONGEST_LINE, utf16_size)}
    rest = "" if texts["summary"] == whole.strip() else whole
    description = wording(config.description) if "description" in given else quoted(rest)
    if str(description).strip():
        texts["description"] = _description(description, cloud)
    return texts


def _description(text: Template, cloud: bool) -> Any:
    if not cloud:
        return fitted(text, _LONGEST_DESCRIPTION, utf16_size, wiki_text)

    # The whole document is measured, in case its structure counts towards the limit.
    def size(plain: str) -> int:
        return utf16_size(json.dumps(document(plain), ensure_ascii=False))

    return document(fitted(text, _LONGEST_DESCRIPTION, size))


def _sorting(config: TicketConfig) -> dict[str, Any]:
    """Only what is written, since Jira refuses a field that is not on the project's screen."""
    fields: dict[str, Any] = {}
    if "priority" in config.model_fields_set and config.priority not in (None, ""):
        by = "name" if isinstance(config.priority, str) else "id"
        fields["priority"] = {by: str(config.priority)}
    written = config.labels if isinstance(config.labels, list) else [config.labels]
    labels = (single_line(as_text(label)).replace(" ", "-")[:_LONGEST_LINE] for label in written)
    if kept := list(filter(None, labels)):
        fields["labels"] = kept
    return fields


def _complaints(body: dict[str, Any]) -> str | None:
    general, by_field = body.get("errorMessages"), body.get("errors")
    said = list(map(str, general)) if isinstance(general, list) else []
    if isinstance(by_field, dict):
        said += [f"{field}: {reason}" for field, reason in by_field.items()]
    return " ".join(said) or None
