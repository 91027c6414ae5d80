"""The benchmarks' own workloads give the right answers. Nothing here is judged by its time."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from agentsandbox.testing import ModelRequest
from benchmarks import chart, page, report, suites
from benchmarks.__main__ import PAGE, measure
from benchmarks.adapters import Place, floor, ours
from benchmarks.contenders import CLASSES, FUNCTIONS, Contender
from benchmarks.interfaces import shapes, timing
from benchmarks.interfaces.jobs import jobs_of
from benchmarks.results import Comparison, Cost, Figure, Growth, Section
from benchmarks.sampling import ROOT, Failed, Settings, started
from benchmarks.sections import SECTIONS
from benchmarks.services import count_with_a_tool, trace_collector
from benchmarks.startup import our_command, seconds_for
from benchmarks.workloads import COMPARED, FEATURES, build, check

SIZE = 3
ALONE = Settings(sys.executable, peers=[], rounds=1, budget=0)
# These change their process for good.
APART = ["secret", "metered", "traced"]
OUR_ROWS = [
    pytest.param(contender, name, id=f"{name}-{contender.column}")
    for contender, names in ((FUNCTIONS, COMPARED | FEATURES), (CLASSES, COMPARED))
    for name in names
    if name not in APART
]


@pytest.fixture(params=["memory", "sqlite"])
def place(request: pytest.FixtureRequest, tmp_path: Path) -> Place:
    return Place(request.param, str(tmp_path / "store.db"))


@pytest.mark.parametrize(("contender", "name"), OUR_ROWS)
async def test_a_workload_gives_its_answer_on_every_run(
    contender: Contender, name: str, place: Place
) -> None:
    async with ours.connect(place, contender.variant) as adapter:
        run = build(adapter, name, SIZE)
        check(name, SIZE, await run())
        check(name, SIZE, await run())


@pytest.mark.parametrize("name", ["chain", "threaded"])
async def test_the_floor_gives_the_same_answer(name: str, place: Place) -> None:
    async with floor.connect(place, "") as adapter:
        check(name, SIZE, await build(adapter, name, SIZE)())


def test_a_wrong_answer_is_refused() -> None:
    with pytest.raises(ValueError, match="gave 2, and should give 3"):
        check("chain", 3, 2)


def test_the_cold_start_pipeline_counts_to_four() -> None:
    seconds_for(our_command())


def test_secrets_metrics_and_traces_account_for_every_step() -> None:
    with trace_collector() as url:
        settings = replace(ALONE, rounds=2, service=url)
        rows = suites.compare([FUNCTIONS], "memory", [(name, SIZE) for name in APART], settings)
        assert [len(row.figures["functions"].seconds) for row in rows] == [2, 2, 2]


def test_each_contender_reports_from_its_own_process() -> None:
    section = measure("memory", replace(ALONE, workloads=["chain"], shrink=100), {"burr": None})
    [row] = section.comparisons
    assert row.figures.keys() == {"functions", "classes", "floor"}
    assert row.lead("functions") is None
    assert "Left out: Burr" in report.markdown(section, report.steps(section))


def test_a_contender_that_crashes_stops_the_benchmark() -> None:
    with started(FUNCTIONS, "memory", ALONE) as worker, pytest.raises(Failed):
        worker.ask("build", "no_such_workload", 3)


def test_the_agent_counts_and_its_store_is_measured() -> None:
    section = measure("agent", replace(ALONE, shrink=5), {})
    short, long = (row.figures["functions"].gauged for row in section.comparisons)
    assert short < long
    assert "| 40 turns |" in "".join(report.agent(section))


def test_the_model_refuses_an_agent_that_drops_history() -> None:
    messages = [{"content": "Count to 3"}, {"role": "assistant"}, {"role": "tool", "content": "2"}]
    with pytest.raises(ValueError, match="not whole"):
        count_with_a_tool(ModelRequest({"messages": messages}, {}, "/", 0))


def test_a_slow_flush_is_counted_and_runs_at_once_share_it() -> None:
    section = measure("slow-sqlite", replace(ALONE, workloads=["chain", "runs"], shrink=5), {})
    if section.left_out:
        pytest.skip(section.left_out[0])
    chain, runs = section.comparisons
    assert chain.figures["floor"].gauged == chain.steps <= chain.figures["functions"].gauged
    assert runs.figures["functions"].gauged < runs.steps
    assert "Flushes" in "".join(report.slow_steps(section))


@pytest.mark.skipif(sys.platform != "linux", reason="The server is measured through /proc.")
def test_every_whole_job_gives_its_answer_over_http(tmp_path: Path) -> None:
    shapes.write_files(tmp_path / "files", sizes := shapes.Sizes().times(0))
    costs = list(timing.costs(timing.HTTP, tmp_path / "files", 0))
    assert len(costs) == len(jobs_of(sizes))
    assert all(cost.megabytes > 0 for cost in costs)


@pytest.mark.skipif(sys.platform != "linux", reason="The section runs only there.")
@pytest.mark.parametrize("way", [timing.PYTHON, timing.COMMAND])
def test_a_whole_job_with_a_wrong_result_stops_the_benchmark(way: str, tmp_path: Path) -> None:
    shapes.write_files(files := tmp_path / "files", shapes.Sizes().times(0))
    steps = files / "steps.py"
    steps.write_text(steps.read_text().replace("sum(numbers) + 1", "sum(numbers) + 2"))
    with pytest.raises(Failed, match=r"`run`: 20 nodes in layers, by .* gave a wrong result"):
        list(timing.costs(way, files, 0))


def test_a_whole_job_is_laid_out_with_its_growth() -> None:
    section, usual, large = made_up(), Cost(0.2, 0.1, 40), Cost(1.5, 1, 60)
    cells = [("b", "Python"), ("a", "Command"), ("b", "Command")]
    section.growths += [Growth(job, way, usual, large) for job, way in cells]
    assert "| a | - | 200 / 1,500; 7.5x; 60 |\n| b | 200" in "".join(report.interfaces(section))


def test_a_trial_may_not_be_written_to_the_docs() -> None:
    command = [sys.executable, "-m", "benchmarks", "scale", "--shrink", "9", "--update-docs"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 2
    assert "leave out --shrink" in ended.stderr


def made_up(name: str = "memory") -> Section:
    times = {"functions": 10, "classes": 25, "burr": 50, "langgraph": 200}
    figures = {column: Figure(time) for column, time in times.items()}
    rows = [Comparison("memory", each, 100, figures) for each in COMPARED]
    return Section(name, "Made up", "2030-01-01, a machine", {"Python": "3.11"}, comparisons=rows)


def test_the_table_holds_us_against_the_fastest_peer() -> None:
    text = "".join(report.steps(made_up()))
    assert "| 10.0 | 25.0 | 50.0 | 200 | 5.00x / 2.00x | 2.5x | yes / **no** |" in text
    assert "against LangGraph: 20.0x / 8.00x (goal 10x; met: yes / **no**)" in text


def test_a_bar_grows_with_the_logarithm_of_the_ratio() -> None:
    figures = {"functions": Figure(10), "burr": Figure(5), "dbos": Figure(100)}
    bars = chart.bars([Comparison("sqlite", "chain", 9, figures | {"prefect": Figure(1000)})])
    assert [bar.length for bar in bars] == pytest.approx([0, 0.5, 1])
    assert f"DBOS │{'█' * 20} 10x" in chart.as_text(bars)
    texts = {each.text for each in ElementTree.fromstring(chart.as_svg(bars))}
    assert {"chain of 9", "Burr", "0.50x", "100x"} <= texts


@pytest.mark.parametrize("name", SECTIONS)
def test_updating_the_docs_replaces_only_that_section(name: str, tmp_path: Path) -> None:
    original = PAGE.read_text(encoding="utf-8")
    copy = tmp_path / "performance.md"
    copy.write_text(original, encoding="utf-8")
    page.update(copy, made_up(name), ["first figures"])
    page.update(copy, made_up(name), ["second figures"])
    before, mark, rest = original.partition(page.BEGIN.format(name))
    updated = copy.read_text(encoding="utf-8")
    assert updated.startswith(f"{before}{mark}\n\n### Made up\n\nsecond figures")
    assert updated.removeprefix(before).partition(page.END)[2] == rest.partition(page.END)[2]
    assert (tmp_path / f"charts/{name}.svg").exists() == (name in page.CHARTED)
