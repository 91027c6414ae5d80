"""How many times as long as AgentSandbox each peer takes, as bars on a logarithmic scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from math import log

from benchmarks.contenders import PEERS
from benchmarks.results import Comparison

CAPTION = "A peer's time divided by AgentSandbox's, on a logarithmic scale from 1x"
COLUMNS = 40
WIDTH, LINE, NAMES_END, LONGEST = 720, 16, 300, 360
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#777777")


@dataclass(frozen=True, slots=True)
class Bar:
    heading: str
    """The workload, on its first bar."""
    peer: str
    ratio: float
    length: float
    """From 0, for a peer that is as fast or faster, to 1 for the slowest."""

    @property
    def label(self) -> str:
        return f"{self.ratio:,.{2 if self.ratio < 10 else 0}f}x"


def bars(rows: Sequence[Comparison]) -> list[Bar]:
    found = []
    for row in rows:
        ours = row.figures["functions"].microseconds
        peers = [
            (it.microseconds / ours, name) for name, it in row.figures.items() if name in PEERS
        ]
        for position, (ratio, name) in enumerate(sorted(peers)):
            found.append(("" if position else row.title.replace("`", ""), name, ratio))
    full = log(max([2, *(ratio for *_, ratio in found)]))
    return [Bar(heading, name, ratio, max(0, log(ratio)) / full) for heading, name, ratio in found]


def as_text(chart: Sequence[Bar]) -> str:
    lines = (
        f"{bar.heading:<26}{PEERS[bar.peer].title:>15} "
        f"│{'█' * round(bar.length * COLUMNS)} {bar.label}"
        for bar in chart
    )
    return "\n".join(["```", CAPTION, *lines, "```"])


def as_svg(chart: Sequence[Bar]) -> str:
    shapes, y = [f'<text x="10" y="20" fill="#555">{escape(CAPTION)}</text>'], 22
    for bar in chart:
        y += LINE + (LINE // 2 if bar.heading else 0)
        shapes += _shapes(bar, y)
    size = f'width="{WIDTH}" height="{y + LINE}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
            'font-size="12">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _shapes(bar: Bar, y: int) -> Iterator[str]:
    width, colour = max(1, round(bar.length * LONGEST)), COLOURS[list(PEERS).index(bar.peer)]
    if bar.heading:
        yield f'<text x="10" y="{y}" font-weight="bold">{escape(bar.heading)}</text>'
    yield f'<text x="{NAMES_END - 6}" y="{y}" text-anchor="end">{PEERS[bar.peer].title}</text>'
    yield f'<rect x="{NAMES_END}" y="{y - 10}" width="{width}" height="12" fill="{colour}"/>'
    yield f'<text x="{NAMES_END + width + 6}" y="{y}">{bar.label}</text>'
