"""What a user asks for, in each interface's words. A job may need those before it."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentsandbox import Orchestrator, RunHandle, Runs
from agentsandbox.tables import read_table
from benchmarks.interfaces.shapes import FORMATS, FRAGILE, STORE, Sizes, texts, totals

Call = Callable[[Runs], Awaitable[Any]]
Check = Callable[[Any, Path], bool]
"""Is given the reply as JSON, and the folder."""


@dataclass(frozen=True, slots=True)
class Request:
    path: str
    body: dict[str, Any] | str | None = None
    """JSON, or the name of a file to upload. Without one it is a GET."""
    out: str = ""
    """Where the rows go, once the run that this moves has stopped."""


@dataclass(frozen=True, slots=True)
class Job:
    title: str
    words: str
    call: Call | None
    request: Request
    is_right: Check
    served: bool = True
    """Whether the command takes `--server`."""
    needs: list[str] = field(default_factory=list)
    """Files to create first."""


async def _ended(starting: Awaitable[RunHandle]) -> dict[str, Any]:
    result = await (await starting).wait()
    return {"status": result.status, "context": None if result.rows else result.context}


async def _started(name: str, start: Callable[[Orchestrator], Awaitable[RunHandle]]) -> Any:
    async with Orchestrator(f"{name}.yaml", STORE) as pipeline:
        return await _ended(start(pipeline))


def _run(title: str, name: str, is_right: Check) -> Job:
    return Job(
        f"`run`: {title}",
        f"run {name}.yaml --id {name}",
        lambda _: _started(name, lambda it: it.start(run_id=name)),
        Request(f"pipelines/{name}/runs", {"run_id": name}),
        is_right,
    )


def _each(title: str, name: str, table: str, run: str, right: Check, limit: int = 0) -> Job:
    suffix = table.partition(".")[2]
    source, out = f"tables/{table}", f"tables/{run}.{suffix}"
    options = {"run_id": run, "out": out, "limit": limit or None, "wait": False}
    query = f"format={suffix}&run_id={run}" + f"&limit={limit}" * bool(limit)
    return Job(
        title,
        f"run {name}.yaml --each {source} --out {out} --id {run}"
        + f" --limit {limit}" * bool(limit),
        lambda _: _started(name, lambda it: it.start_each(source, **options)),
        Request(f"pipelines/{name}/batches?{query}", source, out),
        right,
    )


def _rows_are(file: str, **statuses: int) -> Check:
    def is_right(_: Any, folder: Path) -> bool:
        rows = [row for _, row in read_table(folder / "tables" / file)]
        done = [row for row in rows if row["run_status"] == "succeeded"]
        return (
            [row["text"] for row in rows] == texts(sum(statuses.values()))
            and Counter(row["run_status"] for row in rows) == statuses
            and all(int(row["length"]) == len(row["text"]) for row in done)
            and all((row["kind"] == "long") == (len(row["text"]) > 30) for row in done)
        )

    return is_right


def _looks(title: str, run: str, node: str, steps: int) -> Iterator[Job]:
    """`node` has succeeded that many times."""
    yield Job(
        f"`show`: {title}",
        f"show {run}",
        lambda runs: runs.show(run),
        Request(f"runs/{run}/report"),
        lambda got, _: got["nodes"][node]["succeeded"] == steps,
    )
    yield Job(
        f"`profile`: {title}",
        f"profile {run}",
        lambda runs: runs.profile(run),
        Request(f"runs/{run}/profile"),
        lambda got, _: {it["node"]: it["succeeded"] for it in got["nodes"]}[node] == steps,
    )


def _graphs(sizes: Sizes) -> Iterator[Job]:
    nodes, passes = sizes.nodes, sizes.passes
    title = f"{nodes:,} nodes in layers"

    async def check(_: Runs) -> Any:
        return Orchestrator("layers.yaml").analysis.warnings

    def has_totals(got: Any, _: Path) -> bool:
        return got["context"] == totals(nodes) | {"begun": True}

    def is_amended(got: Any, _: Path) -> bool:
        return sum(it["tags"]["seen"][0] for it in got["context"]["order"]["lines"]) == passes

    def is_clean(got: Any, _: Path) -> bool:
        return got == [] or (got["status"], got["files"][0]["nodes"]) == ("ok", nodes + 1)

    def is_drawn(got: Any, _: Path) -> bool:
        return len(set(re.findall(r"\bn\d+\b", str(got)))) == nodes

    checking = Request("check", {"name": "layers", "text": Path("layers.yaml")})
    yield Job(f"`check`: {title}", "check layers.yaml", check, checking, is_clean, served=False)
    drawing = Request("pipelines/layers/graph")
    yield Job(f"`graph`: {title}", "graph layers.yaml", None, drawing, is_drawn, served=False)
    yield _run(title, "layers", has_totals)
    yield from _looks(title, "layers", f"n{nodes - 1}", 1)
    yield _run(f"{passes:,} passes of nested loops", "loops", is_amended)


def _batches(sizes: Sizes) -> Iterator[Job]:
    for suffix, name in FORMATS.items():
        title = f"`--each`, `--out`: {sizes.wide:,} wide rows, {name}"
        right = _rows_are(f"{suffix}.{suffix}", succeeded=sizes.wide)
        yield _each(title, "sort", f"wide.{suffix}", suffix, right)
    rows, half, out = sizes.rows, sizes.rows // 2, "tables/batch.csv"
    right = _rows_are("batch.csv", succeeded=half, pending=half)
    yield _each(f"`--limit`: half of {rows:,} rows", "sort", "rows.csv", "batch", right, half)
    stored = sizes.runs + len(FORMATS) + 3
    yield Job(
        f"`runs`: {sizes.runs:,} runs",
        "runs --limit 0",
        lambda runs: runs.find(),
        Request("runs?limit=200"),
        lambda got, _: len(got) == stored,
    )
    yield Job(
        "`resume`: the other half",
        f"resume batch --out {out}",
        lambda runs: _ended(runs.resume("batch", out=out)),
        Request("runs/batch/resume", {}, out),
        _rows_are("batch.csv", succeeded=rows - FRAGILE, failed=FRAGILE),
    )
    yield Job(
        f"`retry`: {FRAGILE} of those rows",
        f"retry batch --out {out}",
        lambda runs: _ended(runs.retry("batch", out=out)),
        Request("runs/batch/retry", {}, out),
        _rows_are("batch.csv", succeeded=rows),
        needs=["mended"],
    )
    forked = "tables/fork.csv"
    yield Job(
        "`fork`: one of those rows",
        f"fork batch --from measure --row 7 --out {forked}",
        lambda runs: _ended(runs.fork("batch", "measure", row=7, out=forked)),
        Request("runs/batch/fork", {"step": "measure", "row": 7}, forked),
        _rows_are("fork.csv", succeeded=rows),
    )
    yield from _looks(f"{rows:,} rows", "batch", "measure", rows)


def _upkeep(sizes: Sizes) -> Iterator[Job]:
    right = _rows_are("asked.csv", waiting=sizes.rows)
    yield _each(f"`--each`: {sizes.rows:,} rows that ask", "ask", "rows.csv", "asked", right)
    yield Job(
        f"`inbox`: {sizes.rows:,} questions",
        "inbox",
        lambda runs: runs.inbox(),
        Request("questions?limit=200"),
        lambda got, _: sorted(it["ask"] for it in got) == sorted(texts(sizes.rows)),
    )
    yield Job(
        f"`prune`: {sizes.runs:,} runs",
        "prune --older-than 0s --name old",
        lambda runs: runs.prune(0, name="old"),
        Request("prune", {"older_than": 0, "name": "old"}),
        lambda got, _: len(got) == sizes.runs,
    )


def jobs_of(sizes: Sizes) -> list[Job]:
    return [*_graphs(sizes), *_batches(sizes), *_upkeep(sizes)]
