"""The orchestrators that are in use: compiled once, and kept when what follows them is broken."""

import asyncio
import logging
from dataclasses import dataclass

from agentsandbox.errors import PipelineError, Problem
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runtime.keys import MissingKey
from agentsandbox.server.catalog.compiling import Compiler
from agentsandbox.server.catalog.retired import Retired
from agentsandbox.server.catalog.shelf import Head, Revision

_MOST_EARLIER = 32

_logger = logging.getLogger("agentsandbox.catalog")


@dataclass(slots=True)
class _Compiled:
    number: int
    good: Orchestrator | None
    """Of that revision, or else the last that could be compiled."""
    error: PipelineError | MissingKey | None = None
    stale: bool = False


class Serving:
    def __init__(self, compiler: Compiler, retired: Retired) -> None:
        self._compiler, self._retired = compiler, retired
        self._latest: dict[str, _Compiled] = {}
        self._earlier: dict[tuple[str, int], Orchestrator] = {}
        self._lock = asyncio.Lock()

    @property
    def problems(self) -> list[Problem]:
        return [problem for each in self._latest.values() for problem in _problems(each.error)]

    async def latest(self, head: Head) -> Orchestrator:
        """Raises `PipelineError` if no revision of it could be compiled here."""
        if not (compiled := self._fresh(head)):
            async with self._lock:
                compiled = self._fresh(head) or await self._compile(head)
        if not compiled.good:
            assert compiled.error
            raise compiled.error.with_traceback(None)
        return compiled.good

    async def earlier(self, revision: Revision) -> Orchestrator:
        key = revision.name, revision.revision
        async with self._lock:
            found = self._earlier.pop(key, None)
            found = found or await asyncio.to_thread(self._compiler.orchestrator, revision)
            self._earlier[key] = found
            if len(self._earlier) > _MOST_EARLIER:
                self._retired.add(self._earlier.pop(next(iter(self._earlier))).library)
            return found

    async def outdate(self, only_nesting: bool = False) -> None:
        """They are compiled again when next asked for. Those that are deleted are let go."""
        async with self._lock:
            for orchestrator in self._earlier.values():
                self._retired.add(orchestrator.library)
            self._earlier.clear()
            for name, each in list(self._latest.items()):
                each.stale |= bool(
                    not only_nesting or each.error or not each.good or each.good.library.nested
                )
                if (head := self._compiler.heads.get(name)) and head.deleted:
                    del self._latest[name]
                    if each.good:
                        self._retired.add(each.good.library)

    def _fresh(self, head: Head) -> _Compiled | None:
        found = self._latest.get(head.name)
        return found if found and found.number >= head.number and not found.stale else None

    async def _compile(self, head: Head) -> _Compiled:
        old = self._latest.get(head.name) or _Compiled(0, None)
        new = _Compiled(head.number, old.good)
        try:
            built = await asyncio.to_thread(self._compiler.orchestrator, head.revision())
        except (PipelineError, MissingKey) as error:
            # A copy, since the frames of the error would keep code alive.
            new.error = type(error)(*error.args)
            if str(error) != str(old.error):
                _logger.error('Revision %d of "%s" is broken:\n%s', head.number, head.name, error)
        else:
            if not old.good or old.good.library is not built.library:
                new.good = built
                if old.good:
                    self._retired.add(old.good.library)
        self._latest[head.name] = new
        return new


def _problems(error: PipelineError | MissingKey | None) -> tuple[Problem, ...]:
    if isinstance(error, PipelineError):
        return error.problems
    return (Problem(str(error)),) if error else ()
