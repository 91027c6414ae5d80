"""A file to which each record is appended once, whoever asks and however often.

Every record holds its own id, so the file is the only state: there is no index to fall out of
step with it after a crash, or after a person has edited it.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Generic, Protocol, TypeVar

from filelock import FileLock

from agentsandbox.errors import InputError, PermanentError
from agentsandbox.tables.disk import check_place, sync_folder

R = TypeVar("R")
R_contra = TypeVar("R_contra", contravariant=True)

# Among a million records, the chance that two share 80 bits is under one in a trillion.
_ID_DIGITS = 20
_ID = re.compile(rb"-([0-9a-f]{%d})" % _ID_DIGITS)
_BLOCK = 1 << 20
_LANDMARK = 4096
_LOCK_SECONDS = 60


def record_id(prefix: str, key: str) -> str:
    """The id for a step's key. The prefix keeps a spreadsheet from taking it for a number."""
    return f"{prefix}-{key[:_ID_DIGITS]}"


class Layout(Protocol[R_contra]):
    """How the records of one file are written."""

    def whole(self, data: bytes) -> int:
        """How many bytes at the start of `data` are records with their line ends."""

    def is_torn(self, tail: bytes) -> bool:
        """Whether a crash cut this last record short, or else a person left off its line end."""

    def render(self, records: Sequence[R_contra], *, first: bool) -> bytes:
        """The records with their line ends; `first` if the file is empty."""


class Ledger(Generic[R]):
    """A view of the file, for one thread at a time. `layout_of` is given its first bytes."""

    def __init__(self, path: Path, layout_of: Callable[[bytes], Layout[R]]) -> None:
        try:
            check_place(path)
        except InputError as error:
            raise PermanentError(str(error)) from None
        self._path = path.resolve()
        self._layout_of = layout_of
        self._layout = layout_of(b"")
        lock_path = self._path.with_name(f".{self._path.name}.lock")
        self._file_lock = FileLock(lock_path, timeout=_LOCK_SECONDS, thread_local=False)
        self._known: set[bytes] = set()
        self._read_to = 0
        self._landmark = b""
        """The bytes just before `_read_to`. While they stand, the file has only grown."""

    def add(self, records: Mapping[str, R]) -> None:
        """Return once the file on disk has a record for each key, which holds its `record_id`."""
        by_id = {key[:_ID_DIGITS].encode(): record for key, record in records.items()}
        # The file is opened anew each time, because an editor saves by replacing it.
        with self._file_lock.acquire(poll_interval=0.002), self._path.open("a+b") as file:
            self._catch_up(file)
            first = file.seek(0, os.SEEK_END) == 0
            if new := [record for digits, record in by_id.items() if digits not in self._known]:
                file.write(self._layout.render(new, first=first))
            file.flush()
            # Also with nothing new: whoever wrote the record may have died before its fsync.
            os.fsync(file.fileno())
        if first:
            sync_folder(self._path.parent)

    def _catch_up(self, file: BinaryIO) -> None:
        """Learn the ids that were added since last time, and leave the file at a line end."""
        file.seek(self._read_to - len(self._landmark))
        if not self._read_to or file.read(len(self._landmark)) != self._landmark:
            self._known, self._read_to, self._landmark = set(), 0, b""
            file.seek(0)
            self._layout = self._layout_of(file.read(_BLOCK))
            file.seek(0)
        tail = b""
        while block := file.read(_BLOCK):
            tail += block
            end = self._layout.whole(tail)
            self._learn(tail[:end])
            tail = tail[end:]
        if tail and self._layout.is_torn(tail):
            file.truncate(self._read_to)
        elif tail:
            self._learn(tail)
            file.write(b"\n")

    def _learn(self, data: bytes) -> None:
        try:
            data.decode()
        except UnicodeDecodeError:
            raise PermanentError(
                f"{self._path} is no longer UTF-8, so adding to it would garble it. "
                'Save it again as UTF-8 (in Excel, "CSV UTF-8").'
            ) from None
        self._known.update(_ID.findall(data))
        self._read_to += len(data)
        self._landmark = (self._landmark + data[-_LANDMARK:])[-_LANDMARK:]
