"""Notices that files have been saved, for `--reload`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from agentsandbox.errors import InputError, Problem, needs_extra
from agentsandbox.modules.code import code
from agentsandbox.modules.imports import import_entry
from agentsandbox.modules.signatures import clear_code_caches
from agentsandbox.runtime.failures import user_traceback
from agentsandbox.values.classes import forget_replaced

_SUFFIXES = (".py", ".yaml", ".yml", ".json")
# One save may be a truncation, several writes and a rename. Nothing is read until they have ended.
_QUIET_MS = 200
_LONGEST_BURST_MS = 3_000

_logger = logging.getLogger("agentsandbox.reload")


@asynccontextmanager
async def reloading(
    entries: Iterable[str], folder: Path, replaced: Callable[[], Awaitable[object]]
) -> AsyncIterator[None]:
    """Imports the entries, and awaits `replaced` whenever an edit of theirs has been loaded.

    A `ModuleType` that was resolved earlier keeps its own code. A broken edit is only logged.
    """

    async def reload() -> None:
        changed = await asyncio.to_thread(code.reload)
        for problem in broken_code():
            _logger.error("%s", problem)
        if changed:
            await replaced()
            clear_code_caches()
            forget_replaced()

    with code.held():
        for entry in entries:
            import_entry(entry, folder)
        async with watching({folder, *code.folders}, reload):
            yield


def broken_code() -> list[Problem]:
    """The edits that the last reload could not load."""
    return [
        Problem(
            f"its edit cannot be loaded, so the code before it stays in use: "
            f"{type(error).__name__}: {error}",
            user_traceback(error).rstrip().replace("\n", "\n  "),
            str(path),
        )
        for path, error in code.failures.items()
    ]


@asynccontextmanager
async def watching(
    folders: Iterable[Path], changed: Callable[[], Awaitable[object]]
) -> AsyncIterator[None]:
    """Awaits `changed` after each save of code or a pipeline in the folders, at any depth.

    It is also awaited once the watch is in place, for what was saved just before.
    """
    if not find_spec("watchfiles"):
        raise InputError(Problem(needs_extra("--reload", "server")))
    stop = asyncio.Event()
    task = asyncio.create_task(_watch(set(folders), changed, stop))
    try:
        yield
    finally:
        # Not a cancel, which would leave a reload half made, and the watcher's thread behind.
        stop.set()
        await task


async def _watch(
    folders: set[Path], changed: Callable[[], Awaitable[object]], stop: asyncio.Event
) -> None:
    from watchfiles import awatch

    saves = awatch(
        *folders,
        watch_filter=lambda _, path: path.lower().endswith(_SUFFIXES),
        step=_QUIET_MS,
        debounce=_LONGEST_BURST_MS,
        stop_event=stop,
        rust_timeout=_QUIET_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    begun = False
    try:
        async with aclosing(saves):
            async for files in saves:
                if files or not begun:
                    begun = await _succeeds(changed)
    except OSError as error:
        _logger.error("Files are no longer watched, so edits need a restart: %s", error)


async def _succeeds(changed: Callable[[], Awaitable[object]]) -> bool:
    try:
        await changed()
    except Exception:
        _logger.exception("Reloading failed, and is tried again shortly.")
        await asyncio.sleep(1)
        return False
    return True
