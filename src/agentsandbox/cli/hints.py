"""The commands that a message offers."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentsandbox.cli.text import command_line
from agentsandbox.stores.urls import printable


@dataclass(frozen=True, slots=True)
class Hints:
    store: str | None = None
    """As it was given with --store."""
    durable: bool = True
    start: Sequence[str] = ()
    """The words of the `run` that made this run, without --id, --new, --limit and --store."""
    server: str | None = None
    """Its address, if the run is a server's."""

    def on_run(self, command: str, run_id: str, *options: str) -> str:
        if run_id.startswith("-"):
            return self._line([command, *options], "--", run_id)
        return self._line([command, run_id, *options])

    def command(self, name: str, *words: str) -> str:
        if words and words[0].startswith("-") and words[0] != "--from":
            return self._line([name], "--", *words)
        return self._line([name, *words])

    def pipelines(self, command: str, *words: str) -> str:
        return self._line(["pipelines", command, *words])

    def again(self, *options: str) -> str:
        """`start` with more options."""
        return self._line([*self.start, *options])

    def _line(self, words: Sequence[str], *last: str) -> str:
        if self.server:
            return f"  {command_line(*words, '--server', self.server, *last)}"
        store = ["--store", printable(self.store)] if self.store else []
        line = f"  {command_line(*words, *store, *last)}"
        if store and store[1] != self.store:
            return f"{line}\n  (with the store's password in place of ***)"
        return line
