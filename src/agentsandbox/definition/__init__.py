"""Reading a pipeline, and its shape: from YAML, JSON, a dict or the builder to one model."""

from agentsandbox.definition.builder import Pipeline
from agentsandbox.definition.document import Where
from agentsandbox.definition.inputs import check_input
from agentsandbox.definition.links import Link, is_router, links, missing_targets
from agentsandbox.definition.loading import Definition, load
from agentsandbox.definition.model import (
    Budget,
    Goto,
    InputSpec,
    NodeSpec,
    PipelineSpec,
    Rate,
    Retry,
    Schedule,
    Settings,
    SharedConcurrency,
    SharedLimit,
    SharedRate,
)
from agentsandbox.definition.nodes import Group, Node, Router
from agentsandbox.definition.parser import PipelineNode, PipelineParser
from agentsandbox.definition.reading import parse_document, read_document
from agentsandbox.definition.scalars import parse_scalar
from agentsandbox.definition.schema import json_schema

__all__ = [
    "Budget",
    "Definition",
    "Goto",
    "Group",
    "InputSpec",
    "Link",
    "Node",
    "NodeSpec",
    "Pipeline",
    "PipelineNode",
    "PipelineParser",
    "PipelineSpec",
    "Rate",
    "Retry",
    "Router",
    "Schedule",
    "Settings",
    "SharedConcurrency",
    "SharedLimit",
    "SharedRate",
    "Where",
    "check_input",
    "is_router",
    "json_schema",
    "links",
    "load",
    "missing_targets",
    "parse_document",
    "parse_scalar",
    "read_document",
]
