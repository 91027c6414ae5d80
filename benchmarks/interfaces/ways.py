"""The four ways to do a job. Each gives the reply, and what it cost."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from benchmarks.interfaces.jobs import Job, Request
from benchmarks.interfaces.shapes import STORE
from benchmarks.results import Cost
from benchmarks.sampling import ROOT, Failed

Done = tuple[Any, Cost]
_COMMAND = [sys.executable, "-m", "agentsandbox"]
_TOKEN = secrets.token_hex()
_CURSORS = {"runs": "before", "questions": "after"}


def _environment() -> dict[str, str]:
    # Neither settings chosen for other work, nor compiling the sources on every start.
    unset = ("AGENTSANDBOX_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    return kept | {"AGENTSANDBOX_STORE": STORE, "AGENTSANDBOX_TOKEN": _TOKEN}


def _process(command: list[str], folder: Path, as_json: bool = True, **variables: str) -> Done:
    launched = [sys.executable, "-IS", str(Path(__file__).with_name("launcher.py")), *command]
    env = _environment() | variables
    ended = subprocess.run(launched, cwd=folder, env=env, capture_output=True, encoding="utf-8")
    if not ended.stdout:
        raise Failed(f"{' '.join(command)} printed nothing:\n{ended.stderr}")
    seconds, used, kilobytes = map(float, ended.stderr.split()[-3:])
    reply = json.loads(ended.stdout) if as_json else ended.stdout
    return reply, Cost(seconds, used, kilobytes / 1000)


def in_python(number: int, factor: float, folder: Path) -> Done:
    command = [sys.executable, "-m", "benchmarks.interfaces.calling", str(number), str(factor)]
    (seconds, used, reply), cost = _process(command, folder, PYTHONPATH=str(ROOT))
    return reply, replace(cost, seconds=seconds, cpu_seconds=used)


def by_command(job: Job, folder: Path, *options: str) -> Done:
    as_json = not job.words.startswith("graph")
    words = [*job.words.split(), *options, *["--json"] * as_json]
    return _process([*_COMMAND, *words], folder, as_json)


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    process: Path
    """Its folder under /proc."""
    folder: Path

    def by_command(self, job: Job) -> Done:
        used = self._begin()
        reply, cost = by_command(job, self.folder, "--server", self.url)
        return reply, replace(cost, cpu_seconds=cost.cpu_seconds + self._used() - used)

    def by_http(self, job: Job) -> Done:
        used, started = self._begin(), time.perf_counter()
        reply = self._whole(job.request)
        seconds, status = time.perf_counter() - started, (self.process / "status").read_text()
        kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
        return reply, Cost(seconds, self._used() - used, kilobytes / 1000)

    def _begin(self) -> float:
        # This makes the peak start again from what the process holds now.
        (self.process / "clear_refs").write_text("5")
        return self._used()

    def _used(self) -> float:
        """With its children's time, since a large profile is made in a process of its own."""
        ticks = (self.process / "stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def _whole(self, request: Request) -> Any:
        """Reads a list to its last page, and follows a run until it stops."""
        reply = json.loads(self._send(request.path, request.body))
        if cursor := _CURSORS.get(request.path.partition("?")[0]):
            items = reply["items"]
            while reply["next"] is not None:
                reply = json.loads(self._send(f"{request.path}&{cursor}={reply['next']}"))
                items += reply["items"]
            return items
        if request.body is None or isinstance(reply, list):
            return reply
        run = f"runs/{reply['run_id']}"
        while (reply := json.loads(self._send(f"{run}/outcome?wait=25")))["status"] == "running":
            pass
        if request.out:
            out = self.folder / request.out
            out.write_bytes(self._send(f"{run}/rows/file?format={out.suffix[1:]}"))
        return reply

    def _send(self, path: str, body: dict[str, Any] | str | None = None) -> bytes:
        data, kind = None, "application/json"
        if isinstance(body, str):
            data, kind = (self.folder / body).read_bytes(), "application/octet-stream"
        elif body is not None:
            data = json.dumps(body, default=lambda it: (self.folder / it).read_text()).encode()
        headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": kind}
        request = urllib.request.Request(f"{self.url}/api/{path}", data, headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as got:
                return got.read()
        except HTTPError as error:
            raise Failed(f"{path} gave {error.code}: {error.read().decode()}") from None


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    command = [*_COMMAND, "serve", ".", "--port", "0", "--quiet"]
    with subprocess.Popen(command, cwd=folder, env=_environment(), stdout=subprocess.PIPE) as it:
        try:
            assert it.stdout
            if not (url := it.stdout.readline().decode().strip()):
                raise Failed("The server did not start.")
            yield Server(url, Path(f"/proc/{it.pid}"), folder)
        finally:
            it.terminate()
