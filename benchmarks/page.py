"""Writes one section into the docs, and leaves the rest of the page as it is."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks import chart, report
from benchmarks.results import Section

BEGIN = "<!-- begin: written by python -m benchmarks {} --update-docs -->"
END = "<!-- end -->"
CHARTED = ("memory", "sqlite", "postgresql")


def update(page: Path, section: Section, body: Sequence[str]) -> None:
    mark = BEGIN.format(section.name)
    before, _, rest = page.read_text(encoding="utf-8").partition(mark)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{page} needs the line {mark}, and after it {END}")
    if section.name in CHARTED:
        picture = f"charts/{section.name}.svg"
        (path := page.parent / picture).parent.mkdir(exist_ok=True)
        path.write_text(chart.as_svg(chart.bars(section.comparisons)), encoding="utf-8")
        body = [*body, f"![{chart.CAPTION}]({picture})"]
    text = report.markdown(section, body)
    page.write_text(f"{before}{mark}\n\n{text}\n\n{END}{after}", encoding="utf-8")
