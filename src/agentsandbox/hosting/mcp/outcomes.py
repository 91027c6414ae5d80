"""How a run stands, as a client is told."""

import json
from collections.abc import Callable
from datetime import UTC, datetime

from mcp.types import CallToolResult, TextContent

from agentsandbox.hosting.mcp.offers import GET_RUN
from agentsandbox.observe.redaction import mask, masked
from agentsandbox.runtime.results import RunResult
from agentsandbox.values import to_json

Hint = Callable[[str, str], str]
"""The command line for a command and a run id."""

_MOST_LISTED = 20
_TEXTS = {"type": "array", "items": {"type": "string"}}
OUTPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "run_id": {"type": "string"},
        "status": {
            "enum": ["succeeded", "waiting", "running", "failed", "cancelled", "interrupted"]
        },
        "result": {"description": "Only of a run that has succeeded."},
        "errors": _TEXTS,
        "questions": _TEXTS | {"description": "What a person has been asked."},
        "signals": _TEXTS,
        "wake_at": {"type": "string", "description": "When time alone will move the run."},
        "next": {"type": "string", "description": "How an unfinished run goes on."},
    },
    "required": ["run_id", "status"],
}


def outcome(result: RunResult, hint: Hint) -> CallToolResult:
    details = {
        "errors": result.errors[:_MOST_LISTED],
        "questions": [question.ask for question in result.questions[:_MOST_LISTED]],
        "signals": result.signals[:_MOST_LISTED],
        "wake_at": result.wake_at and _moment(result.wake_at),
    }
    shown = {name: masked(value) for name, value in details.items() if value}
    if result.status == "succeeded":
        shown["result"] = masked(to_json(result.context))
    elif result.status in ("waiting", "running", "interrupted"):
        shown["next"] = _next(result, hint)
    data = {"run_id": result.run_id, "status": result.status, **shown}
    text = _sendable(json.dumps(data, ensure_ascii=False))
    return CallToolResult(
        content=[TextContent(text=text)],
        structured_content=json.loads(text),
        is_error=result.status not in ("succeeded", "waiting", "running"),
    )


def refusal(error: Exception) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=_sendable(mask(str(error))))], is_error=True)


def _next(result: RunResult, hint: Hint) -> str:
    later = f'call {GET_RUN} with this "run_id". Do not repeat the call, which would start anew.'
    if not result.questions:
        return f"It has not finished. For the outcome, later {later}"
    return (
        "It has not finished: it waits for a person, and you may not answer in their place. "
        f"Tell the user that this shows the questions:\n{hint('inbox', result.run_id)}\n"
        f"Once they have answered, {later}"
    )


def _moment(seconds: float) -> str:
    last = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
    return datetime.fromtimestamp(min(seconds, last), UTC).isoformat(timespec="seconds")


def _sendable(text: str) -> str:
    """Half a surrogate pair would end the SDK's writer, and the server with it."""
    return text.encode(errors="replace").decode()
