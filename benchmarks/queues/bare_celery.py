"""Celery with its pool of threads and no results. With no argument it sends; with one it works."""

import sys
import time

from celery import Celery

from benchmarks.queues import tally

app = Celery(broker=tally.URL)


@app.task(name="nothing", ignore_result=True)
def nothing() -> None:
    tally.note()


if __name__ == "__main__" and sys.argv[1:]:
    alone = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    app.worker_main(["worker", "--pool", "threads", "--concurrency", "64", *alone])
elif __name__ == "__main__":
    for round in range(1, tally.ROUNDS + 1):
        began = time.perf_counter()
        for _ in range(tally.SIZE):
            nothing.delay()
        tally.wait_for(round)
        print(tally.SIZE / (time.perf_counter() - began))
