"""A server that is a program of ours to start and to end."""

import asyncio
import logging
import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from mcp.client.stdio import StdioServerParameters, stdio_client

from agentsandbox.errors import ConfigError
from agentsandbox.modules.builtin.mcp.endpoints import Program

_logger = logging.getLogger("agentsandbox.mcp")
_LINES_KEPT = 5
_LONGEST_LINE = 100_000


class Stderr:
    """What a server says on the side. It may hold its secrets, so it is not passed straight on."""

    def __init__(self) -> None:
        self.ended = threading.Event()
        """Set once the server is dead, with all its children."""
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)

    def read(self, program: Program, descriptor: int) -> None:
        with os.fdopen(descriptor, encoding="utf-8", errors="replace") as pipe:
            for line in iter(partial(pipe.readline, _LONGEST_LINE), ""):
                if said := program.scrub(line).strip():
                    self._lines.append(said[:300])
                    _logger.debug("%s: %s", program, said)
        self.ended.set()

    async def last_words(self) -> str:
        await asyncio.to_thread(self.ended.wait, 0.5)
        return "\n".join(self._lines.copy())


@asynccontextmanager
async def started(program: Program, stderr: Stderr) -> AsyncIterator[Any]:
    command, *args = _command_line(program)
    parameters = StdioServerParameters(
        command=command, args=args, env=dict(program.env), cwd=program.folder
    )
    reading, writing = os.pipe()
    threading.Thread(target=stderr.read, args=(program, reading), daemon=True).start()
    with os.fdopen(writing, "w") as pipe:
        async with stdio_client(parameters, pipe) as streams:
            pipe.close()
            yield streams


def _command_line(program: Program) -> list[str]:
    if not program.folder.is_dir():
        raise ConfigError(f'{program} cannot start in {program.folder}. Make "cwd" a folder.')
    if not (found := shutil.which(program.command, path=dict(program.env).get("PATH"))):
        raise ConfigError(
            f'there is no program "{program.command}" to run. Install it, or give its path. '
            'Its arguments go in "args".'
        )
    line = [str(Path(found).absolute()), *program.args]
    if sys.platform == "win32":
        # There the SDK puts it in a job, which ends with this process.
        return line
    keeper = Path(__file__).with_name("keeper.py")
    return [sys.executable, "-I", "-S", str(keeper), str(os.getpid()), *line]
