"""The figures of a benchmark run, and how they stand against the goals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from benchmarks.contenders import PEERS
from benchmarks.workloads import COMPARED, WORKLOADS


@dataclass(frozen=True, slots=True)
class Figure:
    """One contender on one row."""

    microseconds: float
    """The median for a step."""
    seconds: Sequence[float] = ()
    """Of each run behind it."""
    gauged: float = 0
    """What a run added to the section's gauge, on average."""
    delay: float = 0
    """The event loop's worst delay in any run, in seconds, if it was watched."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """One workload on one store."""

    store: str
    workload: str
    size: int
    figures: dict[str, Figure]
    """By column."""

    @property
    def title(self) -> str:
        return WORKLOADS[self.workload].title.format(self.size)

    @property
    def goal(self) -> float:
        return WORKLOADS[self.workload].goal(self.store)

    @property
    def steps(self) -> int:
        return WORKLOADS[self.workload].steps(self.size)

    @property
    def fastest_peer(self) -> Figure | None:
        peers = (figure for name, figure in self.figures.items() if name in PEERS)
        return min(peers, key=lambda figure: figure.microseconds, default=None)

    def lead(self, column: str) -> float | None:
        """How many times faster than the fastest peer `column` is."""
        peer = self.fastest_peer
        return peer.microseconds / self.figures[column].microseconds if peer else None


def lead_over_langgraph(rows: Sequence[Comparison], column: str) -> float | None:
    """The geometric mean. Its goal is for all the workloads, so with fewer there is none."""
    both = [row.figures for row in rows if "langgraph" in row.figures]
    if len(both) < len(COMPARED):
        return None
    return geometric_mean(row["langgraph"].microseconds / row[column].microseconds for row in both)


@dataclass(frozen=True, slots=True)
class Limit:
    """A figure that is meant to stay at or under its goal, if it has one."""

    title: str
    measured: float
    baseline: float
    figure: float
    """What the goal is about: the difference of the two above, or their ratio."""
    goal: float | None


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """At the peak."""


@dataclass(frozen=True, slots=True)
class Growth:
    """One job through one interface, at two sizes."""

    job: str
    way: str
    usual: Cost
    large: Cost


@dataclass(slots=True)
class Section:
    """What is measured, printed and written to the docs as one."""

    name: str
    title: str
    measured: str
    """When, and on what."""
    versions: dict[str, str]
    left_out: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)
    growths: list[Growth] = field(default_factory=list)
