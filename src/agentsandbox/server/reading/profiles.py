"""Profiles. A large one is made in a process of its own, which runs this file.

It takes millions of objects, and collecting those would stop every thread for seconds.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from agentsandbox.errors import AgentSandboxError, DataError
from agentsandbox.profiling.profiles import RunsProfiler, profile_of
from agentsandbox.runtime import clock
from agentsandbox.runtime.history import History
from agentsandbox.stores import RunInfo
from agentsandbox.values import decode, encode, to_json

Journals = Sequence[tuple[RunInfo, Sequence[bytes]]]

SMALL = 2**20
"""Bytes of journal."""


def weight_of(records: Sequence[bytes]) -> int:
    return sum(map(len, records))


def profile(journals: Journals, pipeline: str | None, limit: int | None = None) -> Any:
    """As plain data, not yet masked. With no `pipeline`, there is one journal. It blocks."""
    if sum(weight_of(records) for _, records in journals) <= SMALL:
        return _made(journals, pipeline, limit)
    # Decrypted here, so that the child needs no key.
    plain = [(asdict(info), History(info.id, records).records) for info, records in journals]
    command, order = [sys.executable, "-P", "-m", __name__], encode([plain, pipeline, limit])
    done = subprocess.run(command, input=order, stdout=subprocess.PIPE, check=True)
    made, error = json.loads(done.stdout)
    if error:
        raise DataError(error)
    return made


def _made(journals: Journals, pipeline: str | None, limit: int | None) -> Any:
    if pipeline is None:
        [(info, records)] = journals
        return to_json(profile_of(info, History(info.id, records), clock.now(), limit))
    profiler = RunsProfiler(pipeline)
    for info, records in journals:
        profiler.add(info, History(info.id, records))
    return to_json(profiler.profile())


def _main() -> None:
    plain, pipeline, limit = decode(sys.stdin.buffer.read())
    journals = [(RunInfo(**info), records) for info, records in plain]
    try:
        json.dump([_made(journals, pipeline, limit), None], sys.stdout)
    except AgentSandboxError as error:
        json.dump([None, str(error)], sys.stdout)


if __name__ == "__main__":
    _main()
