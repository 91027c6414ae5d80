"""How a bare engine's worker says that it has done a round, at next to no cost for a task."""

import os
import time
from itertools import count
from pathlib import Path

URL, SIZE, ROUNDS = os.environ["QUEUE_URL"], int(os.environ["SIZE"]), int(os.environ["ROUNDS"])

_done = count(1)


def note() -> None:
    rounds, rest = divmod(next(_done), SIZE)
    if not rest:
        Path(f"round{rounds}").touch()


def wait_for(round: int) -> None:
    while not Path(f"round{round}").exists():
        time.sleep(0.005)
