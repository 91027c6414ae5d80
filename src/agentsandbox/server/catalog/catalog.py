"""The pipelines of one server."""

import asyncio
import builtins
import logging
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from difflib import unified_diff
from os import PathLike
from pathlib import Path

from agentsandbox.checks.secrets import without_tokens
from agentsandbox.errors import InputError, PipelineError, Problem, StoreError
from agentsandbox.modules.code import code
from agentsandbox.observe.redaction import mask
from agentsandbox.orchestrator import Orchestrator
from agentsandbox.runs import Runs
from agentsandbox.runtime import served
from agentsandbox.runtime.importing import import_stored
from agentsandbox.runtime.keys import MissingKey
from agentsandbox.runtime.reloading import broken_code, watching
from agentsandbox.server.catalog.compiling import Compiler
from agentsandbox.server.catalog.findings import Finding, findings
from agentsandbox.server.catalog.loading import Loader, key_to_save
from agentsandbox.server.catalog.parsing import parse_in_turn
from agentsandbox.server.catalog.policy import Policy
from agentsandbox.server.catalog.retired import Retired
from agentsandbox.server.catalog.serving import Serving
from agentsandbox.server.catalog.shelf import Conflict, Head, Revision, Shelf
from agentsandbox.stores import Store

POLL_SECONDS = 2.0

_logger = logging.getLogger("agentsandbox.catalog")


