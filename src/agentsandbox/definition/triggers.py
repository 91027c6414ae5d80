"""What a scheduled run is given, and whether the pipeline takes that."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agentsandbox.definition.declarations import read_value
from agentsandbox.definition.document import Document
from agentsandbox.definition.input_types import parse_type
from agentsandbox.definition.inputs import check_input
from agentsandbox.definition.keys import report
from agentsandbox.definition.model import PipelineSpec
from agentsandbox.errors import InputError

INTENDED_TIME = "scheduled_at"


def scheduled_input(spec: PipelineSpec, intended: datetime) -> dict[str, Any]:
    assert spec.schedule
    takes_time = not spec.has_inputs or INTENDED_TIME in spec.inputs
    return spec.schedule.input | ({INTENDED_TIME: intended} if takes_time else {})


def with_typed_input(document: Document, spec: PipelineSpec, folder: Path) -> PipelineSpec:
    """Converts the schedule's input as `context` is, and reports what would fail every run."""
    assert spec.schedule
    where, typed, problems = ("schedule", "input"), {**spec.schedule.input}, len(document.problems)
    for name, value in typed.items():
        if declared := spec.inputs.get(name):
            kind, written = parse_type(declared.type), document.at(where)
            typed[name] = read_value(
                document, written, (*where, name), kind, declared.choices, folder
            )
        if isinstance(value, str) and "{{" in value:
            remedy = f'Put the template in a node, which can read "{INTENDED_TIME}".'
            report(document, (*where, name), "has a template in its schedule's input.", remedy)
    spec = spec.model_copy(update={"schedule": spec.schedule.model_copy(update={"input": typed})})
    if len(document.problems) == problems:
        try:
            check_input(spec, scheduled_input(spec, datetime(2000, 1, 1, 9, tzinfo=UTC)))
        except InputError as error:
            remedy = f'Give inputs as schedule: {{cron, input}}. "{INTENDED_TIME}" is a datetime.'
            for problem in error.problems:
                document.report(where, f"in a scheduled run, {problem.cause}", remedy)
    return spec
