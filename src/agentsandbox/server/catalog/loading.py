"""Brings the folder's files into the store."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from agentsandbox.errors import PipelineError, Problem
from agentsandbox.runtime.encryption import key_for
from agentsandbox.runtime.keys import Key
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.trust.inheriting import reach_of
from agentsandbox.server.catalog.compiling import Compiler, may_hold_secret
from agentsandbox.server.catalog.folder import File, scan
from agentsandbox.server.catalog.shelf import Revision, Shelf, digest
from agentsandbox.stores import Store


class Loader:
    def __init__(self, folder: Path, shelf: Shelf, compiler: Compiler) -> None:
        self._folder, self._shelf, self._compiler = folder, shelf, compiler
        self._loaded: dict[Path, File] = {}
        self.problems: list[Problem] = []

    async def load(self) -> None:
        """A file that is broken changes nothing, and is listed in `problems`."""
        found = await asyncio.to_thread(scan, self._folder, set(self._loaded))
        self._compiler.heads = await self._shelf.heads()
        before, files = dict(self._loaded), list(found.files.values())
        drafts = {file.name: _draft(file) for file in files if self._is_new(file)}
        failed = await self._load_each(files, drafts)
        # One may have failed on a broken draft that it nests, or for what a later file grants.
        while failed and len(again := await self._load_each(list(failed), {})) < len(failed):
            failed = again
        problems = found.problems | {file.path: each for file, each in failed.items()}
        for path, file in before.items():
            if file.name not in found.files and path not in problems:
                await self._withdraw(file)
        self._compiler.heads = await self._shelf.heads()
        self.problems = [problem for path in sorted(problems) for problem in problems[path]]

    def _is_new(self, file: File) -> bool:
        head = self._compiler.heads.get(file.name)
        return not head or head.loaded != digest(file.text)

    async def _load_each(
        self, files: list[File], drafts: dict[str, Revision]
    ) -> dict[File, list[Problem]]:
        failed = {}
        for file in files:
            try:
                await self._load(file, drafts)
            except PipelineError as error:
                failed[file] = [
                    replace(it, file=it.file or str(file.path)) for it in error.problems
                ]
        return failed

    async def _load(self, file: File, drafts: dict[str, Revision]) -> None:
        compiler, draft = self._compiler, _draft(file)
        report, library = await asyncio.to_thread(compiler.examine, draft, drafts)
        if report.errors or not library:
            raise PipelineError(*report.errors)
        # Else two servers whose files differ would undo each other at every reload.
        if self._loaded.get(file.path) != file:
            await self._store(draft, library)
        self._loaded = {path: it for path, it in self._loaded.items() if it.name != file.name}
        self._loaded[file.path] = file
        inherited = {**compiler.inherited, file.path: reach_of(library)}
        compiler.inherited = {path: inherited[path] for path in self._loaded}

    async def _store(self, draft: Revision, library: Library) -> None:
        loaded = digest(draft.text)
        while not (head := await self._shelf.head(draft.name)) or head.loaded != loaded:
            revision = replace(draft, revision=head.number + 1 if head else 1)
            key = key_to_save(self._shelf.store, revision, library)
            await self._shelf.append(head, revision, key, loaded)
        self._compiler.heads = {**self._compiler.heads, head.name: head}

    async def _withdraw(self, file: File) -> None:
        """Its file is gone, or has another name now. An edit made through the API stays."""
        while (head := await self._shelf.head(file.name)) and head.loaded == digest(file.text):
            deleted = head.deleted or head.latest["origin"] == "folder"
            await self._shelf.put(replace(head, loaded=None, deleted=deleted))
        if self._loaded.get(file.path) == file:
            del self._loaded[file.path]
            self._compiler.inherited = {it: self._compiler.inherited[it] for it in self._loaded}


def key_to_save(store: Store, revision: Revision, library: Library) -> Key | None:
    """Raises `InputError` if the text needs a key, and there is none."""
    if not may_hold_secret(revision.text, library):
        return None
    return key_for(store, f'"{revision.name}" has a secret typed into it', "its text")


def _draft(file: File) -> Revision:
    return Revision(file.name, 0, file.text, "folder", time.time(), "folder", file.path.name)
