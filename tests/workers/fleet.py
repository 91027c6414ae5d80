"""Real worker processes, each in an empty folder of its own with nothing but its code."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from tests.servers import RabbitServer, RedisServer

KINDS = ["redis", "amqp", "celery+redis", "celery+amqp"]
SERVERS = {"redis": RedisServer, "amqp": RabbitServer}
STEPS = Path(__file__).with_name("steps.py")
COMMAND = [sys.executable, "-m", "agentsandbox"]

_fleets = count(1)


def server_of(kind: str) -> str:
    return kind.removeprefix("celery+")


def broker_url(kind: str, server, beat: float) -> str:
    scheme = "celery+" if kind.startswith("celery") else ""
    return f"{scheme}{server.url}?prefix=fleet_{next(_fleets)}&beat={beat}"


class Process:
    def __init__(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        with (folder / "output").open("ab") as output:
            self.process = subprocess.Popen(
                command, cwd=folder, env=os.environ | env, stdout=output, stderr=output
            )
        self.pid = self.process.pid

    @property
    def output(self) -> str:
        return (self.folder / "output").read_text()

    def ready(self, words: str = "Taking ") -> "Process":
        deadline = time.monotonic() + 60
        while words not in self.output:
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.02)
        return self

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Fleet:
    def __init__(self, url: str) -> None:
        self.url, self.processes = url, list[Process]()

    def new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="agentsandbox-worker-"))
        shutil.copy(STEPS, folder)
        return folder

    def spawn(self, command: list[str], folder: Path | None = None, **env: str) -> Process:
        folder = folder or self.new_folder()
        self.processes.append(Process(command, folder, {"XDG_CONFIG_HOME": str(folder), **env}))
        return self.processes[-1]

    def start(self, *options: str, **env: str) -> Process:
        given = ["worker", "--broker", self.url, "--import", "steps.py", *options]
        return self.spawn([*COMMAND, *given], **env)

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *error: object) -> None:
        for process in self.processes:
            process.kill()
            shutil.rmtree(process.folder, ignore_errors=True)
