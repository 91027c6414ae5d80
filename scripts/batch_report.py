"""Run the triage example over the files in DATA_FOLDER/feedback, and over many more rows.

Each batch is a whole `agentsandbox run --each` process, on a new default store. Exits with 1 if an
output is wrong or a goal is missed. Needs Linux or macOS.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice, zip_longest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PIPELINE = ROOT / "examples/triage/pipeline.yaml"
PROGRAM = Path(sys.executable).with_name("agentsandbox")
FILES = ("uci_yelp_en.csv", "asap_zh.csv")
WAITING = 3
"""The exit code while the rows of low confidence wait for review."""
MOST_SECONDS = 2
MOST_MEGABYTES = 500
MOST_GROWTH = 1.5
"""In proportion: a row of a larger batch may take this many times a row of the one before."""


@dataclass(frozen=True, slots=True)
class Batch:
    rows: int
    seconds: float
    megabytes: float


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    # Streamed, because Linux counts this process's peak memory towards that of its children.
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file)


def write_repeated(source: Path, count: int, target: Path) -> None:
    """Numbers the rows, so that a whole repeat out of place would show too."""
    rows = list(read_rows(source))
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["number", *rows[0]])
        writer.writeheader()
        for number, row in enumerate(islice(cycle(rows), count), 1):
            writer.writerow({"number": number, **row})


def same_cell(given: str, written: str | None) -> bool:
    # Text that a spreadsheet would run as a formula is written behind an apostrophe.
    return written in (given, f"'{given}")


def verify(source: Path, out: Path) -> int:
    """The number of rows. Exits unless each is in its place and has a score."""
    number = 0
    for number, (given, written) in enumerate(zip_longest(read_rows(source), read_rows(out)), 1):
        if given is None or written is None:
            sys.exit(f"{source.name}: the input and the output differ in length at row {number}.")
        if not all(same_cell(cell, written.get(column)) for column, cell in given.items()):
            sys.exit(f"{source.name}: row {number} is {given}, but came out as {written}.")
        score = written.get("sentiment_score")
        if not score or not 0 <= float(score) <= 1:
            sys.exit(f"{source.name}: row {number} has no sentiment_score from 0 to 1: {written}.")
    return number


def run_batch(source: Path) -> Batch:
    with tempfile.TemporaryDirectory() as folder:
        out, log = Path(folder, "out.csv"), Path(folder, "log.txt")
        command = [PROGRAM, "run", PIPELINE, "--each", source, "--out", out]
        started = time.perf_counter()
        with log.open("wb") as output:
            process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, WAITING):
            ending = log.read_text(encoding="utf-8", errors="replace")[-2000:]
            sys.exit(f"{source.name}: agentsandbox exited with {process.returncode}.\n{ending}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Batch(verify(source, out), seconds, peak / 1e6)


def report(title: str, batch: Batch, most_seconds: float) -> bool:
    met = batch.seconds < most_seconds and batch.megabytes < MOST_MEGABYTES
    print(
        f"| {title} | {batch.rows:,} | {batch.seconds:.2f} "
        f"| {batch.seconds / batch.rows * 1e6:,.0f} | {batch.megabytes:.0f} "
        f"| {most_seconds:.1f} s, {MOST_MEGABYTES} MB | {'yes' if met else '**no**'} |",
        flush=True,
    )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    parser.add_argument(
        "--rows",
        type=int,
        nargs="*",
        default=[20_000, 200_000],
        help="the sizes of the batches made by repeating the first file (default: 20000 200000)",
    )
    arguments = parser.parse_args()
    sources = [arguments.folder.resolve() / "feedback" / name for name in FILES]
    for path in (*sources, PROGRAM):
        if not path.is_file():
            parser.error(f"{path} is missing")
    if any(count < 1 for count in arguments.rows):
        parser.error("--rows must each be 1 or more")
    os.environ.pop("AGENTSANDBOX_STORE", None)
    # As an installation does. Otherwise the time to compile changed sources would be counted.
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "src"], check=True)

    print("| File | Rows | Seconds | µs a row | Peak MB | Goal, under | Met |")
    print("|---|--:|--:|--:|--:|--:|---|", flush=True)
    batches = {source: run_batch(source) for source in sources}
    verdicts = [report(source.name, batch, MOST_SECONDS) for source, batch in batches.items()]
    previous = batches[sources[0]]
    with tempfile.TemporaryDirectory() as folder:
        for count in sorted(arguments.rows):
            repeated = Path(folder, f"{count}_rows.csv")
            write_repeated(sources[0], count, repeated)
            allowed = previous.seconds / previous.rows * count * MOST_GROWTH
            previous = run_batch(repeated)
            verdicts.append(report(f"{FILES[0]}, repeated", previous, allowed))
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
