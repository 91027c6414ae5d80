"""`channel: console` and `channel: file`."""

import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from agentsandbox.modules.builtin.notification.config import NotificationConfig
from agentsandbox.modules.builtin.wording import gist, rendered
from agentsandbox.modules.builtin.writers import Appender, in_thread
from agentsandbox.modules.step import Step
from agentsandbox.tables.cells import as_text
from agentsandbox.tables.ledger import Ledger, record_id

# Control characters, line separators, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ENDS_IN_ID = re.compile(rb" \[N-[0-9a-f]+\]\s*\Z")


async def write(config: NotificationConfig, input_data: Any, step: Step) -> None:
    given = "message" in config.model_fields_set
    message = _one_line(as_text(rendered(config.message)) if given else gist(input_data))
    if config.channel == "console":
        await in_thread(partial(_show, f"[{_one_line(step.path)}] {message}\n"), step)
    else:
        path = step.folder / config.path if config.path else Path.cwd() / "notifications.log"
        log = step.resource(f"notification {path}", lambda: Appender(partial(_open_ledger, path)))
        now, name = datetime.now(UTC), record_id("N", step.key)
        await log.add(f"{now:%Y-%m-%dT%H:%M:%SZ} {message} [{name}]\n", step)


def _open_ledger(path: Path) -> Ledger[str]:
    return Ledger(path, lambda _: _LogLayout())


def _one_line(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _show(line: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    # One write, so that the lines of steps in parallel do not mix.
    print(line.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


class _LogLayout:
    """Lines that start with a time and end with an id."""

    def whole(self, data: bytes) -> int:
        return data.rfind(b"\n") + 1

    def is_torn(self, tail: bytes) -> bool:
        starts_as_ours = b"0000-00-00T00:00:00Z".startswith(re.sub(rb"\d", b"0", tail[:20]))
        return starts_as_ours and not _ENDS_IN_ID.search(tail)

    def render(self, records: Sequence[str], *, first: bool) -> bytes:
        return "".join(records).encode()
