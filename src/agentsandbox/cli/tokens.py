"""Shows on a terminal what models write, as they write it."""

import sys
from collections.abc import AsyncIterator

from agentsandbox.cli.console import Console
from agentsandbox.cli.places import Followed
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.observe.events import RunEvent

_CHAT_CLIENT = "agentsandbox.modules.builtin.llm"
_NOT_ENDINGS = ("emitted", "blocked", "started")


def worth_showing(console: Console, handle: Followed, served: bool) -> bool:
    """Following events slows every step, so a pipeline that has loaded no model is spared it."""
    wanted = console.is_terminal and not console.quiet and (served or _CHAT_CLIENT in sys.modules)
    return wanted and handle.progress().rows is None


class Tokens:
    """One step has the terminal until its attempt ends. The others' text waits for its turn."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: str | None = None
        self._waiting: dict[str, list[str]] = {}
        self._ended: list[tuple[str, str]] = []
        # What they emit need not be prose.
        own = ModuleRegistry.registered()
        self._users_types = {name for it in own for name in (it.name, it.bare_name)}

    async def show(self, events: AsyncIterator[RunEvent]) -> None:
        async for event in events:
            if event.kind not in _NOT_ENDINGS:
                self._end(event.step)
            elif isinstance(event.data, str) and event.module_type not in self._users_types:
                self._add(event.step, event.data)
        while self._live:
            self._end(self._live)

    def _add(self, step: str, text: str) -> None:
        self._live = self._live or step
        if step == self._live:
            self._console.flow(step, text)
        else:
            self._waiting.setdefault(step, []).append(text)

    def _end(self, step: str) -> None:
        if step in self._waiting:
            self._ended.append((step, "".join(self._waiting.pop(step))))
        elif step == self._live:
            self._console.end_flow()
            for other, text in self._ended:
                self._console.flow(other, text)
                self._console.end_flow()
            self._ended, self._live = [], next(iter(self._waiting), None)
            if self._live:
                self._console.flow(self._live, "".join(self._waiting.pop(self._live)))
