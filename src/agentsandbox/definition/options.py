"""The builder's keyword arguments, typed so that an editor completes them."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from agentsandbox.definition.model import Reducer, RunIn

if TYPE_CHECKING:
    from agentsandbox.definition.nodes import Node

Duration: TypeAlias = float | str | timedelta
Targets: TypeAlias = "Node | str | Sequence[Node | str]"


class RetryOptions(TypedDict, total=False):
    """The long form of `retry`."""

    times: int
    delay: Duration
    backoff: float
    max_delay: Duration
    on: str | type[BaseException] | Sequence[str | type[BaseException]]


class BudgetOptions(TypedDict, total=False):
    """What a run may spend."""

    tokens: int
    cost: float


class SharedLimitOptions(TypedDict, total=False):
    """The form of `concurrency` and `rate_limit` that holds across runs."""

    limit: int | str
    name: str
    key: str


class ScheduleOptions(TypedDict, total=False):
    """The long form of `schedule`."""

    cron: str
    timezone: str
    input: Mapping[str, Any]
    overlap: Literal["skip", "wait", "allow"]
    missed: Literal["latest", "all", "skip"]


class WebhookOptions(TypedDict, total=False):
    """The long form of `webhook`."""

    secret: str | Sequence[str]
    signature: Literal["standard", "github"]
    tolerance: Duration


class DefaultOptions(TypedDict, total=False):
    """The settings that `defaults` may give every node."""

    retry: int | RetryOptions
    timeout: Duration | None
    on_error: "Literal['abort', 'continue', 'skip'] | Node | Mapping[str, Node | str]"
    run_in: RunIn
    priority: int
    concurrency: int | SharedLimitOptions
    rate_limit: str | SharedLimitOptions
    max_failures: int
    cache: Duration
    at_most_once: bool


class NodeOptions(DefaultOptions, total=False):
    """A node's keys. `as` is a Python keyword, so it is `as_` here."""

    description: str
    config: Mapping[str, Any]
    next: Targets
    routes: Targets
    input: Any
    when: str | bool
    join: Literal["all", "any"] | int
    cancel_rest: bool
    end: bool
    for_each: str | Sequence[Any]
    as_: str
    first: int
    finish_rest: bool
    input_from_context: str
    output_to_context: str


class GroupOptions(NodeOptions, total=False):
    """The keys of a node that nests others."""

    start: Targets
    output: Any
    max_passes: int


class PipelineOptions(TypedDict, total=False):
    """The keys at the top of a pipeline."""

    version: str
    description: str
    imports: Sequence[str | PathLike[str]]
    inputs: Mapping[str, Any]
    context: Mapping[str, Any]
    defaults: DefaultOptions
    reducers: Mapping[str, Reducer]
    start: Targets
    max_passes: int
    concurrency: int
    timeout: Duration | None
    budget: BudgetOptions
    schedule: str | ScheduleOptions
    webhook: str | Sequence[str] | WebhookOptions
    output: Any
