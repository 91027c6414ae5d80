"""Does every job in every way at both sizes, and checks each result."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.interfaces import ways
from benchmarks.interfaces.jobs import jobs_of
from benchmarks.interfaces.shapes import Sizes, write_files
from benchmarks.places import Unavailable
from benchmarks.results import Cost, Growth
from benchmarks.sampling import Failed, Settings
from benchmarks.suites import announce

WAYS = PYTHON, COMMAND, HTTP, REMOTE = ("Python", "Command", "HTTP API", "`--server`")
LARGER = 10


def costs(way: str, files: Path, factor: float) -> Iterator[Cost | None]:
    """Of each job, on a copy of the files. None if it cannot be done that way."""
    folder = shutil.copytree(files, files.with_name(f"{files.name}-{WAYS.index(way)}"))
    with ways.serving(folder) if way in (HTTP, REMOTE) else nullcontext() as server:
        for number, job in enumerate(jobs_of(Sizes().times(factor))):
            if (way == PYTHON and not job.call) or (way == REMOTE and not job.served):
                yield None
                continue
            for name in job.needs:
                (folder / name).touch()
            if server:
                reply, cost = server.by_http(job) if way == HTTP else server.by_command(job)
            elif way == PYTHON:
                reply, cost = ways.in_python(number, factor, folder)
            else:
                reply, cost = ways.by_command(job, folder)
            refused = isinstance(reply, dict) and reply.get("status") == "error"
            if refused or not job.is_right(reply, folder):
                raise Failed(f"{job.title}, by {way}, gave a wrong result: {reply!s:.1000}")
            yield cost


def growths(settings: Settings) -> Iterator[Growth]:
    if sys.platform != "linux":
        raise Unavailable("it reads a server's memory as only Linux tells it.")
    factors = (1 / settings.shrink, LARGER / settings.shrink)
    with TemporaryDirectory(prefix="agentsandbox-benchmark-") as scratch:
        sets = {Path(scratch, str(factor)): factor for factor in factors}
        for files, factor in sets.items():
            write_files(files, Sizes().times(factor))
        for way in WAYS:
            announce(f"  {way}")
            both = [list(costs(way, files, factor)) for files, factor in sets.items()]
            for job, usual, large in zip(jobs_of(Sizes().times(factors[0])), *both, strict=True):
                if usual and large:
                    yield Growth(job.title, way, usual, large)
