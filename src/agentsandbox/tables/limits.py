"""How large a file may be. All that can be told without parsing it is checked first."""

from functools import partial
from pathlib import Path

from agentsandbox.errors import InputError
from agentsandbox.tables.table import bad_file

MAX_BYTES = 2**30
"""Also of a workbook once unpacked, and of the text of its cells. One commit takes no more."""
MAX_LINES = 20_000_000

_BLOCK = 2**20


def too_large(path: Path, what: str, line: int | None = None) -> InputError:
    cause = f"{what} larger than {MAX_BYTES / 2**30:g} GiB."
    return bad_file(path, cause, "Split it into several files, or leave out unused columns.", line)


def check_bytes(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path, "the file is")


def check_lines(path: Path) -> None:
    """Short rows take far more time and memory than their bytes suggest."""
    if path.stat().st_size <= MAX_LINES:
        return
    feeds = returns = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK), b""):
            feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
            if max(feeds, returns) > MAX_LINES:
                cause = f"the file has more than {MAX_LINES:,} lines."
                raise bad_file(path, cause, "Split it into several files.")
