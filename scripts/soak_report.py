"""Put a million steps through one orchestrator on SQLite, as many mixed runs and as one loop.

It prints what the process held at each tenth, and exits with 1 if anything leaks. The loop makes
500,000 commits, one after another, which takes ten minutes at a millisecond each. Needs Linux or
macOS, and the "dev" extra.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.durability import soak
from tests.durability.children import Child

SOAKS = {"runs": soak.many_runs, "loop": soak.one_loop}
SAMPLES = 10


def report(name: str, steps: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        seen = Child(Path(folder), SOAKS[name], steps, SAMPLES).outcome(patience=7200)
    if not isinstance(seen, list):
        sys.exit(f"{name} failed: {seen}")
    print(f"\n| Steps, {name} | MiB | Allocations | Tasks | Threads | Descriptors |")
    print("|---" * 6 + "|")
    for held in seen:
        when = "closed" if held is seen[-1] else f"{held.steps:,}"
        counts = " | ".join(f"{count:,}" for count in held[2:])
        print(f"| {when} | {held.resident / 2**20:.1f} | {counts} |")
    leaks = soak.leaks(seen)
    print("\n".join(leaks) or "Nothing leaked.", flush=True)
    return not leaks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--only", choices=SOAKS)
    options = parser.parse_args()
    names = [options.only] if options.only else SOAKS
    tight = [report(name, options.steps) for name in names]
    return 0 if all(tight) else 1


if __name__ == "__main__":
    sys.exit(main())
