"""A DBOS queue on PostgreSQL, polled 100 times a second. With no argument it sends; else it works.

It connects to no Conductor and exports no telemetry.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dbos import DBOS, DBOSClient

from benchmarks.queues import tally


@DBOS.workflow(name="nothing")
async def nothing() -> None:
    tally.note()


def work() -> None:
    config = {"name": "bare", "system_database_url": tally.URL, "log_level": "ERROR"}
    DBOS(config=config | {"enable_otlp": False})
    DBOS.launch()
    DBOS.register_queue("work", polling_interval_sec=0.01)
    Path("round0").touch()
    threading.Event().wait()


def send() -> None:
    tally.wait_for(0)
    client = DBOSClient(system_database_url=tally.URL)
    task = {"queue_name": "work", "workflow_name": "nothing"}
    with ThreadPoolExecutor(4) as threads:
        for round in range(1, tally.ROUNDS + 1):
            began = time.perf_counter()
            list(threads.map(lambda _: client.enqueue({**task}), range(tally.SIZE)))
            tally.wait_for(round)
            print(tally.SIZE / (time.perf_counter() - began))
    client.destroy()


if __name__ == "__main__":
    work() if sys.argv[1:] else send()