class Catalog:
    """With `reload`, it follows the folder's files and code. The caller closes `runs`.

    A method that takes a name or a revision raises `NotFound` if there is none such.
    """

    def __init__(
        self,
        store: Runs | Store | str | None,
        folder: str | PathLike[str],
        policy: Policy | None = None,
        reload: bool = False,
    ) -> None:
        self.runs = store if isinstance(store, Runs) else Runs(store)
        self.folder, self.policy = Path(folder).resolve(), policy or Policy()
        self._watches, self._stack, self._lock = reload, AsyncExitStack(), asyncio.Lock()
        self._shelf, self._retired = Shelf(self.runs.store), Retired(self.runs.store)
        self._compiler = Compiler(self.runs, self.folder, self.policy)
        self._loader = Loader(self.folder, self._shelf, self._compiler)
        self._serving = Serving(self._compiler, self._retired)
        parse_in_turn()

    async def start(self) -> None:
        """Loads the folder. Raises `PipelineError` only for the operator's own options."""
        if not self.folder.is_dir():
            raise InputError(
                Problem(f"{self.folder} is not a folder.", "Name the pipelines' folder.")
            )
        async with AsyncExitStack() as stack:
            stack.enter_context(code.held())
            stack.enter_context(served.serving(str(self.folder), self._compiler.find))
            source = {"imports": list(self.policy.entries()), "file": None, "folder": self.folder}
            await asyncio.to_thread(import_stored, source)
            await self.reload()
            if self._watches:
                await stack.enter_async_context(watching({self.folder, *code.folders}, self.reload))
            stack.push_async_callback(_stop, asyncio.create_task(self._poll()))
            self._stack = stack.pop_all()

    async def close(self) -> None:
        await self._stack.aclose()

    @property
    def problems(self) -> builtins.list[Problem]:
        """What is broken in files, code and stored revisions. The last good of each is in use."""
        return list(
            dict.fromkeys([*broken_code(), *self._loader.problems, *self._serving.problems])
        )

    async def reload(self) -> None:
        """Takes up the code and the files as they are now."""
        async with self._lock:
            known = {*self._loader.problems, *broken_code()}
            await asyncio.to_thread(code.reload)
            await self._loader.load()
            for problem in (*broken_code(), *self._loader.problems):
                if problem not in known:
                    _logger.error("%s", problem)
            await self._serving.outdate()
            await self._compile_all()

    async def refresh(self) -> None:
        """Notices what other servers have saved, and releases code. It is done every 2 seconds."""
        async with self._lock:
            await self._read_heads()
            await self._compile_all()
            await self._retired.sweep()

    async def list(self) -> builtins.list[Revision]:
        """The latest revision of each pipeline, by name. One without its key is in `problems`."""
        found = []
        for _, head in sorted((await self._shelf.heads()).items()):
            with suppress(MissingKey):
                found += [] if head.deleted else [head.revision()]
        return found

    async def get(self, name: str, revision: int | None = None) -> Revision:
        """A deleted pipeline's revisions can still be had by number."""
        head = await self._shelf.existing(name, deleted=revision is not None)
        return await self._shelf.revision(head, head.number if revision is None else revision)

    async def revisions(self, name: str) -> builtins.list[Revision]:
        """Newest first."""
        return await self._shelf.revisions(await self._shelf.existing(name, deleted=True))

    async def masked(self, revision: Revision) -> str:
        """Its text without the secrets that are typed into it."""
        # Checking it is what tells the mask of the values in secret fields.
        await asyncio.to_thread(self._compiler.examine, revision)
        return mask(without_tokens(revision.text))

    async def diff(self, name: str, a: int, b: int) -> str:
        """A unified diff from revision `a` to `b`, masked."""
        old, new = [_lines(await self.masked(await self.get(name, it))) for it in (a, b)]
        return "".join(unified_diff(old, new, f"revision {a}", f"revision {b}"))

    async def check(self, text: str, name: str = "") -> builtins.list[Finding]:
        """All that `save` would object to, and the warnings."""
        draft = Revision(name, 0, text, "", 0, "api")
        await self._catch_up()
        (errors, warnings), _ = await asyncio.to_thread(self._compiler.examine, draft)
        label = self._compiler.label(draft)
        return findings(errors, "error", label) + findings(warnings, "warning", label)

    async def save(self, name: str, text: str, based_on: int | None, by: str) -> Revision:
        """`based_on` is None or 0 for a new pipeline. Raises `Conflict` and `PipelineError`."""
        if not name.strip():
            raise InputError(Problem("a pipeline's name cannot be empty."))
        head = await self._shelf.head(name)
        if (based_on or 0) != _number(head):
            raise Conflict(name, _number(head))
        if head and not head.deleted and (latest := head.revision()).text == text:
            return latest
        return await self._append(head, Revision(name, 0, text, by, 0, "api"))

    async def rollback(
        self, name: str, revision: int, by: str, based_on: int | None = None
    ) -> Revision:
        """Saves an earlier text as a new revision. It also brings back a deleted pipeline."""
        head = await self._shelf.existing(name, deleted=True)
        if based_on not in (None, head.number):
            raise Conflict(name, head.number)
        earlier = await self._shelf.revision(head, revision)
        return await self._append(head, replace(earlier, author=by, restores=revision))

    async def delete(self, name: str) -> None:
        """Its runs go on, and its revisions are kept."""
        while not await self._shelf.put(replace(await self._shelf.existing(name), deleted=True)):
            pass
        await self._catch_up()

    async def orchestrator(self, name: str, revision: int | None = None) -> Orchestrator:
        """Raises `PipelineError` if it cannot be compiled here, and never could."""
        head = await self._shelf.existing(name)
        if head != self._compiler.heads.get(name):
            await self._catch_up()
        if revision in (None, head.number):
            return await self._serving.latest(head)
        return await self._serving.earlier(await self.get(name, revision))

    async def _append(self, head: Head | None, draft: Revision) -> Revision:
        await self._catch_up()
        revision = replace(draft, revision=head.number + 1 if head else 1, time=time.time())
        report, library = await asyncio.to_thread(self._compiler.examine, revision)
        if report.errors or not library:
            raise PipelineError(*report.errors)
        key = key_to_save(self.runs.store, revision, library)
        if not await self._shelf.append(head, revision, key, head.loaded if head else None):
            raise Conflict(draft.name, _number(await self._shelf.head(draft.name)))
        await self._catch_up()
        return revision

    async def _catch_up(self) -> None:
        async with self._lock:
            await self._read_heads()

    async def _read_heads(self) -> None:
        if (heads := await self._shelf.heads()) != self._compiler.heads:
            self._compiler.heads = heads
            await self._serving.outdate(only_nesting=True)

    async def _compile_all(self) -> None:
        for head in self._compiler.heads.values():
            # Each is logged, and listed in `problems`.
            with suppress(PipelineError, MissingKey):
                if not head.deleted:
                    await self._serving.latest(head)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.refresh()
            except StoreError as error:
                _logger.warning("The stored pipelines cannot be read just now: %s", error)


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


def _number(head: Head | None) -> int:
    return head.number if head and not head.deleted else 0


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    unended = [f"{last}\n\\ No newline at end of file\n"] if last else []
    return [*(f"{line}\n" for line in whole), *unended]
