"""A pipeline after loading, with every value in one normal form."""

from collections.abc import KeysView
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, model_validator
from pydantic_core import core_schema

from agentsandbox.definition import forms, trigger_forms

Reducer = Literal["append", "merge", "sum", "max", "min"]
RunIn = Literal["inline", "thread", "process", "worker"]

_ORDINARY = frozenset({"id", "type", "next", "description", "config", "input", "when"})
_AS_GIVEN = GetPydanticSchema(lambda *_: core_schema.any_schema())


class Spec(BaseModel):
    """The base of the models. `load` builds them from the short forms that users type."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Retry(Spec):
    """How a failed attempt is repeated."""

    times: Annotated[int, forms.whole_number(0)] = 3
    """Extra attempts after the first."""
    delay: Annotated[float, forms.DURATION] = 0.1
    """The wait before the first retry."""
    backoff: Annotated[float, forms.BACKOFF] = 2.0
    """What each wait is multiplied by, to give the next."""
    max_delay: Annotated[float, forms.DURATION] = 60.0
    """The longest wait; never below `delay`."""
    on: Annotated[tuple[str, ...], forms.EXCEPTIONS] = ()
    """Retry only these exception classes, by name."""

    @model_validator(mode="after")
    def _lift_max_delay(self) -> Self:
        object.__setattr__(self, "max_delay", max(self.max_delay, self.delay))
        return self


class Rate(Spec):
    """At most `count` starts in `period` seconds."""

    count: float
    period: float = 1.0

    @property
    def interval(self) -> float:
        """Seconds between starts."""
        return self.period / self.count


class SharedLimit(Spec):
    """A limit that holds across all the runs of a store."""

    setting: ClassVar[str]

    name: Annotated[str | None, forms.LITERAL] = None
    """Nodes that give the same name share the limit. By default it is this node's own."""
    key: Annotated[str | None, forms.NAME] = None
    """A template. Each of its values, such as each customer, has the whole limit to itself."""


class SharedConcurrency(SharedLimit):
    setting = "concurrency"

    limit: Annotated[int, forms.COUNT]
    """Attempts at once."""


class SharedRate(SharedLimit):
    setting = "rate_limit"

    limit: Annotated[Rate, forms.rate(Rate)]
    """Attempts per time: 100/s, 20/min or 5/10s."""


class Schedule(Spec):
    """When a server starts runs."""

    cron: Annotated[str, trigger_forms.CRON]
    """Minute, hour, day, month and weekday, such as "0 9 * * MON-FRI"."""
    timezone: Annotated[str, trigger_forms.TIMEZONE] = "UTC"
    """Such as Europe/Paris. By default, UTC."""
    input: Annotated[dict[str, Any], forms.MAPPING] = Field(default_factory=dict)
    """What each run is given, beside its intended time as scheduled_at."""
    overlap: Annotated[str, forms.one_of("skip", "wait", "allow")] = "skip"
    """While the last run is unfinished: skip the time, wait for that run, or allow both."""
    missed: Annotated[str, forms.one_of("latest", "all", "skip")] = "latest"
    """Which of the times that no server could keep still get a run."""


class Webhook(Spec):
    """How a server checks the deliveries that start runs."""

    secret: Annotated[tuple[str, ...], trigger_forms.SECRETS]
    """The signing secret, as {{ secrets.NAME }}. While it is being replaced, a list of them."""
    signature: Annotated[str, forms.one_of("standard", "github")] = "standard"
    """Standard Webhooks, or GitHub's X-Hub-Signature-256."""
    tolerance: Annotated[float, forms.DURATION] = 300.0
    """How far a delivery's timestamp may be from the server's time."""


class Goto(Spec):
    """The error policy that hands a failure to another node."""

    goto: Annotated[str, forms.NAME]
    """The node that handles the failure. Its input is {node, message, type, input}."""


class Budget(Spec):
    """What a run may spend on paid calls."""

    tokens: Annotated[int | None, forms.whole_number(0)] = None
    """Input and output tokens together."""
    cost: Annotated[float | None, forms.AMOUNT] = None
    """In the currency of the models' prices."""


class InputSpec(Spec):
    """One declared input."""

    type: Annotated[str, forms.NAME] = "any"
    """Such as str, int, date, list[str] or dict[str, int]. A final ? makes it optional."""
    default: Annotated[Any, forms.ANY] = None
    """The value when the input is not given."""
    choices: Annotated[tuple[Any, ...] | None, forms.CHOICES] = None
    """The only values allowed."""
    description: Annotated[str, forms.TEXT] = ""
    """What the input is for."""
    required: bool = True
    """False if it has a default, a value in `context`, or an optional type."""


