"""Each kind of section as blocks of Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import fill

from benchmarks.contenders import PEERS
from benchmarks.results import Comparison, Figure, Growth, Section, lead_over_langgraph
from benchmarks.workloads import LANGGRAPH_GOALS

BOTH = {"functions": "Functions", "classes": "Classes"}
OURS = {"functions": "AgentSandbox"}


def markdown(section: Section, body: Iterable[str]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in section.versions.items())
    left_out = (f"Left out: {reason}" for reason in section.left_out)
    source = fill(f"<sub>{section.measured}. {versions}.</sub>", 100, break_on_hyphens=False)
    return "\n\n".join([f"### {section.title}", *body, *left_out, source])


def steps(section: Section) -> Iterator[str]:
    rows = section.comparisons
    yield _table(_times(rows, BOTH) | _goals(rows, BOTH))
    leads = [lead_over_langgraph(rows, column) for column in BOTH]
    if None not in leads:
        goal = LANGGRAPH_GOALS[rows[0].store]
        met = _verdicts(leads, goal)
        yield f"Geometric mean against LangGraph: {_ratios(leads)} (goal {goal}x; met: {met})."
    yield from _floor(rows)


def slow_steps(section: Section) -> Iterator[str]:
    rows = section.comparisons
    yield _table(_times(rows, OURS))
    yield from _floor(rows)
    pairs = [list(filter(None, (row.figures["functions"], row.fastest_peer))) for row in rows]
    flushes = [" / ".join(f"{each.gauged:,.0f}" for each in pair) for pair in pairs]
    delays = [" / ".join(_number(each.delay * 1000) for each in pair) for pair in pairs]
    yield "In one run, for AgentSandbox and for the row's fastest peer:"
    yield _table(
        {
            "Workload": [row.title for row in rows],
            "Steps": [f"{row.steps:,}" for row in rows],
            "Flushes": flushes,
            "The event loop's worst delay, ms": delays,
        }
    )


def served(section: Section) -> Iterator[str]:
    yield _table(_times(section.comparisons, OURS))


def agent(section: Section) -> Iterator[str]:
    rows = section.comparisons
    stored = [
        " / ".join(
            _number(row.figures[column].gauged / 1000)
            for column in ("functions", "langgraph")
            if column in row.figures
        )
        for row in rows
    ]
    yield _table(_times(rows, OURS) | _goals(rows, OURS) | {"kB stored, ours / theirs": stored})


def features(section: Section) -> Iterator[str]:
    yield _limits(section, ["Feature", "With", "Without", "Added"], "{:.1f}", "{:.1f}")


def scale(section: Section) -> Iterator[str]:
    yield _limits(section, ["Of", "100,000", "1,000", "Ratio"], "{:.1f}", "{:.2f}x")


def startup(section: Section) -> Iterator[str]:
    heads = ["Process", "`agentsandbox run`", "LangGraph", "Ratio"]
    yield _limits(section, heads, "{:.2f}", "{:.2f}x")


def interfaces(section: Section) -> Iterator[str]:
    cells = {(each.job, each.way): _growth(each) for each in section.growths}
    ways = dict.fromkeys(way for _, way in cells)
    fullest = max(([job for job, it in cells if it == way] for way in ways), key=len)
    columns = {way: [cells.get((job, way), "-") for job in fullest] for way in ways}
    yield "Each cell has the time at the size named, at ten times that, their ratio, and peak MB."
    yield _table({"Job": fullest, **columns})


def _growth(growth: Growth) -> str:
    usual, large = growth.usual.seconds, growth.large.seconds
    times = f"{usual * 1000:,.0f} / {large * 1000:,.0f}"
    return f"{times}; {large / usual:.1f}x; {growth.large.megabytes:.0f}"


def _times(rows: Sequence[Comparison], ours: dict[str, str]) -> dict[str, list[str]]:
    peers = {name: PEERS[name].title for name in PEERS if any(name in row.figures for row in rows)}
    times = {
        title: [_time(row.figures.get(column)) for row in rows]
        for column, title in (ours | peers).items()
    }
    leads = [_ratios(list(map(row.lead, ours))) for row in rows]
    return {"Workload": [row.title for row in rows], **times, "Lead over the fastest": leads}


def _goals(rows: Sequence[Comparison], ours: dict[str, str]) -> dict[str, list[str]]:
    met = [_verdicts(list(map(row.lead, ours)), row.goal) for row in rows]
    return {"Goal": [f"{row.goal:g}x" for row in rows], "Met": met}


def _floor(rows: Sequence[Comparison]) -> Iterator[str]:
    for row in rows:
        if "floor" in row.figures and row.store != "memory":
            yield f"The floor, a bare commit, is {_time(row.figures['floor'])} µs."


def _limits(section: Section, heads: list[str], time: str, figure: str) -> str:
    limits = section.limits
    cells = [
        [each.title for each in limits],
        [time.format(each.measured) for each in limits],
        [time.format(each.baseline) for each in limits],
        [figure.format(each.figure) for each in limits],
    ]
    columns = dict(zip(heads, cells, strict=True))
    if any(each.goal for each in limits):
        columns["Goal, at most"] = [figure.format(it.goal) if it.goal else "-" for it in limits]
        columns["Met"] = [_verdict(it.figure <= it.goal) if it.goal else "-" for it in limits]
    return _table(columns)


def _ratios(leads: Sequence[float | None]) -> str:
    if None in leads:
        return "-"
    return " / ".join(f"{lead:.2f}x" if lead < 10 else f"{_number(lead)}x" for lead in leads)


def _verdicts(leads: Sequence[float | None], goal: float) -> str:
    return "-" if None in leads else " / ".join(_verdict(lead >= goal) for lead in leads)


def _verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def _time(figure: Figure | None) -> str:
    return _number(figure.microseconds) if figure else "-"


def _number(value: float) -> str:
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def _table(columns: dict[str, list[str]]) -> str:
    lines = (columns, *zip(*columns.values(), strict=True))
    first, *rest = (f"| {' | '.join(cells)} |" for cells in lines)
    rules = ("---" if head == "Met" else "--:" for head in list(columns)[1:])
    return "\n".join([first, f"|---|{'|'.join(rules)}|", *rest])
