"""A profile as lines of text."""

from collections.abc import Callable, Iterator, Sequence

from agentsandbox.cli.describing import columns
from agentsandbox.cli.drawing import profile_parts as parts
from agentsandbox.profiling.reports import STATES, NodeTiming, PipelineProfile, Profile

_MARKS, _PLAIN_MARKS = "█░▓▒·", "#-x~."
_BAR, _LABEL = 40, 28
_MOST_ROWS, _MOST_NODES, _MOST_NOTES, _MOST_NODES_OF_PIPELINE = 24, 8, 5, 100


def run_lines(profile: Profile, can_show: Callable[[str], bool]) -> Iterator[str]:
    marks = dict(zip(STATES, _MARKS if can_show(_MARKS) else _PLAIN_MARKS, strict=True))
    yield parts.headline(profile)
    if profile.incomplete:
        yield f"Only its first part can be read: {profile.incomplete}"
    rows, title = parts.path_rows(profile, _MOST_ROWS)
    yield f"\n{title}"
    yield "  " + "   ".join(f"{marks[state]} {text}" for state, text in parts.shares(profile))
    table = []
    for row in rows:
        cells = parts.cells(row.phases, profile.duration, _BAR)
        bar = "".join(marks[state] if state else " " for state in cells)
        label, took = parts.name(row.label, _LABEL), parts.seconds(row.seconds)
        # The name comes last, since wide characters in it would push the bars out of line.
        table.append([f"  |{bar}|", took, label, parts.behind(row, _LABEL)])
    yield from columns(table)
    yield from _node_lines("Slowest nodes", profile.nodes, _MOST_NODES)
    yield from _spending_lines(profile, _MOST_NODES)
    if profile.blockers:
        yield "\nBlocked the event loop"
        yield from (f"  {note}" for note in parts.blocker_notes(profile, _MOST_NOTES))
        yield f"  {parts.BLOCKER_ADVICE}"
    if profile.idle_edges:
        yield "\nEdges that carried no data"
        notes, rest = parts.edge_notes(profile, _MOST_NOTES)
        for note, caveats in notes:
            yield "\n    ".join([f"  {note}", *caveats])
        yield from [f"  {rest}"] if rest else []


def pipeline_lines(profile: PipelineProfile) -> Iterator[str]:
    yield from parts.pipeline_summary(profile)
    yield from _node_lines("Nodes, slowest first", profile.nodes, _MOST_NODES_OF_PIPELINE)
    yield from _spending_lines(profile, _MOST_NODES_OF_PIPELINE)


def _spending_lines(profile: Profile | PipelineProfile, most: int) -> Iterator[str]:
    if profile.spent:
        title, table = parts.spending_table(profile, most, _LABEL)
        yield f"\n{title}"
        yield from (f"  {line}" for line in columns(table))


def _node_lines(title: str, nodes: Sequence[NodeTiming], most: int) -> Iterator[str]:
    if nodes:
        yield f"\n{title}" + (f" ({most} of {len(nodes):,})" if len(nodes) > most else "")
        yield from (f"  {line}" for line in columns(parts.node_table(nodes[:most], _LABEL)))
