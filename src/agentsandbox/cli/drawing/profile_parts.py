"""What a profile says, in the same words for a terminal and for a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agentsandbox.cli.describing import cost_of, moment, spending_in_full, tally
from agentsandbox.cli.text import counted, duration, one_line
from agentsandbox.observe.redaction import mask
from agentsandbox.profiling.reports import (
    NodeTiming,
    Percentiles,
    Phase,
    PipelineProfile,
    Profile,
    State,
)

WORTH_SAVING = 0.001


@dataclass(slots=True)
class Row:
    """Of a timeline."""

    label: str
    phases: list[Phase] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(phase.end - phase.start for phase in self.phases)


def seconds(value: float) -> str:
    if value < 0.9995:
        return f"{value * 1000:.{1 if value < 0.00995 else 0}f} ms"
    return f"{value:.2f} s" if value < 9.995 else duration(value)


def name(text: str, longest: int = 200) -> str:
    """Masked first, since a cut could split a secret. Names tend to differ at their ends."""
    line = one_line(mask(text))
    if len(line) <= longest:
        return line
    head = (longest - 3) // 2
    return f"{line[:head]}...{line[head + 3 - longest :]}"


def headline(profile: Profile) -> str:
    so_far = " so far" if profile.status not in ("succeeded", "failed", "cancelled") else ""
    return (
        f"Run {name(profile.run_id)} of {name(profile.name)}: {profile.status}. "
        f"{counted(profile.step_count, 'step')} in {seconds(profile.duration)}{so_far}, "
        f"from {moment(profile.started_at)}."
    )


def shares(profile: Profile) -> Iterator[tuple[State, str]]:
    for state, spent in profile.time.items():
        if spent and (spent >= WORTH_SAVING or spent >= profile.duration / 100):
            yield state, f"{state} {seconds(spent)} ({spent / profile.duration:.0%})"


def path_rows(profile: Profile, most: int) -> tuple[list[Row], str]:
    """The critical path in at most so many rows, and a title that says how it was made to fit."""
    steps = set(profile.critical_path)
    title = f"Critical path: {counted(len(steps), 'step')}"
    by_node = len(steps) > most
    rows: dict[str, Row] = {}
    for phase in profile.phases:
        label = (phase.node if by_node else phase.step) or ("(rows)" if phase.step else "(run)")
        rows.setdefault(label, Row(label)).phases.append(phase)
    # A node that nests others has time of its own only under a limit, in a retry or in a gap.
    shown = [
        row
        for row in rows.values()
        if row.seconds > profile.duration / 100 or any(it.step in steps for it in row.phases)
    ]
    if len(shown) > most:
        longest = {row.label for row in sorted(shown, key=lambda row: -row.seconds)[:most]}
        title += (
            f", of which the {most} longest of {len(shown):,} {'nodes' if by_node else 'parts'}"
        )
        return [row for row in shown if row.label in longest], title
    return shown, title + (", by node" if by_node else "")


def behind(row: Row, longest: int) -> str:
    ahead = [phase.behind for phase in row.phases if phase.behind]
    if len(ahead) > 1:
        return f"behind {len(ahead):,} others under a limit"
    return f"behind {name(ahead[0], longest)}" if ahead else ""


def cells(phases: Sequence[Phase], whole: float, width: int) -> list[State | None]:
    """For each of `width` equal stretches of the run, the state that took most of it."""
    spent: list[dict[State, float]] = [{} for _ in range(width)]
    scale = width / (whole or 1)
    for phase in phases:
        start, end = phase.start * scale, phase.end * scale
        for place in range(min(int(start), width - 1), min(int(end), width - 1) + 1):
            part = min(end, place + 1) - max(start, place)
            spent[place][phase.state] = spent[place].get(phase.state, 0) + part
    return [max(cell, key=cell.__getitem__) if cell else None for cell in spent]


def node_table(nodes: Sequence[NodeTiming], longest: int) -> list[list[str]]:
    header = "node,steps,succeeded,retries,total,p50,p90,p99,max,queued,critical"
    return [header.split(",")] + [
        [
            name(node.node, longest),
            f"{node.steps:,}",
            _rate(node.success_rate),
            f"{node.retries:,}",
            seconds(node.total),
            *_percentiles(node.duration),
            seconds(node.queued),
            seconds(node.critical),
        ]
        for node in nodes
    ]


def spending_table(
    profile: Profile | PipelineProfile, most: int, longest: int
) -> tuple[str, list[list[str]]]:
    """A title, and the nodes that have spent most."""
    nodes = sorted(profile.spent_by_node.items(), key=lambda it: (-it[1].cost, -it[1].tokens))
    title = f"Spent {spending_in_full(profile.spent)}"
    title += f", by the top {most} of {len(nodes):,} nodes" if len(nodes) > most else ""
    return title, [["node", "calls", "tokens", "in", "out", "cost"]] + [
        [
            name(node, longest),
            *(f"{n:,}" for n in (it.calls, it.tokens, it.input_tokens, it.output_tokens)),
            cost_of(it),
        ]
        for node, it in nodes[:most]
    ]


def blocker_notes(profile: Profile, most: int) -> list[str]:
    notes = []
    for each in profile.blockers[:most]:
        note = f"{name(each.node)} held it for {seconds(each.total)}"
        if each.times > 1:
            note += f", in {each.times:,} stretches of up to {seconds(each.longest)}"
        notes.append(f"{note}.")
    return notes


BLOCKER_ADVICE = 'In a module of your own, await the slow call, or give the node "run_in: thread".'


def edge_notes(profile: Profile, most: int) -> tuple[list[tuple[str, list[str]]], str]:
    """Each edge that is worth removing, with its caveats, and a word on the others."""
    edges = profile.idle_edges
    worth = [edge for edge in edges if (edge.saves or 0) >= WORTH_SAVING]
    notes = [
        (
            f"{name(edge.source)} -> {name(edge.target)}: "
            f"removing it would save {seconds(edge.saves or 0)}.",
            [name(caveat, 600) for caveat in edge.caveats],
        )
        for edge in worth[:most]
    ]
    unknown = sum(edge.saves is None for edge in edges)
    others = {
        "more would save less": len(worth) - len(notes),
        "would save nothing if removed alone": len(edges) - len(worth) - unknown,
        "not worked out, as the run is large": unknown,
    }
    rest = tally(others)
    return notes, rest and f"{rest}; --json lists them."


def pipeline_summary(profile: PipelineProfile) -> Iterator[str]:
    runs = counted(len(profile.runs), "finished run")
    yield f"Pipeline {name(profile.name)}, its last {runs}: {tally(profile.statuses)}."
    if profile.duration:
        p50, p90, p99, longest = _percentiles(profile.duration)
        yield (
            f"Success rate {_rate(profile.success_rate)}. "
            f"Duration: p50 {p50}, p90 {p90}, p99 {p99}, max {longest}."
        )


def _percentiles(of: Percentiles | None) -> list[str]:
    return [seconds(each) for each in (of.p50, of.p90, of.p99, of.max)] if of else ["-"] * 4


def _rate(rate: float | None) -> str:
    """Never rounded up to 100% if anything failed."""
    if rate is None:
        return "-"
    return f"{min(rate, 0.999):.1%}" if 0.99 < rate < 1 else f"{rate:.0%}"
