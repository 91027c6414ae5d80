"""What profiling gives. Times are seconds: within a run, since its first event."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from agentsandbox.modules.usage import NOTHING, Spending
from agentsandbox.stores import Status

State = Literal["running", "queued", "retrying", "waiting", "interrupted"]
"""`retrying` is a failed attempt and the delay after it; `interrupted` is time with no process."""

STATES: tuple[State, ...] = get_args(State)


@dataclass(slots=True)
class Phase:
    """A stretch of one step's time."""

    step: str
    node: str
    state: State
    start: float
    end: float
    behind: str | None = None
    """On the critical path: the step whose place under a limit it had to wait for."""


@dataclass(slots=True)
class StepTiming:
    step: str
    status: str
    critical: bool
    phases: list[Phase]
    spent: Spending = NOTHING


@dataclass(slots=True)
class Percentiles:
    """By nearest rank, so each is a time that was recorded."""

    p50: float
    p90: float
    p99: float
    max: float


@dataclass(slots=True)
class NodeTiming:
    node: str
    steps: int
    succeeded: int
    failed: int
    success_rate: float | None
    """Of the steps that succeeded or failed."""
    retries: int
    total: float
    """Running, retrying and waiting, over all its steps."""
    queued: float
    critical: float
    """Its time on the critical path."""
    duration: Percentiles | None
    """Of the steps that succeeded or failed."""


@dataclass(slots=True)
class Blocker:
    """A node whose steps held the event loop, so that nothing else could run."""

    node: str
    times: int
    total: float
    longest: float
    step: str
    """The one that held it longest."""


@dataclass(slots=True)
class IdleEdge:
    """An edge that carried no data in this run."""

    source: str
    target: str
    saves: float | None
    """Were it alone removed. None if the run is too large to reschedule for every edge."""
    caveats: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Profile:
    run_id: str
    name: str
    status: Status
    started_at: float
    """Since the epoch."""
    duration: float
    critical_path: list[str]
    """The steps that decided the duration, in order."""
    time: dict[State, float]
    """Along that path, so it adds up to `duration`."""
    phases: list[Phase]
    """That path, with no gap."""
    nodes: list[NodeTiming]
    """Slowest first."""
    blockers: list[Blocker]
    idle_edges: list[IdleEdge]
    """The greatest saving first."""
    step_count: int
    steps: list[StepTiming]
    """In order of time. If there are too many, the critical and the longest."""
    incomplete: str | None = None
    """Why the journal could not be read to its end, if so."""
    spent: Spending = NOTHING
    spent_by_node: dict[str, Spending] = field(default_factory=dict)
    """A node that nests others includes theirs."""


@dataclass(slots=True)
class PipelineProfile:
    name: str
    runs: list[str]
    """The finished runs that it covers, newest first."""
    statuses: dict[str, int]
    success_rate: float | None
    """Of the runs that succeeded or failed."""
    duration: Percentiles | None
    """Of those runs, less their time with no process."""
    nodes: list[NodeTiming]
    spent: Spending = NOTHING
    """By those runs, less what a fork has taken over."""
    spent_by_node: dict[str, Spending] = field(default_factory=dict)