@dataclass(frozen=True, init=False, kw_only=True)
class Settings:
    """The settings that `defaults` may give every node. Each is None when it is not written.

    An instance holds only what is written, and the class has the rest. A pydantic model would hold
    every field, and a pipeline may have a great many nodes.
    """

    retry: Annotated[Retry | None, forms.retry(Retry)] = None
    """Extra attempts, or {times, delay, backoff, max_delay, on}."""
    timeout: Annotated[float | None, forms.TIMEOUT] = None
    """The time allowed for one attempt: seconds, 30s, 5m, 2h, 1d, or none for no limit."""
    on_error: Annotated[
        Literal["abort", "continue", "skip"] | Goto | None, forms.error_policy(Goto)
    ] = None
    """What follows the last failed attempt: abort, continue, skip or {goto: id}."""
    run_in: Annotated[RunIn | None, forms.one_of("inline", "thread", "process", "worker")] = None
    """Where the module runs: inline (on the event loop), thread, process or worker."""
    priority: Annotated[int | None, forms.whole_number(None)] = None
    """Higher starts first when slots are short."""
    concurrency: Annotated[
        int | SharedConcurrency | None, forms.or_shared(forms.COUNT, SharedConcurrency)
    ] = None
    """Attempts of this node at once in a run; or across runs, {limit, name, key}."""
    rate_limit: Annotated[
        Rate | SharedRate | None, forms.or_shared(forms.rate(Rate), SharedRate)
    ] = None
    """Attempts of this node per time in a run, as 20/min; or across runs, {limit, name, key}."""
    max_failures: Annotated[int | None, forms.COUNT] = None
    """Failed items in a row after which no more start and the run fails."""
    cache: Annotated[float | None, forms.DURATION] = None
    """Reuse a result for this long, for the same code, config, input and arguments; 0 is off."""
    at_most_once: Annotated[bool | None, forms.BOOLEAN] = None
    """Never repeat an attempt: make no retry, and after a crash ask whether it happened."""

    def __init__(self, **fields: Any) -> None:
        object.__setattr__(self, "__dict__", fields)


@dataclass(frozen=True, init=False, kw_only=True)
class NodeSpec(Settings):
    """One node. It has exactly one of `type` and `modules`; `defaults` is not applied to it."""

    id: Annotated[str, forms.ID]
    """The node's name, unique in its list. It holds none of / [ ] #."""
    type: Annotated[str | None, forms.NAME] = None
    """The module type to run."""
    modules: Annotated[tuple["NodeSpec", ...] | None, forms.NODES] = None
    """Nodes to run as a sub-graph, in place of a type."""
    description: Annotated[str, forms.TEXT] = ""
    """What the node is for."""
    config: Annotated[dict[str, Any], forms.MAPPING] = field(default_factory=dict)
    """The module's own settings. Any text in them may hold templates."""
    next: Annotated[tuple[str, ...], forms.NAMES] = ()
    """The nodes that follow: one id or a list."""
    routes: Annotated[tuple[str, ...], forms.NAMES] = ()
    """The nodes that a custom module may route to."""
    input: Annotated[Any, forms.ANY] = None
    """The module's input: any value, with templates."""
    when: Annotated[str | bool | None, forms.CONDITION] = None
    """If false, the node does nothing and the flow goes on past it."""
    join: Annotated[Literal["all"] | int, forms.JOIN] = "all"
    """Wait for all incoming edges, or race: run when any, or this many, are live."""
    cancel_rest: Annotated[bool, forms.BOOLEAN] = False
    """In a race, cancel the work that feeds only the edges that lost."""
    end: Annotated[bool, forms.BOOLEAN] = False
    """Once it has succeeded, cancel the other nodes of its list, and end that with success."""
    for_each: Annotated[Any, forms.ITEMS] = None
    """Run once per item of this list."""
    as_: Annotated[str, forms.VARIABLE] = "item"
    """The name of the item in a for_each."""
    first: Annotated[int | None, forms.COUNT] = None
    """Go on when this many items of the for_each have succeeded, and cancel the rest."""
    finish_rest: Annotated[bool, forms.BOOLEAN] = False
    """With first, let the other items run to their end, though they count for nothing."""
    input_from_context: Annotated[str | None, forms.CONTEXT_KEY] = None
    """The key of the context whose value is the module's input."""
    output_to_context: Annotated[str | None, forms.CONTEXT_KEY] = None
    """The key of the context that gets the whole result; a.b nests."""
    start: Annotated[tuple[str, ...], forms.NAMES] = ()
    """The nested nodes that start the sub-graph."""
    output: Annotated[Any, forms.ANY] = None
    """The sub-graph's result, in place of the keys that it wrote."""
    max_passes: Annotated[int | None, forms.COUNT] = None
    """The most passes in one entry to a loop of the sub-graph."""

    def __init__(self, **fields: Any) -> None:
        fields.setdefault("config", {})
        object.__setattr__(self, "__dict__", fields)

    @property
    def written(self) -> KeysView[str]:
        """The fields that it sets, of which `config` is always one."""
        return self.__dict__.keys()

    @property
    def is_ordinary(self) -> bool:
        """Whether it has no key beyond id, type, next, description, config, input and when."""
        return _ORDINARY.issuperset(self.__dict__)

    @property
    def has_input(self) -> bool:
        """Whether `input` is written, if only as null."""
        return "input" in self.__dict__

    @property
    def has_output(self) -> bool:
        """Whether `output` is written, if only as null."""
        return "output" in self.__dict__


