"""A guard for Python before 3.11.8, where two threads in `ast.parse` raise SystemError."""

import ast
import sys
import threading
from functools import cache, wraps
from typing import Any


@cache
def parse_in_turn() -> None:
    """It replaces the function itself, since `inspect` and pydantic call it too (gh-106905)."""
    if sys.version_info[:3] >= (3, 11, 8):
        return
    parse, lock = ast.parse, threading.RLock()

    @wraps(parse)
    def locked(*args: Any, **kwargs: Any) -> Any:
        with lock:
            return parse(*args, **kwargs)

    ast.parse = locked
