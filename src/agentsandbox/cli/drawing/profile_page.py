"""A profile as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby

from agentsandbox.cli.describing import spending
from agentsandbox.cli.drawing import profile_parts as parts
from agentsandbox.profiling.reports import (
    NodeTiming,
    Phase,
    PipelineProfile,
    Profile,
    State,
    StepTiming,
)

_MOST_ROWS, _MOST_NODES, _MOST_NOTES, _NODES_UNFOLDED = 100, 2000, 50, 15
_MOST_BARS, _CELLS, _TICKS = 12, 300, 4
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def run_page(profile: Profile) -> str:
    return _page(f"Profile of {parts.name(profile.run_id)}", _run_sections(profile))


def pipeline_page(profile: PipelineProfile) -> str:
    summary = (_tag("p", line) for line in parts.pipeline_summary(profile))
    body = [*summary, *_nodes(profile.nodes), *_spending(profile)]
    return _page(f"Profile of {parts.name(profile.name)}", body)


def _page(title: str, body: Iterable[str]) -> str:
    style = files(__package__).joinpath("profile.css").read_text(encoding="utf-8")
    head = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        _tag("title", title),
        f"<style>\n{style}</style>\n<body>",
    ]
    return "\n".join([*head, _tag("h1", title), *body, "</body>\n</html>\n"])


def _run_sections(profile: Profile) -> Iterator[str]:
    yield _tag("p", parts.headline(profile))
    if profile.incomplete:
        yield _tag("p", f"Only its first part can be read: {parts.name(profile.incomplete, 600)}")
    rows, title = parts.path_rows(profile, _MOST_ROWS)
    yield _tag("h2", title)
    yield _legend(parts.shares(profile))
    lines = [_line("The whole path", profile.phases, profile.duration, strong=True)]
    lines += [_line(it.label, it.phases, profile.duration, parts.behind(it, 200)) for it in rows]
    yield _timeline(lines, profile.duration)
    yield from _advice(profile)
    yield from _nodes(profile.nodes)
    yield from _spending(profile)
    yield _tag("h2", "Steps")
    if len(profile.steps) < profile.step_count:
        kept = f"{len(profile.steps):,} of {profile.step_count:,}"
        yield _tag("p", f"These are {kept}: the longest, on the critical path and off it.")
    yield _tag("p", "Those on the critical path are in bold.")
    yield _legend((state, state) for state in profile.time)
    lines = [
        _line(step.step, step.phases, profile.duration, _note(step), step.critical)
        for step in profile.steps
    ]
    yield _timeline(lines, profile.duration)


def _advice(profile: Profile) -> Iterator[str]:
    if profile.blockers:
        yield _tag("h2", "Blocked the event loop")
        yield _list(parts.blocker_notes(profile, _MOST_NOTES))
        yield _tag("p", parts.BLOCKER_ADVICE)
    if profile.idle_edges:
        notes, rest = parts.edge_notes(profile, _MOST_NOTES)
        yield _tag("h2", "Edges that carried no data")
        items = (f"<li>{escape(note)}{_list(caveats)}</li>" for note, caveats in notes)
        yield f"<ul>{''.join(items)}</ul>{_tag('p', rest)}"


def _nodes(nodes: Sequence[NodeTiming]) -> Iterator[str]:
    yield _tag("h2", "Nodes, slowest first")
    yield _table(parts.node_table(nodes[:_NODES_UNFOLDED], 200))
    if rest := nodes[_NODES_UNFOLDED:_MOST_NODES]:
        summary = _tag("summary", f"The next {len(rest):,}, of {len(nodes):,} in all")
        yield f"<details>{summary}{_table(parts.node_table(rest, 200))}</details>"


def _spending(profile: Profile | PipelineProfile) -> Iterator[str]:
    if profile.spent:
        title, table = parts.spending_table(profile, _MOST_ROWS, 200)
        yield _tag("h2", title)
        yield _table(table)


def _note(step: StepTiming) -> str:
    if not step.spent:
        return step.status
    return spending(step.spent) + ("" if step.status == "succeeded" else f", {step.status}")


def _table(cells: list[list[str]]) -> str:
    header, *rows = cells
    lines = ["".join(_tag("th", cell) for cell in header)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    return (
        '<div class="wide"><table>' + "\n".join(f"<tr>{it}</tr>" for it in lines) + "</table></div>"
    )


def _legend(entries: Iterable[tuple[State, str]]) -> str:
    keys = (f'<span><i class="{state}"></i>{escape(text)}</span>' for state, text in entries)
    return f'<p class="legend">{"".join(keys)}</p>'


def _timeline(lines: Sequence[str], whole: float) -> str:
    ticks = (parts.seconds(whole * tick / _TICKS) if tick else "0" for tick in range(_TICKS))
    scale = "".join(_tag("span", tick) for tick in ticks)
    end = _tag("span", parts.seconds(whole))
    axis = f'<div class="row axis"><span></span><div>{scale}</div>{end}</div>'
    return "\n".join(['<div class="timeline">', axis, *lines, "</div>"])


def _line(
    label: str, phases: Sequence[Phase], whole: float, note: str = "", strong: bool = False
) -> str:
    bars = "".join(
        f'<i class="{state}" style="left:{left:.2%};width:{width:.2%}" title="{about}"></i>'
        for state, left, width, about in _bars(phases, whole or 1)
    )
    took = parts.seconds(sum(phase.end - phase.start for phase in phases))
    after = f"{took}, {note}" if note and note != "succeeded" else took
    return (
        f'<div class="row{" strong" * strong}">'
        f'<span title="{escape(parts.name(label))}">{escape(parts.name(label, 44))}</span>'
        f'<div>{bars}</div><span title="{escape(after)}">{escape(after)}</span></div>'
    )


def _bars(phases: Sequence[Phase], whole: float) -> Iterator[tuple[State, float, float, str]]:
    """Many phases are merged into a bounded number of bars."""
    if len(phases) <= _MOST_BARS:
        longest = max((phase.end - phase.start for phase in phases), default=0)
        for phase in phases:
            # A bar is at least a pixel wide, which would overstate a sliver beside a long one.
            if (length := phase.end - phase.start) == longest or length >= whole / 2000:
                about = f"{phase.state} for {parts.seconds(length)}"
                yield phase.state, phase.start / whole, length / whole, about
        return
    place = 0
    for state, run in groupby(parts.cells(phases, whole, _CELLS)):
        width = len(list(run))
        if state:
            yield state, place / _CELLS, width / _CELLS, f"mostly {state}"
        place += width


def _list(items: Sequence[str]) -> str:
    return f"<ul>{''.join(_tag('li', item) for item in items)}</ul>" if items else ""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
