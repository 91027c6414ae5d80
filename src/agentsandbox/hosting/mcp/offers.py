"""The pipelines that a server offers, and how each looks as a tool."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from agentsandbox.definition import InputSpec, PipelineSpec
from agentsandbox.definition.input_types import InputType, parse_type
from agentsandbox.definition.reading import parse, read_text
from agentsandbox.errors import InputError, PipelineError, Problem
from agentsandbox.observe.redaction import masked
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runs import Runs
from agentsandbox.runtime.references import is_offered
from agentsandbox.values import to_json

GET_RUN = "get_run"

_logger = logging.getLogger("agentsandbox.mcp")
_LONGEST_NAME = 64
_SCHEMAS: dict[str, dict[str, Any]] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "list": {"type": "array", "items": {}},
    "dict": {"type": "object"},
    "any": {},
    "date": {"type": "string", "format": "date"},
    "datetime": {"type": "string", "format": "date-time"},
    "decimal": {"type": ["string", "number"]},
    "path": {"type": "string"},
}


def gather(places: Sequence[Path], runs: Runs) -> dict[str, Orchestrator]:
    """By tool name. Raises `PipelineError` with the problems of every file."""
    offers, problems = dict[str, Orchestrator](), list[Problem]()
    for file in {file.resolve(): file for place in places for file in _files(place)}.values():
        try:
            pipeline = _load(file, runs)
            offers[_tool_name(pipeline.definition.spec.name, file, offers)] = pipeline
        except PipelineError as error:
            problems += error.problems
    if problems:
        raise PipelineError(*problems)
    if not offers:
        cause = f"there is no pipeline in {', '.join(map(str, places))}."
        raise InputError(Problem(cause, "Name a pipeline's file, or the folder that it is in."))
    return offers


def input_schema(spec: PipelineSpec) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: _property(declared) for name, declared in spec.inputs.items()},
        "required": [name for name, declared in spec.inputs.items() if declared.required],
        "additionalProperties": False,
    }


def _files(place: Path) -> Iterator[Path]:
    if not place.is_dir():
        yield place
        return
    for file in sorted(place.iterdir()):
        if file.is_file() and is_offered(file):
            if _is_data(file):
                _logger.warning('%s is not offered, since it has no "modules".', file)
            else:
                yield file


def _is_data(file: Path) -> bool:
    """A file that cannot be read may be a broken pipeline."""
    try:
        value = parse(read_text(file), str(file)).value
    except PipelineError:
        return False
    return not (isinstance(value, dict) and "modules" in value)


def _load(file: Path, runs: Runs) -> Orchestrator:
    pipeline = Orchestrator(file, runs.store)
    # So that one `close` interrupts the runs of all before it lets go of the store.
    pipeline.runs = runs
    if not pipeline.definition.spec.inputs and pipeline.analysis.depends_on_start:
        try:
            pipeline.analysis.check_run({})
        except InputError as error:
            cause = 'it declares no "inputs", so as a tool it is given nothing.'
            raise InputError(*error.problems, Problem(cause, file=str(file))) from None
    return pipeline


def _tool_name(name: str, file: Path, taken: dict[str, Orchestrator]) -> str:
    """Clients pass it on to models, whose APIs take fewer characters than MCP does."""
    tool = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    if not tool.strip("_-"):
        cause = f'"{name}" cannot name a tool, which takes ASCII letters and digits.'
    elif tool in taken or tool == GET_RUN:
        cause = f'there is already a tool called "{tool}".'
    else:
        return tool
    raise InputError(Problem(cause, 'Give the pipeline another "name".', str(file)))


def _property(declared: InputSpec) -> dict[str, Any]:
    kind = parse_type(declared.type)
    schema = _schema(kind)
    if declared.choices:
        schema["enum"] = to_json([*declared.choices, *([None] if kind.optional else [])])
    if declared.default is not None:
        schema["default"] = masked(to_json(declared.default))
    if declared.description:
        schema["description"] = declared.description
    return schema


def _schema(kind: InputType) -> dict[str, Any]:
    schema = dict(_SCHEMAS[kind.name])
    if kind.item:
        schema["items" if kind.name == "list" else "additionalProperties"] = _schema(kind.item)
    if kind.optional and (types := schema.get("type")):
        schema["type"] = [*([types] if isinstance(types, str) else types), "null"]
    return schema