class PipelineSpec(Spec):
    """A whole pipeline."""

    name: Annotated[str, forms.NAME] = "pipeline"
    """The pipeline's name; by default, that of its file."""
    version: Annotated[str | None, forms.TEXT] = None
    """Your own label for this revision."""
    description: Annotated[str, forms.TEXT] = ""
    """What the pipeline is for."""
    imports: Annotated[tuple[str, ...], forms.NAMES] = ()
    """Python files beside this one, or installed packages, that register modules."""
    inputs: Annotated[dict[str, InputSpec], forms.MAPPING] = Field(default_factory=dict)
    """What a run is given: a type for each name, or {type, default, choices, description}."""
    context: Annotated[dict[str, Any], forms.MAPPING] = Field(default_factory=dict)
    """Initial values. A run's input overrides them."""
    defaults: Annotated[Settings, forms.section(Settings), _AS_GIVEN] = Field(
        default_factory=Settings
    )
    """Settings for every node that does not write its own."""
    reducers: Annotated[dict[str, Reducer], forms.MAPPING] = Field(default_factory=dict)
    """How the writes to a key are folded together: append, merge, sum, max or min."""
    start: Annotated[tuple[str, ...], forms.NAMES] = ()
    """The nodes that start the run; by default, those with no incoming edge."""
    max_passes: Annotated[int, forms.COUNT] = 100
    """The most passes in one entry to a loop."""
    concurrency: Annotated[int | None, forms.COUNT] = None
    """Steps at once in a run."""
    timeout: Annotated[float | None, forms.TIMEOUT] = None
    """The time allowed for the whole run."""
    budget: Annotated[Budget | None, forms.section(Budget)] = None
    """What the whole run may spend on models: {tokens, cost}."""
    schedule: Annotated[
        Schedule | None, trigger_forms.short_for("cron", trigger_forms.CRON, Schedule)
    ] = None
    """When a server starts runs: a cron pattern, or {cron, timezone, input, overlap, missed}."""
    webhook: Annotated[
        Webhook | None, trigger_forms.short_for("secret", trigger_forms.SECRETS, Webhook)
    ] = None
    """Lets signed requests to a server start runs: a secret, or {secret, signature, tolerance}."""
    output: Annotated[Any, forms.ANY] = None
    """The run's result, in place of its final context."""
    modules: Annotated[tuple[NodeSpec, ...], forms.NODES, _AS_GIVEN]
    """The nodes."""

    @property
    def has_inputs(self) -> bool:
        """Whether `inputs` is declared, if only as `{}`."""
        return "inputs" in self.model_fields_set

    @property
    def has_output(self) -> bool:
        """Whether `output` is written, if only as null."""
        return "output" in self.model_fields_set


@cache
def keys_of(model: type) -> dict[str, tuple[str, forms.Form]]:
    """The keys that users write for a model, each with its field's name and its form."""
    return {
        name.removesuffix("_"): (name, form)
        for name, hint in get_type_hints(model, include_extras=True).items()
        for form in getattr(hint, "__metadata__", ())
        if isinstance(form, forms.Form)
    }
