"""What is known of a run and its steps. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agentsandbox.engine.events import Refused
from agentsandbox.modules.usage import NOTHING, Spending
from agentsandbox.runtime.letters import Question
from agentsandbox.stores import RunInfo

StepStatus = Literal[
    "succeeded", "failed", "passed", "waiting", "running", "retrying", "ready", "stopped"
]
"""`passed`: its `when` was false. `stopped`: a cancel, a failure or a race ended it early."""


@dataclass(slots=True)
class Attempt:
    started_at: float
    ended_at: float | None = None
    """None while it runs, and for ever if its process was killed."""
    error: str | None = None
    error_type: str | None = None
    traceback: str = ""
    voided: bool = False
    """Whether a retry of the run has since set its failure aside."""
    cut_off: bool = False
    """Whether its process ended first."""


@dataclass(slots=True)
class Pause:
    """A time in which a step waited for an answer, a signal or the clock."""

    since: float
    until: float | None = None
    """When it expires, or its sleep ends."""
    question_id: str | None = None
    ask: str | None = None
    signal: str | None = None
    ended_at: float | None = None
    by: str | None = None
    """Who answered or signalled."""
    sent_at: float | None = None
    expired: bool = False


@dataclass(slots=True)
class Change:
    """A step's write to one key of the context."""

    key: str
    how: Literal["added", "changed", "removed", "contributed"]
    before: Any
    after: Any
    """For a key with a reducer, only what the step has contributed."""


@dataclass(slots=True)
class StepReport:
    path: str
    node: str
    """Its path with no row, item or pass."""
    row: int | None
    """In a batch, counted from 1."""
    nests: bool
    """Whether it is a row, a `for_each` or a nested graph, whose time is that of other steps."""
    ready_at: float
    after: str | None = None
    """The step whose end, or opening, made it ready."""
    status: StepStatus = "ready"
    started_at: float | None = None
    ended_at: float | None = None
    attempts: list[Attempt] = field(default_factory=list)
    waits: list[Pause] = field(default_factory=list)
    input: Any = None
    input_known: bool = True
    """If not, `input` is as the pipeline writes it: it reads the environment, or fails."""
    output: Any = None
    error: str | None = None
    spent: Spending = NOTHING
    """On paid calls, in all its attempts and in all the steps inside it."""
    messages: list[dict[str, Any]] | None = None
    """Of an agent: its conversation so far, in OpenAI's form."""


@dataclass(slots=True)
class Cause:
    """Errors that are the same, apart from details of their rows."""

    message: str
    count: int = 0
    attempts: tuple[int, int] | None = None
    """The fewest and the most, since the last retry of the run."""
    rows: list[int] = field(default_factory=list)
    """Counted from 1."""
    keys: list[Any] = field(default_factory=list)
    """Of those rows, if the batch has a key."""


@dataclass(slots=True)
class RunReport:
    info: RunInfo
    context: Any = None
    """What the run has written; or, if one step was asked for, the context as that saw it."""
    seen_by: str | None = None
    """That step."""
    errors: list[str] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    rows: dict[str, int] | None = None
    """For a batch, how many rows have each status."""
    nodes: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each node, how many of its steps have each status. Only a row narrows it."""
    steps: list[StepReport] = field(default_factory=list)
    """By row, then in the order in which they became ready."""
    matched: int = 0
    """How many steps the filters chose, before the limit."""
    questions: list[Question] = field(default_factory=list)
    signals: list[str] = field(default_factory=list)
    wake_at: float | None = None
    incomplete: str | None = None
    """Why the journal could not be read to its end, if so."""
    spent: Spending = NOTHING
    spent_by_node: dict[str, Spending] = field(default_factory=dict)
    """A node that nests others includes theirs. Only a row narrows it."""
    refusal: Refused | None = None
    """If a budget has stopped the run."""
    revision: int | None = None
    """Of the pipeline, if a server began the run."""
    code_changed: bool = False
    """Whether such a run has gone on with other module code than it began with."""
    changes: list[Change] = field(default_factory=list)
    """What the step in `seen_by` wrote, if it is a module's and has succeeded."""
