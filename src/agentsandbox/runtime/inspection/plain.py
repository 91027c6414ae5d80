"""Runs as plain data, masked: what `--json` prints, and what the HTTP API answers."""

from collections.abc import Mapping
from typing import Any

from agentsandbox.observe.redaction import masked
from agentsandbox.runtime.inspection.reports import RunReport
from agentsandbox.runtime.results import RunResult
from agentsandbox.stores import RunInfo
from agentsandbox.values import to_json

ROW_STATUSES = ("succeeded", "failed", "waiting", "stopped", "pending")
_OVER_BUDGET = {"over_budget": True}


def shown(value: Any) -> Any:
    """Plain data with no secret in it."""
    return masked(to_json(value))


def run_as_json(info: RunInfo, over_budget: bool = False) -> dict[str, Any]:
    times = {"created_at": info.created_at, "updated_at": info.updated_at, "wake_at": info.wake_at}
    line = {"run_id": info.id, "name": info.name, "status": info.status, **times}
    return line | _OVER_BUDGET if over_budget else line


def report_as_json(report: RunReport) -> dict[str, Any]:
    data: dict[str, Any] = shown(report)
    del data["info"]
    return run_as_json(report.info, bool(report.refusal)) | data


def result_as_json(result: RunResult, counts: Mapping[str, int] | None) -> dict[str, Any]:
    """`counts` are those of a batch's rows."""
    data = {"run_id": result.run_id, "status": result.status}
    more = {"context": shown(result.context), "errors": shown(result.errors)}
    if result.spent:
        more["spent"] = shown(result.spent)
    if result.refusal:
        more |= _OVER_BUDGET
    if counts is not None:
        more |= {"rows": {**dict.fromkeys(ROW_STATUSES, 0), **counts}, "out": result.out}
    return data | more
