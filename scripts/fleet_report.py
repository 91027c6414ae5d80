"""Run pipelines on each kind of broker while workers and the server are killed with SIGKILL and
the broker is killed and started again, and check the outcome.

It starts its own servers on loopback. It stops with an error if a run ends wrong, or if the healthy
step that lasts through all the faults starts twice. Needs Linux or macOS, and the "dev" extra.
"""

import argparse
import asyncio
import random
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.workers.chaos import restart_seconds, survive
from tests.workers.fleet import KINDS, SERVERS, server_of

FAULTS = {"worker": 6, "server": 2, "broker": 2}
COLUMNS = ["Broker", "Runs", "Workers killed", "Servers killed", "Broker restarts"]
COLUMNS += ["Steps repeated", "Seconds", "A dead worker's step restarts after"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="on each broker (default: 1000)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--broker", action="append", choices=KINDS, help="default: all")
    options = parser.parse_args()
    faults = [fault for fault, count in FAULTS.items() for _ in range(count)]
    random.Random(options.seed).shuffle(faults)
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for kind in options.broker or KINDS:
        with SERVERS[server_of(kind)]().running() as server:
            began = time.monotonic()
            tally = survive(kind, server, options.runs, faults, 1, options.seed)
            seconds = round(time.monotonic() - began)
            restart = asyncio.run(restart_seconds(kind, server, 1))
        cells = [f"`{kind}://`", options.runs, *(tally.faults[each] for each in FAULTS)]
        cells += [tally.repeated, seconds, f"{restart:.1f} s"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print("\nEvery run ended with the right result, and the long step started once.")


if __name__ == "__main__":
    main()
