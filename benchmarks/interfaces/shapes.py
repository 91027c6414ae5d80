"""The files that the jobs work on, and the answers that they should give."""

import asyncio
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import yaml

from agentsandbox import Orchestrator
from agentsandbox.stores import Commit, Lease
from agentsandbox.tables import write_table

FORMATS = {"csv": "CSV", "tsv": "TSV", "json": "JSON", "jsonl": "JSON Lines", "xlsx": "xlsx"}
WIDTH, INNER_PASSES, COLUMNS, FRAGILE = 10, 10, 20, 10
STORE = "sqlite:///runs.db"
_WORDS = ["发货很快", "味道一般，", "客服说“稍等”", "包装破了。", "great value", "下次还来"]


@dataclass(frozen=True, slots=True)
class Sizes:
    nodes: int = 100
    passes: int = 100
    wide: int = 60
    rows: int = 200
    runs: int = 300

    def times(self, factor: float) -> "Sizes":
        """Each stays a multiple of 20, which the shapes divide."""
        sizes = (self.nodes, self.passes, self.wide, self.rows, self.runs)
        return Sizes(*(20 * max(1, round(size * factor / 20)) for size in sizes))


def parents(size: int) -> dict[int, list[int]]:
    """Layers of `WIDTH` nodes, each of which reads three of the layer before."""
    pick = Random(size).sample
    before = (range(max(0, n // WIDTH - 1) * WIDTH, n // WIDTH * WIDTH) for n in range(size))
    return {n: pick(layer, 3) if layer else [] for n, layer in enumerate(before)}


def totals(size: int) -> dict[str, int]:
    found: dict[str, int] = {}
    for n, sources in parents(size).items():
        found[f"v{n}"] = (sum(found[f"v{source}"] for source in sources) + 1) % 1009
    return found


def texts(size: int) -> list[str]:
    random = Random(size)
    return ["".join(random.choices(_WORDS, k=random.randint(1, 12))) for _ in range(size)]


def _layers(size: int) -> dict[str, Any]:
    nodes = [{"id": f"n{n}", "type": "total", "next": []} for n in range(size)]
    for n, sources in parents(size).items():
        numbers = "{{ [" + ", ".join(f"v{source}" for source in sources) + "] }}"
        nodes[n] |= {"config": {"numbers": numbers}, "output_to_context": f"v{n}"}
        for source in sources:
            nodes[source]["next"].append(f"n{n}")
    start = {"id": "start", "type": "set", "config": {"begun": True}}
    return {"modules": [start | {"next": [f"n{n}" for n in range(WIDTH)]}, *nodes]}


def _router(id: str, condition: str, target: str, default: str) -> dict[str, Any]:
    rules = [{"condition": condition, "target": target}, {"default": default}]
    return {"id": id, "type": "router", "config": {"rules": rules}}


def _loops(size: int) -> dict[str, Any]:
    lines = [{"name": text, "tags": {"seen": [0], "sizes": [1, 2, 3]}} for text in texts(10)]
    nodes = [
        {"id": "round", "type": "set", "config": {"began": "{{ count }}"}, "next": "amend"},
        {"id": "amend", "type": "amend", "next": "inner"},
        _router("inner", f"count - began < {INNER_PASSES}", "amend", "outer"),
        _router("outer", f"count < {size}", "round", "done"),
        {"id": "done", "type": "set", "config": {"done": True}},
    ]
    context = {"count": 0, "order": {"lines": lines}}
    return {"context": context, "start": "round", "max_passes": size, "modules": nodes}


def _pipelines(sizes: Sizes) -> dict[str, dict[str, Any]]:
    sorting = [
        {"id": "measure", "type": "measure", "next": "route"},
        _router("route", "length > 30", "long", "short"),
        *({"id": kind, "type": "set", "config": {"kind": kind}} for kind in ("long", "short")),
    ]
    ask = {"id": "ask", "type": "human", "config": {"ask": "{{ text }}", "fields": {"ok": "bool"}}}
    inputs = {"text": "str", "fragile": {"type": "bool", "default": False}}
    return {
        "layers": _layers(sizes.nodes),
        "loops": _loops(sizes.passes),
        "sort": {"inputs": inputs, "modules": sorting},
        "ask": {"inputs": inputs, "modules": [ask]},
        "old": {"modules": [{"id": "one", "type": "total", "config": {"numbers": []}}]},
    }


def _wide_rows(size: int) -> Iterator[dict[str, Any]]:
    for n, text in enumerate(texts(size)):
        others = {f"列{it}": text[it:] if it % 2 else n * it for it in range(1, COLUMNS)}
        yield {"text": text, **others}


async def _store_old_runs(folder: Path, count: int) -> None:
    async with Orchestrator(folder / "old.yaml", f"sqlite:///{folder}/runs.db") as old:
        await old.run(run_id="old")
        records = await old.runs.store.read("old")
        leases = [Lease(f"old-{n}") for n in range(1, count)]
        copies = [Commit(lease, records, ("old", "a-b"), "succeeded") for lease in leases]
        await old.runs.store.commit(copies)


def write_files(folder: Path, sizes: Sizes) -> None:
    (tables := folder / "tables").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("steps.py"), folder)
    for name, pipeline in _pipelines(sizes).items():
        text = yaml.safe_dump({"name": name, "imports": ["steps.py"], **pipeline})
        (folder / f"{name}.yaml").write_text(text, encoding="utf-8")
    wide = list(_wide_rows(sizes.wide))
    for suffix in FORMATS:
        write_table(tables / f"wide.{suffix}", list(wide[0]), wide)
    apart = sizes.rows // 2 // FRAGILE
    rows = [
        {"text": text, "fragile": n >= sizes.rows // 2 and n % apart == 0}
        for n, text in enumerate(texts(sizes.rows))
    ]
    write_table(tables / "rows.csv", list(rows[0]), rows)
    asyncio.run(_store_old_runs(folder, sizes.runs))
