"""A disk that flushes more slowly, for every process that is started meanwhile."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.places import Unavailable

DELAY_MS = 2


@contextmanager
def slow_flushes() -> Iterator[Callable[[], int]]:
    """Yields a function that tells how many flushes there have been."""
    if sys.platform != "linux" or not shutil.which("cc"):
        raise Unavailable("it needs Linux and a C compiler named cc.")
    with tempfile.TemporaryDirectory(prefix="agentsandbox-benchmark-") as name:
        library, tally = Path(name, "slow_flush.so"), Path(name, "tally")
        defined = [f"-DDELAY={DELAY_MS * 1000}", f'-DTALLY="{tally}"']
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", *defined, "-o", library, source], check=True)
        tally.touch()
        # PostgreSQL may run as another user.
        for path, mode in ((Path(name), 0o711), (library, 0o755), (tally, 0o622)):
            path.chmod(mode)
        with patch.dict(os.environ, LD_PRELOAD=str(library)):
            yield lambda: tally.stat().st_size
